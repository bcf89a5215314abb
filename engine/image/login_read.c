/* The formats of containers-auth.json(5) and of Docker's credential helpers. No I/O. */
#include "base/lex.h"
#include "base/text.h"
#include "image/login.h"
#include "wire/json.h"

#include <stdio.h>

#define DOCKER_HUB "docker.io"

void login_fini(struct login *login)
{
	buf_fini(&login->basic);
	buf_fini(&login->refresh);
	buf_fini(&login->file);
}

void login_server(const struct reference *name, char out[REFERENCE_SIZE])
{
	(void)snprintf(out, REFERENCE_SIZE, "%.*s", (int)strcspn(name->text, "/"), name->text);
	if (strcmp(out, DOCKER_HUB) == 0)
		(void)snprintf(out, REFERENCE_SIZE, "https://index." DOCKER_HUB "/v1/");
}

/* How closely a key names the image, or 0. podman's keys may go on to name part of a repository. */
static size_t closeness(const char *text, const struct reference *name)
{
	struct cursor key = cursor_of_text(text), repository = cursor_of_text(name->repository);
	const bool is_url = cursor_eat(&key, "https://") || cursor_eat(&key, "http://");
	struct cursor host = cursor_field(&key, '/');
	char ours[REFERENCE_SIZE];

	(void)snprintf(ours, sizeof ours, "%.*s", (int)strcspn(name->text, "/"), name->text);
	if (cursor_is(host, "index." DOCKER_HUB) || cursor_is(host, "registry-1." DOCKER_HUB))
		host = cursor_of_text(DOCKER_HUB);
	if (!cursor_is_folded(host, ours))
		return 0;
	if (is_url || key.left == 0)
		return is_url ? 1 : 2;

	const size_t parts = key.left;

	while (key.left > 0)
		if (!cursor_equal(cursor_field(&key, '/'), cursor_field(&repository, '/')))
			return 0;
	return 2 + parts;
}

static const cJSON *closest(const cJSON *table, const struct reference *name)
{
	const cJSON *best = NULL;
	size_t most = 0;

	for (const cJSON *entry = cJSON_IsObject(table) ? table->child : NULL; entry;
	     entry = entry->next) {
		const size_t score = closeness(entry->string, name);

		best = score > most ? entry : best;
		most = score > most ? score : most;
	}
	return best;
}

static err_t keep(struct cursor pair, const char *refresh, struct login *out)
{
	out->basic.secret = out->refresh.secret = true;
	text_add_base64(&out->basic, pair);
	buf_add_text(&out->refresh, refresh);
	return out->basic.failed || out->refresh.failed ? ERR_MEMORY : ERR_NONE;
}

err_t login_read_file(struct cursor text, const struct reference *name, struct why *why,
		      struct login *out)
{
	AUTO_BUF struct buf pair = { .secret = true };
	AUTO_JSON cJSON *json = NULL;

	lex_skip_byte_order_mark(&text);
	if (cursor_trim(text).left == 0)
		return ERR_NONE;

	const err_t err = json_read(text, why, &json);

	/* That refusal would quote a key. */
	if (err == ERR_REFUSED)
		return FAIL(why, ERR_SYNTAX, "it repeats a key, or holds \\u0000");
	if (err != ERR_NONE)
		return FAIL(why, err, "it is %s", why->text);

	const cJSON *entry = closest(json_member(json, "auths"), name);
	const char *helper = cJSON_GetStringValue(closest(json_member(json, "credHelpers"), name));

	if (!cJSON_IsObject(json))
		return FAIL(why, ERR_SYNTAX, "it is not a JSON object");
	if (!helper || !*helper) {
		if (text_read_loose_base64(cursor_of_text(json_text(entry, "auth", "")), &pair))
			return FAIL(why, ERR_SYNTAX, "the registry's \"auth\" is not base64");
		if (pair.len == 0 && json_text(entry, "password", NULL))
			buf_addf(&pair, "%s:%s", json_text(entry, "username", ""),
				 json_text(entry, "password", ""));
		if (pair.failed)
			return FAIL_MEMORY(why);
		if (pair.len > 0 || *json_text(entry, "identitytoken", ""))
			return keep(buf_view(&pair), json_text(entry, "identitytoken", ""), out);
		helper = json_text(json, "credsStore", "");
	}
	if (*helper && (!text_is_word(cursor_of_text(helper), "._-") ||
			snprintf(out->helper, sizeof out->helper, "docker-credential-%s", helper) >=
				(int)sizeof out->helper))
		return FAIL(why, ERR_SYNTAX, "a credential helper's name must be one short word");
	return ERR_NONE;
}

err_t login_read_answer(struct cursor text, struct login *out)
{
	AUTO_BUF struct buf pair = { .secret = true };
	AUTO_JSON cJSON *json = NULL;
	struct why unsaid;

	TRY(json_read(text, &unsaid, &json));

	const char *user = json_text(json, "Username", NULL),
		   *secret = json_text(json, "Secret", NULL);

	if (!user || !secret)
		return ERR_SYNTAX;
	if (strcmp(user, "<token>") == 0)
		return keep(buf_view(&pair), secret, out);
	if (*secret)
		buf_addf(&pair, "%s:%s", user, secret);
	return pair.failed ? ERR_MEMORY : keep(buf_view(&pair), "", out);
}

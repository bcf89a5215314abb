#include "ssh/known_hosts.h"

#include "base/lex.h"
#include "base/text.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

enum { MAX_SALT_BYTES = 64 };

static void add_name(const struct destination *destination, struct buf *out)
{
	if (destination->port == SSH_PORT)
		buf_add_text(out, destination->host.text);
	else
		buf_addf(out, "[%s]:%u", destination->host.text, destination->port);
}

/* Only * and ? are special, so fnmatch() would misread the brackets before a port. */
static bool matches_pattern(struct cursor pattern, const char *name)
{
	const char *resume = NULL;
	size_t at = 0, star = 0;

	while (*name || at < pattern.left) {
		const uint8_t c = at < pattern.left ? ascii_lower(pattern.at[at]) : 0;

		if (c == '*') {
			star = ++at;
			resume = name;
		} else if (*name && (c == '?' || c == (uint8_t)*name)) {
			at++;
			name++;
		} else if (resume && *resume) {
			at = star;
			name = ++resume;
		} else {
			return false;
		}
	}
	return true;
}

static bool matches_hash(struct cursor hash, const char *name)
{
	AUTO_BUF struct buf salt = { 0 }, wanted = { 0 };
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned length;

	return text_read_base64(cursor_field(&hash, '|'), &salt) == ERR_NONE &&
	       text_read_base64(hash, &wanted) == ERR_NONE && salt.len <= MAX_SALT_BYTES &&
	       HMAC(EVP_sha1(), buf_text(&salt), (int)salt.len, (const uint8_t *)name, strlen(name),
		    digest, &length) &&
	       cursor_equal(cursor_of(digest, length), buf_view(&wanted));
}

static bool matches(struct cursor names, const char *name)
{
	bool found = false;

	if (cursor_eat(&names, "|1|"))
		return matches_hash(names, name);
	while (names.left > 0) {
		struct cursor pattern = cursor_field(&names, ',');
		const bool is_negated = cursor_eat(&pattern, "!");

		if (!matches_pattern(pattern, name))
			continue;
		if (is_negated)
			return false;
		found = true;
	}
	return found;
}

static bool holds(struct cursor keys, const struct host_key *key)
{
	struct host_key each;
	struct cursor blob;

	while (ssh_string(&keys, &blob) == ERR_NONE)
		if (host_key_read(blob, &each) == ERR_NONE && host_key_equal(&each, key))
			return true;
	return false;
}

/* Adds the keys of the lines for `name` that have this marker, which may be "". */
static MUST_USE err_t collect(struct cursor text, const char *marker, const char *name,
			      struct cursor but, struct buf *out)
{
	lex_skip_byte_order_mark(&text);
	while (text.left > 0) {
		AUTO_BUF struct buf blob = { 0 };
		struct cursor line = cursor_field(&text, '\n');
		struct host_key key;

		if (*marker && !cursor_is(lex_word(&line), marker))
			continue;

		const struct cursor names = lex_word(&line), type = lex_word(&line);

		if (names.left == 0 || names.at[0] == '#' || names.at[0] == '@' ||
		    !matches(names, name))
			continue;
		if (text_read_base64(lex_word(&line), &blob) == ERR_NONE &&
		    host_key_read(buf_view(&blob), &key) == ERR_NONE &&
		    cursor_is(type, host_key_type(&key)) && !holds(but, &key))
			ssh_add_string(out, buf_view(&blob));
		TRY(buf_status(&blob));
	}
	return buf_status(out);
}

err_t known_host_find_keys(struct known_host *host, struct cursor text)
{
	AUTO_BUF struct buf name = { 0 }, revoked = { 0 };
	const char *bare = host->target.destination.host.text;

	add_name(&host->target.destination, &name);
	TRY(buf_status(&name));
	TRY(collect(text, "@revoked", buf_text(&name), cursor_of_text(""), &revoked));
	TRY(collect(text, "@revoked", bare, cursor_of_text(""), &revoked));
	TRY(collect(text, "", buf_text(&name), buf_view(&revoked), &host->keys));
	/* As ssh does, where a port has no line of its own. */
	return host->keys.len > 0 ? ERR_NONE
				  : collect(text, "", bare, buf_view(&revoked), &host->keys);
}

bool known_host_has(const struct known_host *host, const struct host_key *key)
{
	return holds(buf_view(&host->keys), key);
}

void known_host_write(const struct known_host *host, struct buf *out)
{
	struct host_key key;
	struct cursor blob;

	for (struct cursor rest = buf_view(&host->keys);
	     ssh_string(&rest, &blob) == ERR_NONE && host_key_read(blob, &key) == ERR_NONE;) {
		add_name(&host->target.destination, out);
		buf_addf(out, " %s ", host_key_type(&key));
		text_add_base64(out, blob);
		buf_add_u8(out, '\n');
	}
}

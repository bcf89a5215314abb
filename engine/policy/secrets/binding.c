#include "policy/secrets/binding.h"

#include "base/text.h"
#include "policy/secrets/words.h"

#define SHAPE                                                              \
	"write NAME=env:VAR@HOST[,HOST][#Header], or in place of env:VAR " \
	"file:PATH, json:PATH#FIELD or cmd:COMMAND"

static MUST_USE err_t read_variable(struct cursor word, char out[SECRET_NAME_SIZE])
{
	if (!text_is_variable_name(word))
		return ERR_SYNTAX;
	return cursor_to_text(word, SECRET_NAME_SIZE, out);
}

static MUST_USE err_t read_place(struct cursor text, const char *takes, struct why *why,
				 struct secret_binding *out)
{
	if (text.left == 0 || cursor_to_text(text, sizeof out->place, out->place) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "%s of 1 to %zu bytes", takes, sizeof out->place - 1);
	return ERR_NONE;
}

static MUST_USE err_t read_json_source(struct cursor text, struct why *why,
				       struct secret_binding *out)
{
	const uint8_t *mark = memrchr(text.at, '#', text.left);
	const struct cursor path = cursor_of(text.at, mark ? (size_t)(mark - text.at) : text.left);

	if (cursor_skip(&text, path.left + 1) != ERR_NONE || text.left == 0 ||
	    cursor_to_text(text, sizeof out->field, out->field) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "json: takes a path and a field of up to %zu bytes, as in "
			    "json:auth.json#tokens.access_token",
			    sizeof out->field - 1);
	return read_place(path, "json: takes a path", why, out);
}

static MUST_USE err_t read_source(struct cursor text, struct why *why, struct secret_binding *out)
{
	AUTO_STRINGS struct strings words = { 0 };

	if (cursor_eat(&text, "env:")) {
		if (read_variable(text, out->place) != ERR_NONE)
			return FAIL(why, ERR_SYNTAX,
				    "env: takes the name of a variable, without a $");
		return ERR_NONE;
	}
	if (cursor_eat(&text, "cmd:")) {
		out->source = SECRET_FROM_COMMAND;
		TRY(read_place(text, "cmd: takes a command", why, out));
		return secret_command_words(text, why, &words);
	}
	if (cursor_eat(&text, "json:")) {
		out->source = SECRET_FROM_JSON;
		return read_json_source(text, why, out);
	}
	if (!cursor_eat(&text, "file:"))
		return FAIL(why, ERR_SYNTAX,
			    "a secret takes the place of its value, never the value: " SHAPE);
	out->source = SECRET_FROM_FILE;
	return read_place(text, "file: takes a path", why, out);
}

static MUST_USE err_t read_header(struct cursor text, struct why *why, struct secret_binding *out)
{
	/* The doors or the next hop act on these, so a secret there would not arrive as it was. */
	static const char *const reserved[] = {
		"accept-encoding",
		"connection",
		"content-encoding",
		"content-length",
		"expect",
		"host",
		"if-range",
		"keep-alive",
		"range",
		"te",
		"trailer",
		"upgrade",
		"transfer-encoding",
	};

	if (!text_is_word(text, "-_") ||
	    cursor_to_text(text, sizeof out->header, out->header) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "after # comes the name of one header, such as x-api-key");
	for (char *at = out->header; *at; at++)
		*at = (char)ascii_lower((uint8_t)*at);

	bool is_reserved = strncmp(out->header, "proxy-", strlen("proxy-")) == 0;

	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		is_reserved |= strcmp(out->header, reserved[i]) == 0;
	if (is_reserved)
		return FAIL(why, ERR_REFUSED,
			    "that header steers the request itself and cannot carry a secret");
	return ERR_NONE;
}

static MUST_USE err_t read_exact_host(struct cursor text, struct why *why, struct destination *out)
{
	if (memchr(text.at, '*', text.left))
		return FAIL(why, ERR_SYNTAX, "name each host exactly, without a wildcard");
	if (memchr(text.at, '/', text.left))
		return FAIL(why, ERR_SYNTAX, "write HOST or HOST:PORT, without a scheme or a path");
	TRY(destination_parse(text, SECRET_DEFAULT_PORT, why, out));
	if (out->port == 80)
		return FAIL(why, ERR_REFUSED, "port 80 carries plain HTTP; name a port with TLS");
	return ERR_NONE;
}

static MUST_USE err_t read_hosts(struct cursor text, struct why *why, struct secret_binding *out)
{
	struct cursor hosts = text, host;

	if (cursor_until(&text, '#', &hosts) == ERR_NONE)
		TRY(read_header(text, why, out));
	for (bool more = true; more;) {
		struct destination destination;

		more = cursor_until(&hosts, ',', &host) == ERR_NONE;
		TRY(read_exact_host(more ? host : hosts, why, &destination));
		if (secret_binding_covers(out, &destination))
			return FAIL(why, ERR_SYNTAX, "a secret names one host twice");
		if (out->host_count == SECRET_MAX_HOSTS)
			return FAIL(why, ERR_LIMIT, "a secret can be bound to at most %d hosts",
				    SECRET_MAX_HOSTS);
		out->hosts[out->host_count++] = destination;
	}
	return ERR_NONE;
}

/* The last @, because a source may hold one and a host may not. One in quotes is a command's. */
static const uint8_t *find_hosts(struct cursor text)
{
	for (size_t i = text.left; i-- > 0 && text.at[i] != '\'' && text.at[i] != '"';)
		if (text.at[i] == '@')
			return text.at + i;
	return NULL;
}

err_t secret_binding_parse(struct cursor text, struct why *why, struct secret_binding *out)
{
	const uint8_t *at = find_hosts(text);
	struct cursor source = at ? cursor_of(text.at, (size_t)(at - text.at)) : text;
	struct cursor name = source;
	struct secret_binding binding = { 0 };
	const bool has_source = cursor_until(&source, '=', &name) == ERR_NONE;

	if (read_variable(name, binding.name) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "a secret starts with the name of the job's variable: " SHAPE);
	if (has_source)
		TRY(read_source(source, why, &binding));
	else
		memcpy(binding.place, binding.name, sizeof binding.name);
	if (at)
		TRY(read_hosts(cursor_of(at + 1, text.left - (size_t)(at + 1 - text.at)), why,
			       &binding));
	*out = binding;
	return ERR_NONE;
}

err_t secret_binding_check(const char *text, struct why *why)
{
	struct secret_binding binding;

	return secret_binding_parse(cursor_of_text(text), why, &binding);
}

const char *secret_binding_path(const char *text)
{
	struct cursor rest = cursor_of_text(text);

	(void)cursor_field(&rest, '=');
	return cursor_eat(&rest, "file:") || cursor_eat(&rest, "json:") ? (const char *)rest.at
									: NULL;
}

void secret_binding_withhold(const char *text, struct buf *out)
{
	struct cursor rest = cursor_of_text(text);
	const struct cursor name = cursor_field(&rest, '=');

	if (cursor_eat(&rest, "cmd:"))
		buf_addf(out, "%.*s=cmd:" SECRET_WITHHELD_COMMAND "%s", CURSOR_ARGS(name),
			 (const char *)find_hosts(rest) ?: "");
	else
		buf_add_text(out, text);
}

bool secret_binding_covers(const struct secret_binding *binding,
			   const struct destination *destination)
{
	for (size_t i = 0; i < binding->host_count; i++)
		if (destination_equal(&binding->hosts[i], destination))
			return true;
	return false;
}

err_t secret_inspect_check(const char *text, struct why *why)
{
	struct destination destination;

	if (strcmp(text, "all") == 0)
		return ERR_NONE;
	return read_exact_host(cursor_of_text(text), why, &destination);
}

const char *secret_shown(const char *word)
{
	enum { LONGEST_PLAIN_RUN = 15 };
	size_t run = 0;

	/* Names and paths break into short words; keys have long runs of letters and digits. */
	for (const char *at = word; *at; at++) {
		run = ascii_is_letter((uint8_t)*at) || ascii_is_digit((uint8_t)*at) ? run + 1 : 0;
		if (run > LONGEST_PLAIN_RUN)
			return "(not shown: it looks like a key)";
	}
	return word;
}

#include "image/challenge.h"

#include "base/text.h"

#include <stdio.h>

enum { HTTPS_PORT = 443 };

err_t location_parse(struct cursor text, struct why *why, struct location *out)
{
	struct location location;
	struct cursor scheme, authority, target;

	if (text.left >= LOCATION_MAX_BYTES - 1)
		return FAIL(why, ERR_LIMIT, "its URL is longer than %d bytes", LOCATION_MAX_BYTES);
	for (size_t i = 0; i < text.left; i++)
		if (text.at[i] <= ' ' || text.at[i] > '~' || text.at[i] == '\\')
			return FAIL(why, ERR_SYNTAX, "its URL holds a byte that no URL may");
	/* Not url_split(), for which any "@" ends a login; here one may be in the query. */
	if (cursor_until(&text, ':', &scheme) || !cursor_is_folded(scheme, "https") ||
	    !cursor_eat(&text, "//"))
		return FAIL(why, ERR_REFUSED, "its URL is not HTTPS");

	size_t len = 0;

	while (len < text.left && !strchr("/?#", text.at[len]))
		len++;
	TRY(cursor_take(&text, len, &authority));
	if (destination_parse(authority, HTTPS_PORT, why, &location.destination) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "its URL has a bad host: %s", why->text);
	target = cursor_field(&text, '#');
	(void)cursor_eat(&target, "/");
	(void)snprintf(location.target, sizeof location.target, "/%.*s", CURSOR_ARGS(target));
	*out = location;
	return ERR_NONE;
}

void location_format(const struct location *location, struct buf *out)
{
	char destination[DESTINATION_TEXT_SIZE];

	destination_format(&location->destination, destination);
	buf_addf(out, "https://%s%s", destination, location->target);
}

/* RFC 9110 section 5.6.4. */
static err_t take_value(struct cursor *in, struct buf *out)
{
	uint8_t c;

	if (!cursor_eat(in, "\"")) {
		buf_add_cursor(out, cursor_word(in, ","));
		return ERR_NONE;
	}
	while (!cursor_eat(in, "\"")) {
		(void)cursor_eat(in, "\\");
		TRY(cursor_u8(in, &c));
		buf_add_u8(out, c);
	}
	return ERR_NONE;
}

/* RFC 9110 section 11.6.1: commas part both the challenges and their parameters. */
static err_t read_bearer(struct cursor in, struct buf *realm, struct buf *service)
{
	bool in_bearer = false;

	while ((in = cursor_trim(in)).left > 0) {
		AUTO_BUF struct buf ignored = { 0 };
		const struct cursor word = cursor_word(&in, "=,");

		in = cursor_trim(in);
		if (cursor_eat(&in, "=")) {
			struct buf *value = !in_bearer                          ? &ignored
					    : cursor_is_folded(word, "realm")   ? realm
					    : cursor_is_folded(word, "service") ? service
										: &ignored;

			in = cursor_trim(in);
			if (value->len > 0 || take_value(&in, value) != ERR_NONE)
				return ERR_SYNTAX;
		} else if (word.left == 0) {
			(void)cursor_eat(&in, ",");
		} else if (in_bearer) {
			break;
		} else {
			in_bearer = cursor_is_folded(word, "bearer");
		}
	}
	return in_bearer ? ERR_NONE : ERR_REFUSED;
}

void location_add_escaped(struct buf *out, struct cursor text)
{
	for (uint8_t c; cursor_u8(&text, &c) == ERR_NONE;)
		if (ascii_is_letter(c) || ascii_is_digit(c) || c == '.' || c == '-' || c == '_')
			buf_add_u8(out, c);
		else
			buf_addf(out, "%%%02X", c);
}

err_t challenge_read(struct cursor header, const char *repository, struct why *why,
		     struct location *out)
{
	AUTO_BUF struct buf url = { 0 };
	AUTO_BUF struct buf service = { 0 };
	err_t err = read_bearer(header, &url, &service);

	if (err == ERR_REFUSED)
		return FAIL(why, ERR_SHORT, "the registry wants a password");
	if (err != ERR_NONE || url.len == 0 || strchr(buf_text(&url), '#'))
		return FAIL(why, ERR_SYNTAX, "the registry's WWW-Authenticate header is malformed");
	/* Our own scope, whatever the registry suggests. */
	buf_addf(&url, "%cscope=repository:%s:pull", strchr(buf_text(&url), '?') ? '&' : '?',
		 repository);
	if (service.len > 0)
		buf_add_text(&url, "&service=");
	location_add_escaped(&url, buf_view(&service));
	if (buf_status(&url) != ERR_NONE || buf_status(&service) != ERR_NONE)
		return FAIL_MEMORY(why);
	err = location_parse(buf_view(&url), why, out);
	return err == ERR_NONE
		       ? ERR_NONE
		       : FAIL(why, err, "the registry names a token server, but %s", why->text);
}

#include "base/text.h"
#include "wire/http.h"

/* RFC 3986 section 3.1. */
static bool is_scheme(struct cursor text)
{
	return text_is_word(text, "+-.") && ascii_is_letter(text.at[0]);
}

err_t http_url_parse(struct cursor target, struct http_url *out)
{
	struct http_url url;
	size_t len = 0;

	if (cursor_until(&target, ':', &url.scheme) != ERR_NONE || !is_scheme(url.scheme) ||
	    !cursor_eat(&target, "//"))
		return ERR_SYNTAX;
	for (; len < target.left && target.at[len] != '/' && target.at[len] != '?'; len++)
		/* URL parsers disagree on where the host is when one of these is in it. */
		if (target.at[len] == '@' || target.at[len] == '#' || target.at[len] == '\\')
			return ERR_SYNTAX;
	if (len == 0)
		return ERR_SYNTAX;
	TRY(cursor_take(&target, len, &url.authority));
	url.rest = target;
	*out = url;
	return ERR_NONE;
}

#include "policy/url.h"

#include "base/text.h"

static const struct scheme {
	const char *name;
	enum path_kind kind;
	uint16_t port;
	bool remote_dns;
} schemes[] = {
	{ "socks5", PATH_SOCKS5, 1080, false },
	{ "socks5h", PATH_SOCKS5, 1080, true },
	{ "http", PATH_HTTP, 80, true },
};

static bool ends_authority(uint8_t c)
{
	return c == '/' || c == '?' || c == '#';
}

void url_split(struct cursor text, struct url *out)
{
	struct cursor rest = text, scheme;
	size_t length = 0;

	*out = (struct url){ 0 };
	if (cursor_until(&rest, ':', &scheme) == ERR_NONE && cursor_eat(&rest, "//")) {
		out->scheme = scheme;
		text = rest;
	}
	for (size_t i = 0; i < text.left; i++) {
		if (text.at[i] == '@') {
			out->has_credentials = true;
			out->credentials = cursor_of(text.at, i);
		}
	}
	if (out->has_credentials)
		REQUIRE(cursor_skip(&text, out->credentials.left + 1) == ERR_NONE);
	while (length < text.left && !ends_authority(text.at[length]))
		length++;
	REQUIRE(cursor_take(&text, length, &out->authority) == ERR_NONE);
	out->rest = text;
}

/* RFC 3986 section 2.1. `out` starts as zeros. */
static MUST_USE err_t decode(struct cursor text, size_t size, struct why *why, char *out)
{
	uint8_t c, hex[2];

	for (size_t used = 0; cursor_u8(&text, &c) == ERR_NONE; used++) {
		if (c == '%') {
			if (cursor_copy(&text, sizeof hex, hex) != ERR_NONE ||
			    ascii_hex_value(hex[0]) < 0 || ascii_hex_value(hex[1]) < 0)
				return FAIL(why, ERR_SYNTAX,
					    "in a proxy's user or password, write '%%' as %%25");
			c = (uint8_t)(ascii_hex_value(hex[0]) * 16 + ascii_hex_value(hex[1]));
		}
		if (c == 0)
			return FAIL(why, ERR_SYNTAX,
				    "a proxy's user or password cannot hold a NUL");
		if (used == size - 1)
			return FAIL(why, ERR_LIMIT,
				    "a proxy's user or password is at most %zu bytes", size - 1);
		out[used] = (char)c;
	}
	return ERR_NONE;
}

static MUST_USE err_t read_credentials(struct cursor text, struct why *why, struct path *path)
{
	struct cursor user = text;

	if (cursor_until(&text, ':', &user) == ERR_NONE)
		TRY(decode(text, sizeof path->password, why, path->password));
	TRY(decode(user, sizeof path->user, why, path->user));
	if (!path->user[0])
		return FAIL(
			why, ERR_SYNTAX,
			"the proxy's URL has no user before '@'; write USER:PASSWORD@HOST:PORT");
	/* RFC 7617 section 2. */
	if (path->kind == PATH_HTTP && strchr(path->user, ':'))
		return FAIL(why, ERR_SYNTAX, "the user of an HTTP proxy cannot hold a ':'");
	return ERR_NONE;
}

err_t url_read_proxy(struct cursor text, struct why *why, struct path *path)
{
	const struct scheme *scheme = NULL;
	struct url url;

	url_split(text, &url);
	for (size_t i = 0; i < COUNT_OF(schemes); i++)
		if (cursor_is_folded(url.scheme, schemes[i].name))
			scheme = &schemes[i];
	if (!scheme)
		return FAIL(why, ERR_SYNTAX,
			    "a proxy's URL starts with socks5://, socks5h:// or http://");
	if (url.rest.left > 0 && !cursor_is(url.rest, "/"))
		return FAIL(
			why, ERR_SYNTAX,
			"a proxy's URL ends at its port; write SCHEME://[USER:PASSWORD@]HOST:PORT");
	if (destination_parse(url.authority, scheme->port, why, &path->proxy) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the proxy's URL has a bad host or port: %s",
			    why->text);
	path->kind = scheme->kind;
	path->remote_dns = scheme->remote_dns;
	explicit_bzero(path->user, sizeof path->user);
	explicit_bzero(path->password, sizeof path->password);
	return url.has_credentials ? read_credentials(url.credentials, why, path) : ERR_NONE;
}

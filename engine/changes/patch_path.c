#include "changes/patch_path.h"

#include "changes/patch.h"

static const char escaped[] = "\a\b\t\n\v\f\r\"\\", escapes[] = "abtnvfr\"\\";

static bool needs_escape(uint8_t c)
{
	return c < 0x20 || c >= 0x7f || c == '"' || c == '\\';
}

void patch_add_path(struct buf *out, const char *prefix, const char *path, bool always)
{
	bool quoted = always;

	for (const char *at = path; *at; at++)
		quoted |= needs_escape((uint8_t)*at);
	buf_add_text(out, quoted ? "\"" : "");
	buf_add_text(out, prefix);
	for (const char *at = path; *at; at++) {
		const char *known = strchr(escaped, *at);

		if (known)
			buf_addf(out, "\\%c", escapes[known - escaped]);
		else if (needs_escape((uint8_t)*at))
			buf_addf(out, "\\%03o", (uint8_t)*at);
		else
			buf_add(out, at, 1);
	}
	buf_add_text(out, quoted ? "\"" : "");
}

void patch_add_header(struct buf *out, const char *path, bool always_quoted)
{
	buf_add_text(out, "diff --git ");
	patch_add_path(out, "a/", path, always_quoted);
	buf_add_u8(out, ' ');
	patch_add_path(out, "b/", path, always_quoted);
}

static err_t read_escape(struct cursor *in, uint8_t *out)
{
	unsigned value = 0;
	uint8_t c;

	TRY(cursor_u8(in, &c));

	const char *known = c ? strchr(escapes, c) : NULL;

	if (known) {
		*out = (uint8_t)escaped[known - escapes];
		return ERR_NONE;
	}
	for (int digit = 0; digit < 3; digit++) {
		if (digit > 0)
			TRY(cursor_u8(in, &c));
		if (c < '0' || c > '7')
			return ERR_SYNTAX;
		value = value * 8 + (unsigned)(c - '0');
	}
	*out = (uint8_t)value;
	return ERR_NONE;
}

err_t patch_path_read(struct cursor names, struct buf *out)
{
	static const size_t between = sizeof " b/" - 1;
	uint8_t c;

	/* Both names must be the same, so without quotes the first is half of the line. */
	if (cursor_eat(&names, "a/") && names.left > between) {
		buf_add(out, names.at, (names.left - between) / 2);
		return buf_status(out);
	}
	if (!cursor_eat(&names, "\"a/"))
		return ERR_SYNTAX;
	while (!cursor_eat(&names, "\"")) {
		TRY(cursor_u8(&names, &c));
		if (c == '\\')
			TRY(read_escape(&names, &c));
		buf_add_u8(out, c);
	}
	return buf_status(out);
}

const char *patch_path_fault(struct cursor path)
{
	enum { MAX_NAME_BYTES = 255 };

	if (path.left > PATCH_MAX_PATH_BYTES)
		return "is longer than 4095 bytes";
	if (path.left == 0 || memchr(path.at, '\0', path.left))
		return "is empty or has a NUL in it";
	if (path.at[0] == '/')
		return "is outside the checkout";
	for (bool more = true; more;) {
		struct cursor name = path;

		more = cursor_until(&path, '/', &name) == ERR_NONE;
		if (cursor_is(name, ".."))
			return "is outside the checkout, or has \"..\" in it";
		if (name.left == 0 || cursor_is(name, "."))
			return "has an empty name or \".\" in it";
		if (name.left > MAX_NAME_BYTES)
			return "has a name of over 255 bytes";
	}
	return NULL;
}

/* Keys and the four kinds of string. */
#include "base/text.h"
#include "wire/toml_reader.h"

#define BACKSLASH_REMEDY "write a backslash as \\\\, or use 'single quotes'"

void toml_skip_blanks(struct toml_reader *r)
{
	while (cursor_eat(&r->in, " ") || cursor_eat(&r->in, "\t"))
		continue;
}

bool toml_eat_line_end(struct toml_reader *r)
{
	if (!cursor_eat(&r->in, "\n") && !cursor_eat(&r->in, "\r\n"))
		return false;
	r->line++;
	return true;
}

static MUST_USE err_t keep_byte(struct toml_reader *r)
{
	buf_add_u8(&r->word, toml_peek(r));
	return cursor_skip(&r->in, 1);
}

static void add_utf8(struct buf *out, uint32_t point)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more = (unsigned)((point >= 0x80) + (point >= 0x800) + (point >= 0x10000));

	buf_add_u8(out, (uint8_t)(lead[more] | point >> 6 * more));
	while (more-- > 0)
		buf_add_u8(out, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
}

static MUST_USE err_t read_code_point(struct toml_reader *r, unsigned digits)
{
	uint32_t point = 0;

	for (unsigned i = 0; i < digits; i++) {
		const int value = ascii_hex_value(toml_peek(r));

		if (value < 0)
			return FAIL(r->why, ERR_SYNTAX,
				    "this escape needs %u hexadecimal digits; " BACKSLASH_REMEDY,
				    digits);
		point = point << 4 | (uint32_t)value;
		TRY(cursor_skip(&r->in, 1));
	}
	if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return FAIL(r->why, ERR_SYNTAX, "this escape names no Unicode character");
	add_utf8(&r->word, point);
	return ERR_NONE;
}

/* A backslash that ends a line swallows all white space after it. */
static bool eat_continuation(struct toml_reader *r)
{
	const unsigned line = r->line;

	do
		toml_skip_blanks(r);
	while (toml_eat_line_end(r));
	return r->line != line;
}

static MUST_USE err_t read_escape(struct toml_reader *r, bool multiline)
{
	static const char letters[] = "btnfr\"\\", meanings[] = "\b\t\n\f\r\"\\";
	const char *letter = memchr(letters, toml_peek(r), sizeof letters - 1);

	if (letter) {
		buf_add(&r->word, meanings + (letter - letters), 1);
		return cursor_skip(&r->in, 1);
	}
	if (cursor_eat(&r->in, "u"))
		return read_code_point(r, 4);
	if (cursor_eat(&r->in, "U"))
		return read_code_point(r, 8);
	if (multiline && eat_continuation(r))
		return ERR_NONE;
	return FAIL(r->why, ERR_SYNTAX, "unknown escape in a string; " BACKSLASH_REMEDY);
}

static MUST_USE err_t read_single_line(struct toml_reader *r)
{
	const char *quote = toml_peek(r) == '"' ? "\"" : "'";

	TRY(cursor_skip(&r->in, 1));
	while (!cursor_eat(&r->in, quote)) {
		if (r->in.left == 0 || toml_peek(r) == '\n')
			return FAIL(r->why, ERR_SYNTAX,
				    "a string is not closed; add the missing %s", quote);
		TRY(*quote == '"' && cursor_eat(&r->in, "\\") ? read_escape(r, false)
							      : keep_byte(r));
	}
	return ERR_NONE;
}

static MUST_USE err_t read_multiline(struct toml_reader *r, const char *quotes)
{
	const unsigned first_line = r->line;

	(void)toml_eat_line_end(r);
	while (!cursor_eat(&r->in, quotes)) {
		if (r->in.left == 0) {
			r->line = first_line;
			return FAIL(r->why, ERR_SYNTAX,
				    "a string is not closed; add the missing %s", quotes);
		}
		if (toml_eat_line_end(r))
			buf_add_u8(&r->word, '\n');
		else
			TRY(*quotes == '"' && cursor_eat(&r->in, "\\") ? read_escape(r, true)
								       : keep_byte(r));
	}
	/* One or two quotes may stand just inside the closing three. */
	for (int i = 0; i < 2 && toml_peek(r) == (uint8_t)*quotes; i++)
		TRY(keep_byte(r));
	return ERR_NONE;
}

err_t toml_read_string(struct toml_reader *r)
{
	const char *quotes = toml_peek(r) == '"' ? "\"\"\"" : "'''";

	buf_truncate(&r->word, 0);
	TRY(cursor_eat(&r->in, quotes) ? read_multiline(r, quotes) : read_single_line(r));
	return buf_status(&r->word);
}

static bool is_bare(uint8_t c)
{
	return ascii_is_letter(c) || ascii_is_digit(c) || c == '_' || c == '-';
}

err_t toml_read_key(struct toml_reader *r)
{
	buf_truncate(&r->word, 0);
	if (toml_peek(r) == '"' || toml_peek(r) == '\'')
		TRY(read_single_line(r));
	else if (toml_peek(r) >= 0x80)
		return FAIL(r->why, ERR_SYNTAX,
			    "a key should be here, but this character is not ASCII");
	else if (!is_bare(toml_peek(r)))
		return FAIL(r->why, ERR_SYNTAX,
			    "a key should be here; write key = value, [table] or a # comment");
	else
		while (is_bare(toml_peek(r)))
			TRY(keep_byte(r));
	return buf_status(&r->word);
}

void toml_add_string(struct buf *out, struct cursor text)
{
	uint8_t c;

	buf_add_u8(out, '"');
	while (cursor_u8(&text, &c) == ERR_NONE) {
		if (c < 0x20 || c == 0x7f)
			buf_addf(out, "\\u%04x", c);
		else if (c == '"' || c == '\\')
			buf_addf(out, "\\%c", c);
		else
			buf_add_u8(out, c);
	}
	buf_add_u8(out, '"');
}

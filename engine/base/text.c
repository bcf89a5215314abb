#include "base/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int ascii_hex_value(uint8_t c)
{
	const uint8_t lower = ascii_lower(c);

	if (ascii_is_digit(c))
		return c - '0';
	return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool text_is_word(struct cursor text, const char *marks)
{
	for (size_t i = 0; i < text.left; i++)
		if (!ascii_is_letter(text.at[i]) && !ascii_is_digit(text.at[i]) &&
		    (!text.at[i] || !strchr(marks, text.at[i])))
			return false;
	return text.left > 0;
}

bool text_is_variable_name(struct cursor text)
{
	return text_is_word(text, "_") && !ascii_is_digit(text.at[0]);
}

bool text_matches_any(struct cursor text, const char *patterns, int flags)
{
	char whole[PATH_MAX], pattern[64];

	if (cursor_to_text(text, sizeof whole, whole) != ERR_NONE)
		return false;
	for (struct cursor rest = cursor_of_text(patterns); rest.left > 0;)
		if (cursor_to_text(cursor_field(&rest, ' '), sizeof pattern, pattern) == ERR_NONE &&
		    fnmatch(pattern, whole, flags) == 0)
			return true;
	return false;
}

err_t text_read_utf8(struct cursor *in, uint32_t *out)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	struct cursor c = *in;
	uint8_t byte;

	TRY(cursor_u8(&c, &byte));
	if ((byte & 0xc0) == 0x80 || byte > 0xf4)
		return ERR_SYNTAX;

	const unsigned more = (unsigned)((byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0));
	uint32_t point = more ? byte & (0x3fU >> more) : byte;

	for (unsigned i = 0; i < more; i++) {
		if (cursor_u8(&c, &byte) != ERR_NONE || (byte & 0xc0) != 0x80)
			return ERR_SYNTAX;
		point = point << 6 | (byte & 0x3fU);
	}
	if (point < least[more] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return ERR_SYNTAX;
	*in = c;
	*out = point;
	return ERR_NONE;
}

static bool steers_display(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0x61c ||
	       point == 0x200e || point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
	       (point >= 0x2066 && point <= 0x2069);
}

void text_add_safe(struct buf *out, struct cursor text)
{
	while (text.left > 0) {
		struct cursor rest = text;
		uint32_t point;

		if (text_read_utf8(&rest, &point) == ERR_NONE && !steers_display(point)) {
			buf_add(out, text.at, text.left - rest.left);
			text = rest;
		} else {
			buf_addf(out, "\\x%02x", text.at[0]);
			text = cursor_of(text.at + 1, text.left - 1);
		}
	}
}

void text_add_hex(struct buf *out, struct cursor bytes)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < bytes.left; i++) {
		const char pair[] = { digits[bytes.at[i] >> 4], digits[bytes.at[i] & 15] };

		buf_add(out, pair, sizeof pair);
	}
}

void text_add_base64(struct buf *out, struct cursor bytes)
{
	for (size_t at = 0; at < bytes.left; at += 3) {
		const size_t have = bytes.left - at;
		char group[] = { '=', '=', '=', '=' };
		uint32_t bits = 0;

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (i < have ? bytes.at[at + i] : 0U);
		for (size_t i = 0; i < 4 && i <= have; i++)
			group[i] = base64_digits[bits >> (18 - 6 * i) & 63];
		buf_add(out, group, sizeof group);
	}
}

err_t text_read_loose_base64(struct cursor text, struct buf *out)
{
	uint32_t bits = 0, bit_count = 0;
	bool padded = false;

	for (size_t i = 0; i < text.left; i++) {
		const char *digit = memchr(base64_digits, text.at[i], sizeof base64_digits - 1);

		padded |= text.at[i] == '=';
		if (text.at[i] == '=' || ascii_is_space(text.at[i]))
			continue;
		if (!digit || padded)
			return ERR_SYNTAX;
		bits = bits << 6 | (uint32_t)(digit - base64_digits);
		bit_count += 6;
		if (bit_count >= 8) {
			bit_count -= 8;
			buf_add_u8(out, (uint8_t)(bits >> bit_count));
		}
	}
	return buf_status(out);
}

err_t text_read_base64(struct cursor text, struct buf *out)
{
	if (text.left % 4 != 0)
		return ERR_SYNTAX;
	for (unsigned pads = 0; pads < 2 && text.left > 0 && text.at[text.left - 1] == '='; pads++)
		text.left--;
	for (size_t i = 0; i < text.left; i++)
		if (text.at[i] == '=' || ascii_is_space(text.at[i]))
			return ERR_SYNTAX;
	return text_read_loose_base64(text, out);
}

static bool is_plain(uint8_t byte)
{
	return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

void text_escape_json(struct buf *out, struct cursor *text)
{
	const struct cursor start = *text;
	uint32_t point;

	if (text_read_utf8(text, &point) != ERR_NONE) {
		buf_add_text(out, "\\ufffd");
		*text = cursor_of(start.at + 1, start.left - 1);
	} else if (point == '"' || point == '\\' || point == '\n') {
		buf_add_text(out, point == '"' ? "\\\"" : point == '\n' ? "\\n" : "\\\\");
	} else if (point < 0xa0 || point == 0x61c || (point >= 0x200e && point <= 0x2069)) {
		buf_addf(out, "\\u%04x", point);
	} else {
		buf_add(out, start.at, start.left - text->left);
	}
}

void text_add_cut_json(struct buf *out, struct cursor text, size_t most_bytes)
{
	const size_t start = out->len;

	buf_add_u8(out, '"');
	while (text.left > 0 && out->len - start < most_bytes) {
		const size_t room = most_bytes - (out->len - start);
		size_t plain = 0;

		while (plain < text.left && plain < room && is_plain(text.at[plain]))
			plain++;
		buf_add(out, text.at, plain);
		text = cursor_of(text.at + plain, text.left - plain);
		if (plain == 0)
			text_escape_json(out, &text);
	}
	buf_add_text(out, text.left > 0 ? "...\"" : "\"");
}

void text_add_json(struct buf *out, const char *text)
{
	text_add_cut_json(out, cursor_of_text(text), SIZE_MAX);
}

void text_add_size(struct buf *out, uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double scaled = (double)bytes / 1024;
	size_t unit = 0;

	if (bytes < 1024) {
		buf_addf(out, "%" PRIu64 " B", bytes);
		return;
	}
	for (; scaled >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		scaled /= 1024;
	buf_addf(out, "%.1f %s", scaled, units[unit]);
}

void text_add_shell_word(struct buf *out, const char *word)
{
	bool plain = *word != '\0';

	for (const char *at = word; *at && plain; at++)
		plain = ascii_is_letter((uint8_t)*at) || ascii_is_digit((uint8_t)*at) ||
			strchr("%+,-./:=@_", *at);
	if (plain) {
		buf_add_text(out, word);
		return;
	}
	buf_add_u8(out, '\'');
	for (const char *at = word; *at; at++) {
		if (*at == '\'')
			buf_add_text(out, "'\\''");
		else
			buf_add(out, at, 1);
	}
	buf_add_u8(out, '\'');
}

size_t text_distance(const char *a, const char *b)
{
	enum { LONGEST_WORD = 64 };
	const size_t a_len = strlen(a), b_len = strlen(b);
	size_t row[LONGEST_WORD + 1];

	if (a_len > LONGEST_WORD || b_len > LONGEST_WORD)
		return LONGEST_WORD;
	for (size_t j = 0; j <= b_len; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_len; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_len; j++) {
			const size_t replaced = diagonal + (a[i - 1] != b[j - 1]);
			const size_t shifted = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);

			diagonal = row[j];
			row[j] = replaced < shifted ? replaced : shifted;
		}
	}
	return row[b_len];
}

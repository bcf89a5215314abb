#include "policy/address.h"

#include "base/text.h"

#include <stdio.h>

enum { GROUPS = 8, NO_GAP = GROUPS + 1 };

err_t address_from_bytes(struct cursor bytes, struct address *out)
{
	static const uint8_t mapped[12] = { [10] = 0xff, [11] = 0xff };
	struct address address = { 0 };

	if (bytes.left == 16 && memcmp(bytes.at, mapped, sizeof mapped) == 0)
		TRY(cursor_skip(&bytes, sizeof mapped));
	if (bytes.left != 4 && bytes.left != 16)
		return ERR_SYNTAX;
	address.len = (uint8_t)bytes.left;
	memcpy(address.bytes, bytes.at, bytes.left);
	*out = address;
	return ERR_NONE;
}

/* A leading zero is refused because inet_aton() would read the part as octal. */
static MUST_USE err_t read_dotted(struct cursor text, uint8_t out[4])
{
	for (size_t i = 0; i < 4; i++) {
		struct cursor part = text;
		uint64_t value;

		if (i < 3 && cursor_until(&text, '.', &part) != ERR_NONE)
			return ERR_SYNTAX;
		if (cursor_decimal(part, UINT8_MAX, &value) != ERR_NONE ||
		    (part.left > 1 && part.at[0] == '0'))
			return ERR_SYNTAX;
		out[i] = (uint8_t)value;
	}
	return ERR_NONE;
}

static MUST_USE err_t read_group(struct cursor *text, uint8_t out[2])
{
	unsigned value = 0, digits = 0;

	for (; digits < 4 && text->left > 0 && ascii_hex_value(text->at[0]) >= 0; digits++) {
		value = value * 16 + (unsigned)ascii_hex_value(text->at[0]);
		TRY(cursor_skip(text, 1));
	}
	out[0] = (uint8_t)(value >> 8);
	out[1] = (uint8_t)value;
	return digits > 0 ? ERR_NONE : ERR_SYNTAX;
}

/* RFC 4291 section 2.2. `out` starts as zeros. */
static MUST_USE err_t read_colons(struct cursor text, uint8_t out[16])
{
	uint8_t read[16] = { 0 };
	size_t groups = 0, gap = cursor_eat(&text, "::") ? 0 : NO_GAP;

	while (text.left > 0) {
		if (groups <= GROUPS - 2 && read_dotted(text, read + 2 * groups) == ERR_NONE) {
			groups += 2;
			break;
		}
		if (groups == GROUPS)
			return ERR_SYNTAX;
		TRY(read_group(&text, read + 2 * groups++));
		if (gap == NO_GAP && cursor_eat(&text, "::"))
			gap = groups;
		else if (text.left > 0 && (!cursor_eat(&text, ":") || text.left == 0))
			return ERR_SYNTAX;
	}
	if ((gap == NO_GAP) != (groups == GROUPS))
		return ERR_SYNTAX;

	const size_t before = gap == NO_GAP ? 16 : 2 * gap, after = 2 * groups - before;

	memcpy(out, read, before);
	memcpy(out + 16 - after, read + before, after);
	return ERR_NONE;
}

err_t address_parse(struct cursor text, struct address *out)
{
	uint8_t four[4], sixteen[16] = { 0 };

	if (read_dotted(text, four) == ERR_NONE)
		return address_from_bytes(cursor_of(four, sizeof four), out);
	TRY(read_colons(text, sixteen));
	return address_from_bytes(cursor_of(sixteen, sizeof sixteen), out);
}

static unsigned group_at(const struct address *address, size_t index)
{
	return (unsigned)address->bytes[2 * index] << 8 | address->bytes[2 * index + 1];
}

/* RFC 5952 section 4.2: the first of the longest runs of two or more zero groups. */
static size_t find_gap(const struct address *address, size_t *length)
{
	size_t gap = NO_GAP, run = 0;

	*length = 1;
	for (size_t i = 0; i < GROUPS; i++) {
		run = group_at(address, i) == 0 ? run + 1 : 0;
		if (run > *length) {
			*length = run;
			gap = i + 1 - run;
		}
	}
	return gap;
}

void address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE])
{
	const uint8_t *b = address->bytes;
	const char *separator = "";
	size_t gap_length, used = 0;

	if (address->len == 4) {
		(void)snprintf(out, ADDRESS_TEXT_SIZE, "%u.%u.%u.%u", b[0], b[1], b[2], b[3]);
		return;
	}

	const size_t gap = find_gap(address, &gap_length);

	for (size_t i = 0; i < GROUPS; i += i == gap ? gap_length : 1) {
		if (i == gap)
			used += (size_t)snprintf(out + used, ADDRESS_TEXT_SIZE - used, "::");
		else
			used += (size_t)snprintf(out + used, ADDRESS_TEXT_SIZE - used, "%s%x",
						 separator, group_at(address, i));
		separator = i == gap ? "" : ":";
	}
}

bool address_equal(const struct address *a, const struct address *b)
{
	return a->len == b->len && memcmp(a->bytes, b->bytes, a->len) == 0;
}

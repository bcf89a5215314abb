#include "base/cursor.h"

#include "base/text.h"

err_t cursor_take(struct cursor *c, size_t n, struct cursor *out)
{
	const struct cursor taken = cursor_of(c->at, n);

	TRY(cursor_skip(c, n));
	*out = taken;
	return ERR_NONE;
}

err_t cursor_skip(struct cursor *c, size_t n)
{
	if (n > c->left)
		return ERR_SHORT;
	if (n > 0)
		*c = cursor_of(c->at + n, c->left - n);
	return ERR_NONE;
}

err_t cursor_copy(struct cursor *c, size_t n, void *out)
{
	struct cursor taken;

	TRY(cursor_take(c, n, &taken));
	if (n > 0)
		memcpy(out, taken.at, n);
	return ERR_NONE;
}

static uint64_t big_endian(struct cursor bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes.left; i++)
		value = value << 8 | bytes.at[i];
	return value;
}

err_t cursor_u8(struct cursor *c, uint8_t *out)
{
	return cursor_copy(c, 1, out);
}

err_t cursor_u16(struct cursor *c, uint16_t *out)
{
	struct cursor bytes;

	TRY(cursor_take(c, sizeof *out, &bytes));
	*out = (uint16_t)big_endian(bytes);
	return ERR_NONE;
}

err_t cursor_u32(struct cursor *c, uint32_t *out)
{
	struct cursor bytes;

	TRY(cursor_take(c, sizeof *out, &bytes));
	*out = (uint32_t)big_endian(bytes);
	return ERR_NONE;
}

err_t cursor_u64(struct cursor *c, uint64_t *out)
{
	struct cursor bytes;

	TRY(cursor_take(c, sizeof *out, &bytes));
	*out = big_endian(bytes);
	return ERR_NONE;
}

err_t cursor_until(struct cursor *c, uint8_t separator, struct cursor *out)
{
	const uint8_t *found = c->left ? memchr(c->at, separator, c->left) : NULL;

	if (!found)
		return ERR_SHORT;
	TRY(cursor_take(c, (size_t)(found - c->at), out));
	return cursor_skip(c, 1);
}

struct cursor cursor_field(struct cursor *c, uint8_t separator)
{
	struct cursor field = *c;

	if (cursor_until(c, separator, &field) != ERR_NONE)
		REQUIRE(cursor_skip(c, c->left) == ERR_NONE);
	return field;
}

struct cursor cursor_word(struct cursor *c, const char *ends)
{
	struct cursor word = { c->at, 0 };

	while (word.left < c->left && !ascii_is_space(c->at[word.left]) &&
	       !(c->at[word.left] && strchr(ends, c->at[word.left])))
		word.left++;
	return cursor_take(c, word.left, &word) == ERR_NONE ? word : cursor_of_text("");
}

err_t cursor_counted(struct cursor *c, size_t length_bytes, struct cursor *out)
{
	struct cursor rest = *c, len;

	TRY(cursor_take(&rest, length_bytes, &len));
	TRY(cursor_take(&rest, (size_t)big_endian(len), out));
	*c = rest;
	return ERR_NONE;
}

err_t cursor_string(struct cursor *c, const char **out)
{
	struct cursor text;

	TRY(cursor_until(c, '\0', &text));
	*out = (const char *)text.at;
	return ERR_NONE;
}

bool cursor_eat(struct cursor *c, const char *prefix)
{
	struct cursor rest = *c, start;

	if (cursor_take(&rest, strlen(prefix), &start) != ERR_NONE || !cursor_is(start, prefix))
		return false;
	*c = rest;
	return true;
}

bool cursor_is(struct cursor c, const char *text)
{
	return cursor_equal(c, cursor_of_text(text));
}

bool cursor_is_folded(struct cursor c, const char *text)
{
	if (c.left != strlen(text))
		return false;
	for (size_t i = 0; i < c.left; i++)
		if (ascii_lower(c.at[i]) != ascii_lower((uint8_t)text[i]))
			return false;
	return true;
}

struct cursor cursor_trim(struct cursor c)
{
	while (c.left > 0 && ascii_is_space(c.at[0]))
		c = cursor_of(c.at + 1, c.left - 1);
	while (c.left > 0 && ascii_is_space(c.at[c.left - 1]))
		c.left--;
	return c;
}

err_t cursor_decimal(struct cursor c, uint64_t max, uint64_t *out)
{
	uint64_t value = 0;

	if (c.left == 0)
		return ERR_SYNTAX;
	for (size_t i = 0; i < c.left; i++) {
		if (!ascii_is_digit(c.at[i]))
			return ERR_SYNTAX;
		if (__builtin_mul_overflow(value, 10U, &value) ||
		    __builtin_add_overflow(value, (unsigned)(c.at[i] - '0'), &value))
			return ERR_LIMIT;
	}
	if (value > max)
		return ERR_LIMIT;
	*out = value;
	return ERR_NONE;
}

err_t cursor_to_text(struct cursor c, size_t size, char *out)
{
	if (c.left > 0 && memchr(c.at, '\0', c.left))
		return ERR_SYNTAX;
	if (c.left >= size)
		return ERR_LIMIT;
	out[c.left] = '\0';
	return cursor_copy(&c, c.left, out);
}

/* Booleans, numbers, dates and times. */
#include "base/lex.h"
#include "base/text.h"
#include "wire/toml_reader.h"

static bool eat_digit(struct cursor *c, int base, uint64_t *value)
{
	const int digit = c->left > 0 ? ascii_hex_value(c->at[0]) : -1;

	if (digit < 0 || digit >= base)
		return false;
	if (__builtin_mul_overflow(*value, base, value) ||
	    __builtin_add_overflow(*value, digit, value))
		*value = UINT64_MAX;
	return cursor_skip(c, 1) == ERR_NONE;
}

/* One or more digits, with single underscores between them. The value stops at UINT64_MAX. */
static bool eat_digits(struct cursor *c, int base, uint64_t *value)
{
	*value = 0;
	do {
		if (!eat_digit(c, base, value))
			return false;
		while (eat_digit(c, base, value))
			continue;
	} while (cursor_eat(c, "_"));
	return true;
}

static bool eat_whole_part(struct cursor *c, uint64_t *value)
{
	*value = 0;
	return cursor_eat(c, "0") || eat_digits(c, 10, value);
}

static MUST_USE err_t read_integer(struct cursor word, int64_t *out)
{
	const bool negative = word.left > 0 && word.at[0] == '-';
	uint64_t value;
	bool ok;

	if (cursor_eat(&word, "0x")) {
		ok = eat_digits(&word, 16, &value);
	} else if (cursor_eat(&word, "0o")) {
		ok = eat_digits(&word, 8, &value);
	} else if (cursor_eat(&word, "0b")) {
		ok = eat_digits(&word, 2, &value);
	} else {
		(void)lex_eat_any(&word, "+-");
		ok = eat_whole_part(&word, &value);
	}
	if (!ok || word.left > 0)
		return ERR_SYNTAX;
	return __builtin_mul_overflow(value, negative ? -1 : 1, out) ? ERR_LIMIT : ERR_NONE;
}

/* For a word that is not an integer. */
static bool is_float(struct cursor word)
{
	uint64_t ignored;

	(void)lex_eat_any(&word, "+-");
	if (cursor_is(word, "inf") || cursor_is(word, "nan"))
		return true;
	if (!eat_whole_part(&word, &ignored))
		return false;
	if (cursor_eat(&word, ".") && !eat_digits(&word, 10, &ignored))
		return false;
	if (!lex_eat_any(&word, "eE"))
		return word.left == 0;
	(void)lex_eat_any(&word, "+-");
	return eat_digits(&word, 10, &ignored) && word.left == 0;
}

static bool eat_field(struct cursor *c, size_t digits, uint64_t most, uint64_t *out)
{
	struct cursor field;

	return cursor_take(c, digits, &field) == ERR_NONE &&
	       cursor_decimal(field, most, out) == ERR_NONE;
}

/* RFC 3339 section 5.6. */
static bool eat_date(struct cursor *c)
{
	static const uint8_t days[] = { 0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	uint64_t year, month, day;

	if (!eat_field(c, 4, 9999, &year) || !cursor_eat(c, "-") || !eat_field(c, 2, 12, &month) ||
	    !cursor_eat(c, "-") || !eat_field(c, 2, days[month], &day) || day == 0)
		return false;
	return month != 2 || day < 29 || (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

static bool eat_hour_and_minute(struct cursor *c)
{
	uint64_t ignored;

	return eat_field(c, 2, 23, &ignored) && cursor_eat(c, ":") && eat_field(c, 2, 59, &ignored);
}

static bool eat_time(struct cursor *c)
{
	uint64_t ignored;

	if (!eat_hour_and_minute(c) || !cursor_eat(c, ":") || !eat_field(c, 2, 60, &ignored))
		return false;
	if (!cursor_eat(c, "."))
		return true;
	if (!eat_digit(c, 10, &ignored))
		return false;
	while (eat_digit(c, 10, &ignored))
		continue;
	return true;
}

static bool is_moment(struct cursor word, enum toml_type *type)
{
	struct cursor time = word;

	*type = TOML_LOCAL_TIME;
	if (eat_time(&time))
		return time.left == 0;
	*type = TOML_LOCAL_DATE;
	if (!eat_date(&word))
		return false;
	if (word.left == 0)
		return true;
	*type = TOML_LOCAL_DATE_TIME;
	if (!lex_eat_any(&word, "Tt ") || !eat_time(&word))
		return false;
	if (word.left == 0)
		return true;
	*type = TOML_OFFSET_DATE_TIME;
	return (lex_eat_any(&word, "Zz") ||
		(lex_eat_any(&word, "+-") && eat_hour_and_minute(&word))) &&
	       word.left == 0;
}

/* Up to the next delimiter, but past the space that may join a date to its time. */
static struct cursor next_word(struct cursor in)
{
	struct cursor rest = in;
	uint64_t ignored = 0;

	if (!eat_date(&rest) || !cursor_eat(&rest, " ") || !eat_digit(&rest, 10, &ignored))
		rest = in;

	size_t length = in.left - rest.left;

	while (length < in.left && !strchr(" \t\r\n,]}#", in.at[length]))
		length++;
	return cursor_of(in.at, length);
}

static const char *guess_remedy(struct cursor word, struct cursor rest)
{
	struct cursor line = cursor_field(&rest, '\n');

	if (cursor_is_folded(word, "true") || cursor_is_folded(word, "false"))
		return "write true and false in lower case";
	if (cursor_skip(&line, word.left) == ERR_NONE && cursor_eat(&line, " ="))
		return "if it is a key, close the list before it with ]";
	return "put text in \"quotes\"";
}

err_t toml_read_scalar(struct cursor *in, struct why *why, struct toml_value *out)
{
	const struct cursor word = next_word(*in);
	const err_t as_integer = read_integer(word, &out->integer);

	if (word.left == 0)
		return FAIL(why, ERR_SYNTAX, "a value is missing");
	if (word.at[0] >= 0x80)
		return FAIL(why, ERR_SYNTAX,
			    "a value cannot start with a character that is not ASCII");
	if (as_integer == ERR_LIMIT)
		return FAIL(why, ERR_LIMIT, "this number does not fit in 64 bits");
	if (as_integer == ERR_NONE) {
		out->type = TOML_INTEGER;
	} else if (cursor_is(word, "true") || cursor_is(word, "false")) {
		out->type = TOML_BOOLEAN;
		out->integer = cursor_is(word, "true");
	} else if (is_float(word)) {
		out->type = TOML_FLOAT;
	} else if (!is_moment(word, &out->type)) {
		return FAIL(why, ERR_SYNTAX,
			    "this value is not a number, a date, true or false; %s",
			    guess_remedy(word, *in));
	}
	return cursor_take(in, word.left, &out->text);
}

#include "tests/support/transcript.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *row = "";
/* Only libc allocates for these texts, so they stay out of what pretend.h counts and fails. */
static char **kept;
static size_t kept_count;

static const char *keep(char *text)
{
	char **longer = realloc(kept, (kept_count + 1) * sizeof *kept);

	REQUIRE(text && longer);
	kept = longer;
	kept[kept_count++] = text;
	return text;
}

static bool matches(const char *text, const char *pattern)
{
	size_t len = strcspn(pattern, "*");

	if (strncmp(text, pattern, len) != 0)
		return false;
	if (!pattern[len])
		return !text[len];
	for (text += len, pattern += len + 1; pattern[len = strcspn(pattern, "*")];
	     text += len, pattern += len + 1)
		if (!(text = memmem(text, strlen(text), pattern, len)))
			return false;
	return strlen(text) >= len && !strcmp(text + strlen(text) - len, pattern);
}

void in_row(const char *name)
{
	row = name;
}

void expect_text(const char *file, int line, const char *text, const char *pattern)
{
	if (!matches(text, pattern))
		cr_assert_fail("%s:%d %.200s:\n   got \"%.900s\"\nwanted \"%.900s\"", file, line,
			       row, text, pattern);
}

void expect_number(const char *file, int line, long long number, long long wanted)
{
	if (number != wanted)
		cr_assert_fail("%s:%d %.200s: got %lld, wanted %lld", file, line, row, number,
			       wanted);
}

const char *spelt(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	REQUIRE(vasprintf(&text, format, arguments) >= 0);
	va_end(arguments);
	return keep(text);
}

const char *repeated(const char *text, size_t count)
{
	const size_t len = strlen(text);
	char *all = (char *)spelt("%*s", (int)(len * count), "");

	for (size_t i = 0; i < len * count; i++)
		all[i] = text[i % len];
	return all;
}

const char *text_of(struct cursor bytes)
{
	char *text = (char *)repeated(" ", 3 * bytes.left), *at = text;

	for (size_t i = 0; i < bytes.left; i++) {
		const uint8_t byte = bytes.at[i];

		if ((byte >= ' ' && byte <= '~' && byte != '%') || byte == '\r' || byte == '\n') {
			*at++ = (char)byte;
			continue;
		}
		*at++ = '%';
		*at++ = "0123456789abcdef"[byte >> 4];
		*at++ = "0123456789abcdef"[byte & 15];
	}
	*at = '\0';
	return text;
}

struct cursor bytes_of(const char *text)
{
	char *bytes = strdup(text);
	size_t len = 0;

	for (; bytes && *text; text += *text == '%' ? 3 : 1)
		bytes[len++] =
			(char)(*text == '%' ? strtol((char[]){ text[1], text[2], 0 }, NULL, 16)
					    : *text);
	return cursor_of(keep(bytes), len);
}

const char *taken(struct buf *bytes)
{
	const char *text = text_of(buf_view(bytes));

	buf_consume(bytes, bytes->len);
	return text;
}

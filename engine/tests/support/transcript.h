/* What a peer sent or saw, as text that a test can spell: other bytes than text are %XX. */
#pragma once

#include "base/buf.h"

/* In the pattern, * stands for any text. A failure names the caller's line. */
#define EXPECT_TEXT(text, ...) expect_text(__FILE__, __LINE__, text, spelt(__VA_ARGS__))
#define EXPECT_NOTHING(text) expect_text(__FILE__, __LINE__, text, "")
#define EXPECT_NUMBER(number, wanted) \
	expect_number(__FILE__, __LINE__, (long long)(number), (long long)(wanted))
#define EXPECT(condition) EXPECT_NUMBER((condition) != 0, 1)

void expect_text(const char *file, int line, const char *text, const char *pattern);
void expect_number(const char *file, int line, long long number, long long wanted);
/* Names the row of a table in the failures that follow. */
void in_row(const char *name);

/* All of these results last until the test ends. */
const char *spelt(const char *format, ...) PRINTF_LIKE(1, 2);
const char *repeated(const char *text, size_t count);
const char *text_of(struct cursor bytes);
struct cursor bytes_of(const char *text);
/* Empties the buffer. */
const char *taken(struct buf *bytes);

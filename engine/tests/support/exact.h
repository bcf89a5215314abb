/* Checks as functions: each use of one of Criterion's macros costs the compiler milliseconds. */
#pragma once

#include "base/strings.h"
#include "tests/support/bytes.h"

static inline void expect_true(bool holds, const char *what)
{
	cr_expect(holds, "%s", what);
}
#define CHECK(condition) expect_true((condition), #condition)

static inline void expect_text(const char *row, const char *got, const char *wanted)
{
	cr_expect(strcmp(got, wanted) == 0, "%s\ngave   %s\nwanted %s", row, got, wanted);
}

static inline void expect_part(const char *row, const char *got, const char *part)
{
	cr_expect(strstr(got, part), "%s\ngave %s\nwhich lacks %s", row, got, part);
}

/* `wanted` has a '|' after each item. */
static inline void expect_items(const char *row, const struct strings *got, const char *wanted)
{
	AUTO_BUF struct buf joined = { 0 };

	for (size_t i = 0; i < got->count; i++)
		buf_addf(&joined, "%s|", got->items[i]);
	expect_text(row, buf_text(&joined), wanted);
}

/* Byte strings in tests. */
#pragma once

#include "base/buf.h"

#include <criterion/criterion.h>

/* A string literal, with any NULs inside it and without the one at its end. */
#define BYTES(literal) cursor_of(literal, sizeof(literal) - 1)

#define EXPECT_HAS(text, part) cr_expect(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

static inline void add_repeated(struct buf *out, const char *text, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buf_add_text(out, text);
}

/* Empties the buffer for the next check. */
static inline bool drained(struct buf *b, struct cursor wanted)
{
	const bool same = cursor_equal(buf_view(b), wanted);

	buf_fini(b);
	return same;
}

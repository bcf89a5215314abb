/* What each file in fuzz/targets/ defines, and helpers for stating properties with REQUIRE(). */
#pragma once

#include "base/buf.h"

/* `input` fills a heap block exactly. It is called many times in one process: keep no state. */
void fuzz_one(struct cursor input);

static inline bool fuzz_same(struct cursor a, struct cursor b)
{
	return a.left == b.left && (a.left == 0 || memcmp(a.at, b.at, a.left) == 0);
}

/* Takes `step` bytes, or all that are left. */
static inline struct cursor fuzz_take(struct cursor *in, size_t step)
{
	struct cursor piece = { 0 };

	REQUIRE(cursor_take(in, step < in->left ? step : in->left, &piece) == ERR_NONE);
	return piece;
}

/* A size of piece that varies with the input, so that cuts come to fall everywhere. */
static inline size_t fuzz_step(struct cursor input)
{
	return 2 + input.left % 29;
}

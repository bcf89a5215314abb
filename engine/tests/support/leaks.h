#pragma once

#include "base/err.h"

#include <criterion/criterion.h>
#include <malloc.h>

/* glibc counts the few freed blocks of each size that it keeps at hand as used, so fill that up. */
static inline size_t bytes_in_use(void)
{
	enum { LARGEST_KEPT = 1032, MORE_THAN_KEPT = 64 };
	void *volatile blocks[MORE_THAN_KEPT];

	for (size_t size = 24; size <= LARGEST_KEPT; size += 16) {
		for (size_t i = 0; i < MORE_THAN_KEPT; i++)
			blocks[i] = malloc(size);
		for (size_t i = 0; i < MORE_THAN_KEPT; i++)
			free(blocks[i]);
	}
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

/* With no sanitizer. The smallest block has 32 bytes. */
static inline void expect_no_leak(err_t (*work)(void))
{
	enum { WARM_UP = 16, ROUNDS = 64 };
	size_t before = 0;

	for (size_t round = 0; round < WARM_UP + ROUNDS; round++) {
		if (round == WARM_UP)
			before = bytes_in_use();
		REQUIRE(work() == ERR_NONE);
	}
	cr_expect_lt(bytes_in_use(), before + (size_t)ROUNDS * 28);
}

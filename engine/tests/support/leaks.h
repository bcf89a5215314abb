#pragma once

#include "base/err.h"

#include <criterion/criterion.h>
#include <malloc.h>

/*
 * With no sanitizer. glibc counts the few freed blocks that it keeps at hand as used, so the first
 * rounds fill that store. The smallest block has 32 bytes.
 */
static inline void expect_no_leak(err_t (*work)(void))
{
	enum { WARM_UP = 16, ROUNDS = 64 };
	size_t before = 0;

	for (size_t round = 0; round < WARM_UP + ROUNDS; round++) {
		if (round == WARM_UP)
			before = mallinfo2().uordblks + mallinfo2().hblkhd;
		REQUIRE(work() == ERR_NONE);
	}
	cr_expect_lt(mallinfo2().uordblks + mallinfo2().hblkhd, before + (size_t)ROUNDS * 28);
}

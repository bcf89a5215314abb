/* Makes one allocation fail. It replaces malloc(), so only one file of a program includes it. */
#pragma once

#include "base/err.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/*
 * Only this program's own calls come here. libc gets over some failures and rightly says nothing,
 * and LeakSanitizer must see the loader call malloc() itself to excuse what the loader keeps.
 */
#define OURS __attribute__((visibility("hidden")))

/* The allocation that takes this from 1 to 0 fails. */
static _Thread_local size_t allocations_to_failure;

static bool allocation_fails(void)
{
	if (allocations_to_failure == 0 || --allocations_to_failure > 0)
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
OURS void *malloc(size_t size)
{
	static void *(*real)(size_t);

	if (!real)
		real = dlsym(RTLD_NEXT, "malloc");
	return allocation_fails() ? NULL : real(size);
}

OURS void *calloc(size_t count, size_t size)
{
	static void *(*real)(size_t, size_t);

	if (!real)
		real = dlsym(RTLD_NEXT, "calloc");
	return allocation_fails() ? NULL : real(count, size);
}

OURS void *reallocarray(void *old, size_t count, size_t size)
{
	static void *(*real)(void *, size_t, size_t);

	if (!real)
		real = dlsym(RTLD_NEXT, "reallocarray");
	return allocation_fails() ? NULL : real(old, count, size);
}

OURS char *strdup(const char *text)
{
	return allocation_fails() ? NULL : strndup(text, strlen(text));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Fails each allocation of `work` in turn. It must say so each time, and succeed with none. */
static inline void expect_each_failed_allocation_reported(err_t (*work)(void))
{
	for (size_t turn = 1;; turn++) {
		allocations_to_failure = turn;

		const err_t err = work();
		const bool failed = allocations_to_failure == 0;

		allocations_to_failure = 0;
		cr_assert_eq(err, failed ? ERR_MEMORY : ERR_NONE, "allocation %zu gave %d", turn,
			     err);
		if (!failed) {
			cr_assert_gt(turn, 1, "nothing was allocated");
			return;
		}
	}
}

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

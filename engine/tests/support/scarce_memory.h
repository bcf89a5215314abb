/* Makes one allocation fail. It replaces malloc(), so only one file of a program includes it. */
#pragma once

#include "tests/support/leaks.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_TRIAL_KIT
/* There, support/trial/kit.c has replaced malloc() already. */
void expect_each_failed_allocation_reported(err_t (*work)(void));
#else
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
#endif

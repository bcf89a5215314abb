/* Makes one call of a library fail. Only one file of a program includes it. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

static struct {
	bool watched;
	size_t calls_left; /* the call that takes this from 1 to 0 fails */
	const char *failed;
} library;

/*
 * For a function of up to seven whole numbers or pointers. With `works` it does its work before it
 * says that it failed, so that only the check of that very call can notice.
 */
#define FAILING(name, failure, works)                                                             \
	long failing_##name(long a, long b, long c, long d, long e, long f,                       \
			    long g) __asm__(#name);                                               \
	__attribute__((visibility("hidden"))) long failing_##name(long a, long b, long c, long d, \
								  long e, long f, long g)         \
	{                                                                                         \
		static __typeof__(failing_##name) *real;                                          \
		const bool fails =                                                                \
			library.watched && library.calls_left > 0 && --library.calls_left == 0;   \
                                                                                                  \
		real = real ?: dlsym(RTLD_NEXT, #name);                                           \
		library.failed = fails ? #name : library.failed;                                  \
		const long result = !fails || (works) ? real(a, b, c, d, e, f, g) : 0;            \
                                                                                                  \
		return fails ? (failure) : result;                                                \
	}
#define FAILS_TO_MAKE(name) FAILING(name, 0, false)
#define FAILS_WITH_0(name) FAILING(name, 0, true)

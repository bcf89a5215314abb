#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define CLOCK_NEVER UINT64_MAX

/* Milliseconds on a clock that never steps. */
static inline uint64_t clock_ms(void)
{
	struct timespec now = { 0 };

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline struct timeval clock_interval(uint64_t ms)
{
	return (struct timeval){ .tv_sec = (time_t)(ms / 1000),
				 .tv_usec = (long)(ms % 1000) * 1000 };
}

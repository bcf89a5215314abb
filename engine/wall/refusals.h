/* The system calls that a job may not make, and the error that each gets. */
#pragma once

#include <seccomp.h>
#include <stddef.h>
#include <stdint.h>

struct condition {
	unsigned argument;
	enum scmp_compare compare; /* 0: no condition */
	uint64_t a, b;
};

struct refusal {
	const char *name;
	int call, error;
	struct condition when[2];
};

/* The table opens with the row for other architectures, then those for Unix sockets. */
enum { REFUSAL_FOREIGN = 0, REFUSAL_FIRST_UNIX = 1, REFUSAL_AFTER_UNIX = 3 };

extern const struct refusal refusals[];
extern const size_t refusal_count;

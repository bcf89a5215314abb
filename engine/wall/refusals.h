/* The system calls that a job may not make, and the error that each gets. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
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

/* A job's filter is compiled for each sum of these. */
enum {
	FILTER_NO_UNIX_SOCKETS = 1,
	FILTER_MEDIATED = 2, /* listen() and connect() wait for the mediator */
	FILTER_USER_NAMESPACES = 4,
	FILTER_PRETENDS_ROOT = 8,
	FILTER_VARIANTS = 16,
};

/* The table opens with the rows that no one call stands for. */
enum { REFUSAL_FOREIGN, REFUSAL_OUTSIDE_SOCKET, REFUSAL_UNREADABLE_CALLER, REFUSAL_FIRST_CALL };

extern const struct refusal refusals[];
extern const size_t refusal_count;

bool refusal_applies(const struct refusal *refusal, unsigned options);

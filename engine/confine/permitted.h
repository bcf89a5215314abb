/* The allow-lists of the helpers. Only the compiler of the filters links them. */
#pragma once

#include "confine/helpers.h"

#include <seccomp.h>
#include <stddef.h>

enum { PERMITTED_MAX_GROUPS = 12 };

struct permit {
	int call;
	struct scmp_arg_cmp when[2]; /* all that have an `op` must hold */
	int landlock_abi;            /* for a call that takes a path: the first ABI to govern it */
};

struct permit_group {
	const struct permit *items;
	size_t count;
};

struct permitted {
	const char *name;
	struct permit_group groups[PERMITTED_MAX_GROUPS];
};

extern const struct permitted permitted[HELPER_COUNT];

/* Copies and removes what a job wrote, in a confined child that sees nothing else. */
#pragma once

#include "base/err.h"

enum { CONFINE_TREE_MAX_MS = 30 * 60 * 1000 };

/* As tree_copy(), for all that is in one open folder. */
MUST_USE err_t confine_copy(int from, int to, struct why *why);
/* As tree_remove(). */
MUST_USE err_t confine_remove(int dir, const char *name, struct why *why);

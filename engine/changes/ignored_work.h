/* Tells the ignored files that a job wrote as work, such as a local setting, from tools' output. */
#pragma once

#include "base/strings.h"

enum { IGNORED_WORK_MAX_FILES = 20, IGNORED_WORK_MAX_BYTES = 1 << 20 };

/* Whether a name on the path is one that tools give to what they can make again. No I/O. */
bool ignored_work_is_output(const char *path);
/* Adds those that have not come back, as sorted paths from the workspace. It needs no lock. */
MUST_USE err_t ignored_work_find(int run_fd, struct why *why, struct strings *out);

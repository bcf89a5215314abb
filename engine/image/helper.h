/* Runs one of the distribution's programs, such as mksquashfs or apt-get, to its end. */
#pragma once

#include "base/buf.h"

/*
 * It is looked for in the system's folders only, and starts in `folder` unless that is -1. *output
 * gets both of its streams. If it fails, `why` has its last words, or names the missing `package`.
 */
MUST_USE err_t helper_run(const char *const argv[], const char *package, int folder,
			  struct why *why, struct buf *output);

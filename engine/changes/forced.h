/* The ignored files that the job added to git all the same, as with `git add -f`. */
#pragma once

#include "changes/scan.h"

/* Adds those that lie in the scan's `ignored_roots`. It is for the collector: the index is hostile.
 */
MUST_USE err_t forced_find(int run_fd, const struct start *start, const struct scan *scan,
			   struct why *why, struct strings *out);

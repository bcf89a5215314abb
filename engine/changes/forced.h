/* The ignored files that the job added to git all the same, as with `git add -f`. */
#pragma once

#include "changes/scan.h"

/* As scan_tree(), but it does not ignore those. It is for the collector: the index is hostile. */
MUST_USE err_t forced_scan(int run_fd, struct start *start, struct why *why, struct scan *scan);

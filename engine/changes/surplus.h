/* Finds what a stopped box need not keep. It reads the job's tree, and changes nothing. */
#pragma once

#include "changes/start.h"

struct surplus_search {
	struct start *start;
	bool unchanged; /* a scan has found nothing */
	int run_fd;
	int checkout_fd; /* or -1 */
};

/* Adds paths from the run's folder, each ending in NUL. A folder has a last slash, and comes last.
 */
MUST_USE err_t surplus_find(const struct surplus_search *search, struct buf *out);
/* The starting file at such a path, or NULL. */
struct start_file *surplus_start_file(const struct start *start, const char *path);

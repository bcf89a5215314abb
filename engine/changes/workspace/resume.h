/* What resume_confined.c has its children do. */
#pragma once

#include "changes/workspace/preparation.h"

/* Build output, and what no patch can carry. */
struct carried_extras {
	struct strings files, others;
	struct strings inner; /* the files that the job wrote in ignored folders among `others` */
};

/* Merges the work of the box in `run_fd`, whose starting state is `start`, and lists its extras. */
MUST_USE err_t resume_merge(struct preparation *p, int run_fd, struct start *start,
			    struct carried_extras *out);
/* Takes `path` out of the tree and the starting state, with all beneath it if it is `whole`. */
MUST_USE err_t resume_displace(struct preparation *p, const char *path, bool whole);
MUST_USE err_t resume_copy(const struct preparation *p, int earlier_tree_fd, const char *path);

/* The commit that a checkout is at, and whether it holds anything else. */
#pragma once

#include "changes/repository.h"

enum { CHECKOUT_COMMIT_SIZE = 65 };

struct checkout {
	char commit[CHECKOUT_COMMIT_SIZE]; /* in hex; empty if there is none */
	bool dirty;                        /* also where it cannot be shown to be clean */
};

/*
 * For the folder `inside`, given from the top, of a repository that was read. Git is confined,
 * since it would start the filters that the repository's settings name.
 */
struct checkout checkout_read(const struct repository *repository, const char *inside,
			      bool with_untracked);

/* Names both in run.start, for a job that works in the checkout itself. */
extern const struct job_part checkout_part;

/* Gives a running box the commits that the user has made since. */
#pragma once

#include "base/strings.h"

struct heads_request {
	int run_fd;
	const char *run, *workspace;
	const struct strings *withheld; /* files that the job's index is not to miss */
};

/*
 * Adds a line for each repository whose HEAD had moved: to `moved` if the box followed, and else to
 * `left`. It runs a command in the box, so the caller must not keep the supervisor waiting.
 */
MUST_USE err_t heads_follow(const struct heads_request *request, struct why *why,
			    struct strings *moved, struct strings *left);

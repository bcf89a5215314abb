/* What the collector may reach: one run's folder, of which it can change only the job's files. */
#pragma once

#include "changes/git.h"

struct collector {
	struct confinement confinement; /* points into the rest */
	struct git_program git;
	struct grant grants[GIT_GRANT_COUNT + 5];
};

/* Only once the job has `stopped` can it change the tree, to open up what was left unreadable. */
MUST_USE err_t collector_init(struct collector *collector, int run_fd, bool stopped,
			      struct why *why);
/* Once: also the stopped box that this one resumes. */
void collector_add_earlier(struct collector *collector, int run_fd);
/* Starts postern-collect, and waits for its answer to COLLECT_ASK or COLLECT_COMMITS. */
MUST_USE err_t collector_ask(int run_fd, uint8_t question, struct cursor body, struct why *why);

/* What the stages of commits_gather() share, for one of the box's repositories. */
#pragma once

#include "changes/commits/sources.h"
#include "changes/commits/store.h"
#include "changes/commits/tips.h"
#include "changes/scan.h"

struct gathering {
	const struct start *start;
	const struct scan *scan;
	const struct sources *sources;
	const struct source *source;
	size_t number; /* of the source */
	int tree_fd;   /* the job's workspace */
	int git_fd;    /* the job's git folder; -1 if it has removed that */
	bool is_whole; /* the tree still has the files that the job did not change */
	struct store store;
	struct tips *tips;
	size_t first_tip; /* this repository's HEAD, which its other tips follow */
	struct why *why;
};

/* quarantine.c: adds the tips, and takes their objects into the store if they pass the checks. */
MUST_USE err_t quarantine_take(struct gathering *g);

/* rest.c: sets `whole` and `uncommitted` of HEAD or a worktree. */
MUST_USE err_t rest_commit(struct gathering *g, struct tip *tip);
/* The same for a stash. */
MUST_USE err_t rest_of_stash(struct gathering *g, struct tip *tip, const struct commit *stash);

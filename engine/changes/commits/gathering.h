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
	int quarantine_fd;  /* in the store; -1 without a `git_fd` */
	struct buf written; /* a line for each loose object that the job wrote */
	struct tips *tips;
	size_t first_tip; /* this repository's HEAD, which its other tips follow */
	struct why *why;
};

/* quarantine.c: adds the tips, and takes their objects into the store if they pass the checks. */
MUST_USE err_t quarantine_take(struct gathering *g);
MUST_USE err_t quarantine_remove(struct gathering *g);
/* The rest are for the time between those two, and need a `git_fd`. */
MUST_USE err_t quarantine_git(const struct gathering *g, struct cursor input, struct buf *output,
			      const char *const *words);
#define QUARANTINE_GIT(g, input, output, ...) \
	quarantine_git((g), (input), (output), (const char *const[]){ __VA_ARGS__, NULL })
/* Adds a line for each of the last commits that a worktree, or with "" the main one, was at. */
void quarantine_list_moves(const struct gathering *g, const char *worktree, struct buf *out);
/* Makes its index, if the job wrote to that, the quarantine's own. */
MUST_USE err_t quarantine_take_index(struct gathering *g, const char *worktree, bool *taken);
/* More for the store. *taken stays false, and the store as it was, if git refuses them. */
MUST_USE err_t quarantine_admit(const struct gathering *g, struct cursor range, bool *taken);
MUST_USE err_t quarantine_admit_blobs(const struct gathering *g, struct cursor ids);

/* gather.c: sets `log` and `commits`. */
MUST_USE err_t gather_log(struct gathering *g, struct graph *graph, struct tip *tip,
			  const struct id *commit);

/* drafts.c: adds tips after the others, which are complete and whose commits are in `graph`. */
MUST_USE err_t drafts_gather(struct gathering *g, const struct graph *graph);

/* rest.c: sets `whole` and `uncommitted` of HEAD or a worktree. */
MUST_USE err_t rest_commit(struct gathering *g, struct tip *tip);
/* The same for a stash. */
MUST_USE err_t rest_of_stash(struct gathering *g, struct tip *tip, const struct commit *stash);

/* Merges the job's files with a folder that has changed too. git merges; the folder is only read.
 */
#pragma once

#include "base/arena.h"
#include "changes/start.h"

struct version {
	uint32_t mode; /* as git has it; 0 where there is no such file */
	struct cursor bytes;
};

static inline bool version_equal(struct version a, struct version b)
{
	return a.mode == b.mode && cursor_equal(a.bytes, b.bytes);
}

static inline struct version version_at_start(const struct start *start, const char *path)
{
	const struct start_file *file = start_find(start, path);

	return (struct version){ file ? file->mode : 0, start_contents(start, file) };
}

enum merge_outcome {
	MERGE_CLEAN,
	MERGE_MARKED, /* the result has conflict markers */
	MERGE_APART,  /* a conflict that markers cannot show; there is no result */
};

struct merge_file {
	const char *path;
	struct version base, ours, theirs, result;
	enum merge_outcome outcome;
	const char *detail; /* of a conflict: "lines 3-5", or why there are no markers */
	bool renamed;       /* one of the two ends of a rename that an edit has followed */
};

/* Start with the first three members. It owns all that it reads, and borrows what it is given. */
struct merge {
	int run_fd, ours_fd; /* the caller holds the run's lock */
	struct why *why;
	struct merge_file *files; /* in the order added */
	size_t count, capacity;
	uint64_t read_bytes;
	bool has_our_renames;
	struct arena arena;
	struct mapping edited, renamed;
};

void merge_fini(struct merge *merge);
#define AUTO_MERGE __attribute__((cleanup(merge_fini)))

MUST_USE err_t merge_add(struct merge *merge, const char *path, struct version base,
			 struct version theirs);
/* The same where ours has been read already. */
MUST_USE err_t merge_add_read(struct merge *merge, const char *path, struct version base,
			      struct version ours, struct version theirs);
/*
 * If we lack a file that they changed or deleted, adds our files that `start` lacks: we may have
 * renamed it. `origin` is the folder that the start's ignore rules speak of.
 */
MUST_USE err_t merge_add_our_renames(struct merge *merge, const struct start *start,
				     const char *origin);
MUST_USE err_t merge_run(struct merge *merge);

/*
 * merge_git.c. Gives each of `files` git's result, whose bytes are in `store`. ERR_SHORT if git had
 * to make up a path, as it does for a file in the place of a folder.
 */
MUST_USE err_t merge_with_git(const struct merge *merge, struct merge_file *const *files,
			      size_t count, struct mapping *store);

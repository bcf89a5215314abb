/* What a box changed: collected once it has stopped, and saved in its run's folder. */
#pragma once

#include "record/append.h"

#define CHANGES_PATCH "changes.patch"

enum { CHANGES_DIGEST_SIZE = 65 };

struct changes {
	uint64_t files, added, removed; /* the last two count lines */
	uint64_t ignored;               /* files written where the starting ignore rules apply */
	uint64_t omitted;               /* paths that no patch can carry; `notes` names the first */
	uint64_t bytes;
	char sha256[CHANGES_DIGEST_SIZE];
	struct strings notes;
	struct strings
		ignored_paths; /* the first of the ignored files and trees that were written in */
};

void changes_fini(struct changes *changes);
#define AUTO_CHANGES __attribute__((cleanup(changes_fini)))

/* Whether the run has a private workspace. */
bool changes_is_box(int run_fd);

/*
 * Saves CHANGES_PATCH, or reads the summary of the one saved before. The job must have ended and
 * the caller must hold the run's lock. After a failure
 * or a kill the job's files are still there, and the call can be made again.
 */
MUST_USE err_t changes_collect(int run_fd, struct why *why, struct changes *out);
/* The same after a crash: it also records "file.patch", if the run has none and is not sealed. */
MUST_USE err_t changes_settle(const struct record_place *place, struct why *why,
			      struct changes *out);

/* Whether removing the run would lose work; true when in doubt. It needs no lock. */
bool changes_are_unapplied(int run_fd);
/* One of its reasons. It adds the first such files to `names`, which may be NULL. */
bool changes_hold_ignored_work(int run_fd, struct buf *names);
/* Adds a phrase for what only the box has, though it is no unapplied work. It is the job's text. */
void changes_name_leftovers(int run_fd, struct buf *out);

/* The fields of the event "file.patch". */
void changes_fields(const struct changes *changes, struct buf *fields);
/*
 * Adds the closing lines of a box: the summary and the next commands. They hold the job's text.
 * `run_name` is NULL for a box that is about to be removed.
 */
MUST_USE err_t changes_lines(int run_fd, const struct changes *changes, const char *run_name,
			     struct strings *out);
/* Tells the user only what is not in the patch. */
void changes_say_omitted(const struct changes *changes, const char *run_name);
void changes_say_ignored(const struct changes *changes, const char *run_name);

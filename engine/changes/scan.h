/* Compares the job's tree, which is hostile, with the starting state. */
#pragma once

#include "base/strings.h"
#include "changes/start.h"

enum { SCAN_MAX_ENTRIES = 5000000 };

struct scan {
	/* Asked for. */
	bool stopped;          /* the job has ended, so what it made unreadable may be opened up */
	bool first_only;       /* stop at the first path that is changed or omitted */
	bool lists_ignored;    /* fill `ignored_files` */
	struct strings forced; /* not ignored, whatever the rules say; SAVED_FORCED is added */
	/* Found, as sorted paths from the workspace. */
	struct strings changed;       /* added, modified or deleted */
	uint64_t changed_bytes;       /* their sizes, before and after */
	struct strings omitted;       /* no patch can carry these */
	struct strings notes;         /* the same, each with its reason */
	struct strings ignored_roots; /* ignored files and trees that the job wrote in */
	struct strings ignored_files; /* what it wrote in those trees, in no order */
	/* What `git worktree add` made, in no order. Their work is collected as commits. */
	struct strings worktree_folders, worktree_names;
	uint64_t ignored;    /* files written there */
	bool met_unreadable; /* which a scan of the stopped box would open up */
};

void scan_fini(struct scan *scan);
#define AUTO_SCAN __attribute__((cleanup(scan_fini)))

/* Once for each loaded `start`. */
MUST_USE err_t scan_tree(int run_fd, struct start *start, struct why *why, struct scan *scan);
/* What a changed path now is in the tree: its mode, or 0 if it was deleted, and its contents. */
MUST_USE err_t scan_read(int tree_fd, const char *path, uint32_t *mode, struct buf *contents);

/* Whether on the file system of `dir` every write changes a file's times. */
bool scan_times_tell(int dir);
/* Whether `name` in `dir`, which has `status`, is still `old`. */
MUST_USE err_t scan_compare(const struct start *start, const struct start_file *old,
			    bool times_tell, int dir, const char *name, const struct stat *status,
			    bool *same);

/* What the stages of branch_apply() share. */
#pragma once

#include "base/mapping.h"
#include "changes/changes.h"
#include "changes/commits/branch.h"
#include "changes/commits/sources.h"
#include "changes/commits/store.h"
#include "changes/commits/tips.h"
#include "changes/lfs_pointer.h"

struct blob {
	struct id id;
	bool is_new;            /* some commit adds it */
	struct cursor contents; /* empty for a large one that is only replaced */
	struct cursor behind;   /* what an LFS pointer stands for, if that is small */
	char sha256[65];
	const char *fault; /* why it may not cross */
	bool needs_lfs;    /* the user lacks the contents behind `pointer`, and the box has them */
	bool lacks_lfs;    /* neither has them */
	struct lfs_pointer pointer;
};

/* The commits that go into one repository. */
struct crossing {
	const struct source *source;
	struct repository user;
	struct store store;
	int git_fd;    /* the job's git folder, or -1 */
	struct id tip; /* empty if this repository gets nothing */
	struct id old; /* where the branch is now; empty if there is none */
	struct graph graph;
	struct buf steps; /* each commit's id, and its differences from each parent */
	struct buf sum;   /* likewise, from the user's commit beneath to the tip */
	struct map blobs;
	struct mapping contents;
	struct buf lfs_folder; /* the user's */
};

struct branching {
	const struct record_place *place;
	const struct apply_request *request;
	struct why *why;
	int run_fd, stores_fd;
	const char *workspace;
	const struct changes *changes;
	struct start start;
	struct sources sources;
	struct tips tips;
	struct crossing *crossings; /* one for each source */
	struct arena memory;
	struct record_append append;
};

/* choose.c: opens the crossings that the request leads to, and sets their tips. */
MUST_USE err_t choose_tips(struct branching *b);

/* contents.c: lists what each commit changes, and reads those files. */
MUST_USE err_t contents_read(struct branching *b, struct crossing *crossing);
/* Gives the user's repository the files that the commits' LFS pointers stand for. */
MUST_USE err_t contents_bring_lfs(struct branching *b, const struct crossing *crossing);

/* history.c: judges and records each path of each commit. ERR_REFUSED unless all may cross. */
MUST_USE err_t history_judge(struct branching *b);

/* What postern-collect found in the job's git folders, and which of it has come back since. */
#pragma once

#include "base/strings.h"
#include "changes/commits/answers.h"
#include "changes/start.h"

/* In the run's folder. It holds a store for each source, and appears whole or not at all. */
#define COMMITS_FOLDER START_FOLDER "/commits"
/* The same, as of the last `apply --branch` while the box ran. */
#define COMMITS_EARLY COMMITS_FOLDER "-early"
#define TIPS_FILE "tips"
/* A line for each commit that apply has put on a branch of the user's. */
#define TIPS_BROUGHT "brought"

enum { MAX_TIPS = 1000, MAX_LOGGED = 100 };

/* For the last, see drafts.c. */
enum tip_kind { TIP_HEAD, TIP_REF, TIP_STASH, TIP_WORKTREE, TIP_DRAFT, TIP_KINDS };

struct tip {
	enum tip_kind kind;
	size_t source;
	const char *name;   /* "HEAD", a whole ref, "stash@{0}", or a worktree's */
	const char *branch; /* the whole ref that HEAD or a worktree is on, or "" */
	const char *folder; /* a worktree's, from the workspace */
	const char *log;    /* "ID SUBJECT" on a line for each of its newest commits */
	struct id id;       /* as the job left it; empty on a branch with no commit yet */
	struct id whole;    /* one commit with all of its content, uncommitted work too */
	uint64_t commits;   /* that lead to `id`, and that the user lacks */
	bool uncommitted;   /* `whole` is a commit of Postern's making */
	bool incomplete;    /* some of its files are among those left out */
	bool beyond_patch;  /* it holds content that applying the patch would not bring */
};

/* `{ 0 }` is an empty list. */
struct tips {
	struct arena memory; /* for their texts */
	struct tip *items;
	size_t count;
	struct strings left_out; /* changed paths that no commit holds, as "PATH (why)" */
	struct buf brought;
};

void tips_fini(struct tips *tips);
#define AUTO_TIPS __attribute__((cleanup(tips_fini)))

/* It copies the texts, of which any may be NULL for an empty one. */
MUST_USE err_t tips_add(struct tips *tips, struct tip tip);
void tips_put(const struct tips *tips, struct buf *out);
MUST_USE err_t tips_get(struct cursor in, struct tips *out);
/* From a folder such as COMMITS_FOLDER. */
MUST_USE err_t tips_load(int dir, struct why *why, struct tips *out);

static inline bool tip_has_work(const struct tip *tip)
{
	return tip->commits > 0 || tip->uncommitted;
}

/* NULL if there is none. */
const struct tip *tips_head(const struct tips *tips, size_t source);
bool tips_were_brought(const struct tips *tips, const struct id *commit);
/* Whether a worktree can have this name in a git folder. */
bool tip_is_worktree_name(const char *name);
/* A ref without "refs/heads/" or "refs/tags/". */
const char *tip_short_name(const char *name);

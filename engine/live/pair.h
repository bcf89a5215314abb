/*
 * A running box and its checkout. Each path has a base, which is what both last had of it: its
 * latest entry in the ledger, or else its start. A side has changed a path if it differs from that,
 * so Postern's own writes, which move the base, cause no echo.
 */
#pragma once

#include "changes/apply/apply.h"
#include "changes/apply/early.h"
#include "changes/workspace/screen.h"
#include "live/attach.h"

enum side { SIDE_BOX, SIDE_CHECKOUT, SIDES };

struct pair {
	struct attachment *attachment;
	struct why *why;
	int run_fd;
	int roots[SIDES]; /* the box's is the upper layer, if it has an overlay */
	bool is_overlay;
	struct start start;
	struct ledger ledger;
	struct screen *screen;
	uint64_t begun_ns;
	/* The checkout's, as of the last walk. Paths are absolute. */
	struct ignore_rules rules;
	struct strings tracked;
};

/* pair.c. Start with `{ 0 }`. */
MUST_USE err_t pair_open(struct attachment *attachment, struct why *why, struct pair *pair);
void pair_fini(struct pair *pair);
#define AUTO_PAIR __attribute__((cleanup(pair_fini)))
/* After taking the lock, and after a write. Bases that were borrowed are then stale. */
MUST_USE err_t pair_catch_up(struct pair *pair);
struct version pair_base(const struct pair *pair, const char *path);
/* Whether that side's changes there count at all, as those in ignored folders do not. */
bool pair_follows(const struct pair *pair, enum side side, const char *path, bool is_folder);
bool pair_is_tracked(const struct pair *pair, const char *path);
/* Sorts them, and drops repeats. */
void paths_make_unique(struct strings *paths);

/* walk.c */
struct walked {
	struct strings files; /* that may differ from their base */
	struct strings folders;
};

void walked_fini(struct walked *walked);
#define AUTO_WALKED __attribute__((cleanup(walked_fini)))
/* All in the sorted `tops`, of which "" is the workspace. They need not be there. */
MUST_USE err_t walk_side(struct pair *pair, enum side side, const struct strings *tops,
			 struct walked *out);

/* One path on its way through a round. */
struct item {
	const char *path;
	struct version job;
	struct version shown; /* what the job finds there, which may come from the lower layer */
	const char *unfit;    /* why `job` is unknown, or NULL */
	const char *held;     /* why the two sides stay apart, or NULL */
	bool is_sensitive, is_in_conflict;
	bool is_withheld; /* a credential of the user's */
	bool is_sent, is_marked;
	bool has_moved; /* at the last moment, so it needs another round */
};

/* `{ 0 }` is an empty one. */
struct batch {
	struct item *items; /* sorted */
	size_t count;
	struct buf answers[2];
	struct arena arena;
};

void batch_fini(struct batch *batch);
#define AUTO_BATCH __attribute__((cleanup(batch_fini)))

/* peek.c: a confined child reads the first of the sorted `paths`, as many as a batch holds. */
MUST_USE err_t peek_batch(struct pair *pair, char *const *paths, size_t count, struct batch *out);

/* place.c */
enum placing { PLACING_DONE, PLACING_MOVED, PLACING_BLOCKED };

struct placement {
	const char *path;
	struct version old, new;
	mode_t permissions;
	size_t kept_folders; /* how many of those on its way stay, though they become empty */
	bool is_old_name;    /* of a rename, so it goes only once all contents are in */
	enum placing result;
};

/* A confined child writes them through the job's own mount, where `old` is still there. */
MUST_USE err_t place_all(struct pair *pair, struct placement *placements, size_t count);

/* send.c: merges the checkout's changes into the box. `marks` writes conflicts there too. */
MUST_USE err_t send_batch(struct pair *pair, struct batch *batch, bool marks);

/* rebase.c: the box now has `file->ours`, the checkout's version, of each of these. */
MUST_USE err_t rebase_files(struct pair *pair, struct merge_file *const *files, size_t count);

/* Queues the event "file.hold". */
void pair_record_hold(struct pair *pair, const struct item *item);

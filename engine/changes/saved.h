/* The files that collecting and applying keep in a run's folder, beside the patch. */
#pragma once

#include "changes/changes.h"

/* In the state folder: a folder for each apply or undo, with the files that it replaced. */
#define SAVED_KEPT "kept"

/* Written after the patch, so its presence means that the patch is whole. */
#define SAVED_SUMMARY "changes.summary"
/* The patch's paths that have not come back, each ending in NUL. Absent while none has. */
#define SAVED_APPLIED "changes.applied"
/* Likewise the paths that an apply or undo set out to write, for as long as it is unfinished. */
#define SAVED_APPLYING "changes.applying"
/* Present if another box has gone on from the files that such an unfinished apply wrote. */
#define SAVED_RESUMED "changes.resumed"
/* Conflicts that were written, and not yet told. */
#define SAVED_MARKED "changes.marked"
/* Present if a round was made while the box ran; see apply/early.h. */
#define SAVED_EARLY "changes.early"
/* The first is present if the box is or was live, and the second once an undo has ended that. */
#define SAVED_LIVE "changes.live"
#define SAVED_LIVE_ENDED "changes.live-ended"
/* See apply/ledger.h. */
#define SAVED_LEDGER "changes.ledger"
#define SAVED_LEDGER_CONTENTS "changes.contents"
/* Likewise the ignored paths that the job added to git, which makes them part of the patch. */
#define SAVED_FORCED "changes.forced"
/* "DIGEST MODE PATH" of the user's ignored files, as the box started with them. */
#define SAVED_IGNORED_BASES "changes.ignored-bases"
/* Left by a release without rounds, whose VM ended midway, in this box or one that it resumes. */
#define SAVED_INCOMPLETE "incomplete"
#define SAVED_INCOMPLETE_TEXT \
	"the VM ended before all its changes were out, so the patch may hold false deletions"

enum { SAVED_MAX_SUMMARY_BYTES = 1 << 20, COLLECT_MAX_MS = 30 * 60 * 1000 };

void saved_put_summary(const struct changes *changes, struct buf *text);
MUST_USE err_t saved_get_summary(struct cursor text, struct changes *out);
MUST_USE err_t saved_write_summary(int run_fd, const struct changes *changes);
MUST_USE err_t saved_read_summary(int run_fd, struct changes *out);
/* Adds the paths in SAVED_APPLIED or SAVED_APPLYING, and sorts the list. */
MUST_USE err_t saved_read_paths(int run_fd, const char *name, struct strings *out);

/*
 * postern-collect gets the run's folder with a question, and answers with an err_t byte and text.
 * COLLECT_COMMITS has a byte that says whether the box has stopped, and a folder's name.
 */
enum { COLLECT_ASK = 1, COLLECT_ANSWER, COLLECT_COMMITS, COLLECT_MAX_MESSAGE_BYTES = 4096 };

/*
 * The job's commits, branches, stashes and worktrees. postern-collect takes them out of the job's
 * git folders, which are hostile, into stores of our own. All else reads those stores only.
 */
#pragma once

#include "base/strings.h"
#include "changes/start.h"

/* Whether the job's git folders show any sign of work. It reads no file of the job's. */
bool commits_may_exist(int run_fd);

/*
 * Collects a stopped box's commits, unless that has been done. It needs no lock. `workspace` may be
 * NULL for the one that the box started from. After a failure the call can be made again.
 */
MUST_USE err_t commits_collect(int run_fd, const char *workspace, struct why *why);

/* Collects those of a running box into COMMITS_EARLY. One process at a time may. */
MUST_USE err_t commits_collect_early(int run_fd, struct why *why);

/* Whether a stopped box has a commit, stash or worktree whose content has not come back. */
bool commits_are_unreturned(int run_fd);
/* Whether `apply --branch` has brought back all that the patch holds. */
bool commits_hold_patch(int run_fd);

/* Adds the names of the refs whose commits would go with a stopped box. They are the job's text. */
void commits_name_unbrought(int run_fd, struct buf *out);

/*
 * Each adds lines that hold the job's text. The first is for the closing summary, and its
 * `run_name` is NULL for a box that is about to be removed.
 */
MUST_USE err_t commits_summarise(int run_fd, const char *run_name, struct strings *out);
MUST_USE err_t commits_list(int run_fd, bool stopped, struct why *why, struct strings *out);

/* For postern-collect. `folder` lies in SCRATCH_FOLDER, and has the stores made ready. */
MUST_USE err_t commits_list_reads(int run_fd, const char *folder, struct strings *out);
MUST_USE err_t commits_gather(int run_fd, const char *folder, bool stopped, struct why *why);

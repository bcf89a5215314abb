/*
 * Once its patch is saved, a box keeps only what changed. A file that did not change leaves both
 * the tree and the starting state, so a scan finds what it found before. The caller holds the run's
 * lock.
 */
#pragma once

#include "base/err.h"

/* `unchanged` says that a scan has found nothing. A failure or a kill loses nothing. */
MUST_USE err_t shrink_box(int run_fd, bool unchanged, struct why *why);
/* Finishes a shrink that was cut short, if there is one. Until then the tree cannot be scanned. */
MUST_USE err_t shrink_finish(int run_fd);

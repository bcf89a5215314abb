/* Changes to the starting state of a running box. One process at a time may make them. */
#pragma once

#include "changes/merge.h"

/* `batch` starts as START_EMPTY. A version with no mode takes the path out of the start. */
MUST_USE err_t amend_begin(int run_fd, struct start *batch);
MUST_USE err_t amend_add(struct start *batch, const char *path, struct version version,
			 bool tracked);
/* `start` must have caught up. */
MUST_USE err_t amend_save(int run_fd, const struct start *start, const struct start *batch);
/* Takes in the whole batches of `text`, and counts them in `amended_bytes`. No I/O. */
MUST_USE err_t amend_read(struct cursor text, struct start *start);
/* Takes in what was saved since `start` last did. Contents borrowed from it are then stale. */
MUST_USE err_t amend_catch_up(int run_fd, struct start *start);

/* The files that collecting and applying keep in a run's folder, beside the patch. */
#pragma once

#include "doors/changes/changes.h"

/* Written after the patch, so its presence means that the patch is whole. */
#define SAVED_SUMMARY "changes.summary"
/* The paths that apply has skipped, each ending in NUL. Absent until an apply has finished. */
#define SAVED_APPLIED "changes.applied"
/* Present from an apply's first write to the checkout until its last. */
#define SAVED_APPLYING "changes.applying"

void saved_put_summary(const struct changes *changes, struct buf *out);
MUST_USE err_t saved_get_summary(struct cursor text, struct changes *out);
MUST_USE err_t saved_read_summary(int run_fd, struct changes *out);
/* Gives a sorted list. ERR_SYS with ENOENT if nothing was applied. */
MUST_USE err_t saved_read_skipped(int run_fd, struct strings *out);

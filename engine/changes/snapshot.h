/* A box's changes at one moment, as a patch against its start. diff shows one, apply takes one. */
#pragma once

#include "base/mapping.h"
#include "changes/changes.h"
#include "changes/patch.h"

struct snapshot {
	struct changes changes;
	struct mapping text;
	struct patch patch; /* after snapshot_read() */
};

void snapshot_fini(struct snapshot *snapshot);
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_fini)))

/* The saved patch, whose summary is in `changes` by now. ERR_REFUSED if the two do not agree. */
MUST_USE err_t snapshot_open_saved(int run_fd, struct why *why, struct snapshot *snapshot);
/* Of a box that is running. It needs no lock, and saves nothing. */
MUST_USE err_t snapshot_take(int run_fd, struct why *why, struct snapshot *snapshot);
MUST_USE err_t snapshot_read(struct snapshot *snapshot, struct why *why);

/* The record of a stopped run, opened again to be added to. */
#pragma once

#include "record/audit.h"
#include "signer/journal.h"
#include "signer/store.h"

struct stopped {
	const struct store *store;
	int folder; /* borrowed */
	int checkpoints;
	struct journal journal;
	struct run_facts facts; /* as it was found */
};

#define STOPPED_CLOSED                              \
	{                                           \
		.checkpoints = -1, .journal.fd = -1 \
	}

/*
 * Set `store` and `folder` first. Waits for the last writer, checks all that was signed, and marks
 * an unfinished record with record.gap. A record that was changed is ERR_SYNTAX.
 */
MUST_USE err_t stopped_open(struct stopped *record, const char *run, const char *gap_reason,
			    struct why *why);
/* Writes, signs and syncs the journal's pending lines: all of them, or none. */
MUST_USE err_t stopped_commit(struct stopped *record, struct why *why);
void stopped_fini(struct stopped *record);

/* The run's whole checkpoints, thinned evenly to what a bundle may hold. The last always stays. */
MUST_USE err_t stopped_read_checkpoints(int folder, struct why *why, struct buf *out);

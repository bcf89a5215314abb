/*
 * Signs a running job's checkpoints. Syncing takes milliseconds, so each checkpoint gets a thread,
 * one at a time, and no connection waits for it.
 */
#pragma once

#include "signer/journal.h"
#include "signer/store.h"

#include <pthread.h>

struct checkpointer {
	struct store *store; /* NULL if the run is not signed */
	int folder, events, checkpoints, log;
	uint64_t signed_size, due_ms;

	/* These belong to the thread while it is busy. */
	bool busy;
	pthread_t thread;
	struct digest first_leaf;
	struct tree_head head;
	err_t result;
	struct why why;
};

#define CHECKPOINTER_IDLE                                                \
	{                                                                \
		.folder = -1, .events = -1, .checkpoints = -1, .log = -1 \
	}

void checkpointer_start(struct checkpointer *checkpointer, struct store *store);
/* Takes `folder`, the run's, which holds the events by now. */
MUST_USE err_t checkpointer_open(struct checkpointer *checkpointer, int folder);
/* When checkpointer_tick() next has work, for poll(); -1 for never. */
int checkpointer_wait_ms(const struct checkpointer *checkpointer, const struct journal *journal);
/* Starts a checkpoint if one is due. An error is of an earlier task, and is told in `why`. */
MUST_USE err_t checkpointer_tick(struct checkpointer *checkpointer, const struct journal *journal);
/* Waits for the task in hand. */
MUST_USE err_t checkpointer_rest(struct checkpointer *checkpointer);
/* Writes the last checkpoint and the run's line in the lasting log, without syncing. */
MUST_USE err_t checkpointer_finish(struct checkpointer *checkpointer,
				   const struct journal *journal);
/* Syncs all, and closes. */
void checkpointer_fini(struct checkpointer *checkpointer);

/* A signed checkpoint of a run. */
MUST_USE err_t checkpointer_sign(const struct key *key, const struct digest *first_leaf,
				 const struct tree_head *head, struct buf *out);

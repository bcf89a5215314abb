/*
 * The lasting log of a signer's runs: a line for each run that ends, and another when it is sealed.
 * Every process appends under one lock, and a checkpoint is signed only over lines that are synced.
 */
#pragma once

#include "signer/store.h"

/* The leaf hashes, as they stood when a checkpoint was signed. `{ 0 }` is empty. */
struct run_log {
	struct buf leaves;
};

void run_log_fini(struct run_log *run_log);

/* -1 with errno on failure. */
int run_log_open_file(const struct store *store);
/* `entry` has no line end. It is not synced. */
MUST_USE err_t run_log_append(int fd, struct cursor entry);

/* Enters `entry` unless it is there, signs a checkpoint, and adds a tlog-proof file for it. */
MUST_USE err_t run_log_prove(const struct store *store, struct cursor entry, struct why *why,
			     struct run_log *run_log, struct buf *out);
/* From an earlier size to that checkpoint. ERR_LIMIT for a size beyond it. */
MUST_USE err_t run_log_prove_growth(const struct run_log *run_log, uint64_t old_size,
				    struct buf *out);

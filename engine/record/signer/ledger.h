/*
 * The lasting log of a signer's runs: a line for each run that ends, and another when it is sealed.
 * Every process appends under one lock, and a checkpoint is signed only over lines that are synced.
 */
#pragma once

#include "record/signer/store.h"

/* The leaf hashes, as they stood when a checkpoint was signed. `{ 0 }` is empty. */
struct ledger {
	struct buf leaves;
};

void ledger_fini(struct ledger *ledger);

/* -1 with errno on failure. */
int ledger_open_file(const struct store *store);
/* `entry` has no line end. It is not synced. */
MUST_USE err_t ledger_append(int fd, struct cursor entry);

/* Enters `entry` unless it is there, signs a checkpoint, and adds a tlog-proof file for it. */
MUST_USE err_t ledger_prove(const struct store *store, struct cursor entry, struct why *why,
			    struct ledger *ledger, struct buf *out);
/* From an earlier size to that checkpoint. ERR_LIMIT for a size beyond it. */
MUST_USE err_t ledger_prove_growth(const struct ledger *ledger, uint64_t old_size, struct buf *out);

/*
 * Rounds that were made while the box ran. The job's files have moved on since, so a file has come
 * back only while it equals its base: what both sides last had of it.
 */
#pragma once

#include "base/strings.h"
#include "changes/apply/ledger.h"

/* The ledger stays empty unless there were such rounds. */
MUST_USE err_t early_load(int run_fd, struct why *why, struct ledger *ledger);
struct version early_base(const struct ledger *ledger, const struct start *start, const char *path);

/* Sorted lists of the ledger's paths, by what the box has there now. */
struct standing {
	struct strings at_base, at_start;
	bool is_known;
};

void standing_fini(struct standing *standing);
#define AUTO_STANDING __attribute__((cleanup(standing_fini)))

MUST_USE err_t early_compare(int run_fd, const struct start *start, const struct ledger *ledger,
			     struct why *why, struct standing *out);
/* For a stopped box that had such rounds: writes SAVED_APPLIED, which they leave alone. */
MUST_USE err_t early_list_unapplied(int run_fd, struct why *why);

/*
 * A signer's own folder, STATE/signer. It holds `key`, the lasting log `runs.log`, that log's
 * newest `checkpoint` and, for a service, the records in records/UID/ID.
 */
#pragma once

#include "policy/policy.h"
#include "record/key.h"

#include <limits.h>
#include <sys/types.h>

struct store {
	int folder; /* -1 until it is opened */
	char path[PATH_MAX];
	struct key key;

	/* A service sets these. */
	bool is_service;
	const struct policy *admin; /* or NULL */
	char admin_sha256[DIGEST_HEX_SIZE];
};

/* Makes the folder and the key on first use. Does nothing if it is open already. */
MUST_USE err_t store_open(struct store *store, const char *state_folder, struct why *why);
/* Confines the signer to its open folder and, unless it is -1, to `run_folder`. */
MUST_USE err_t store_confine(const struct store *store, int run_folder, struct why *why);
void store_fini(struct store *store);

/* The folder of a record that a service keeps. -1 with errno on failure. */
int store_open_record(const struct store *store, uid_t uid, const char *id, bool create);

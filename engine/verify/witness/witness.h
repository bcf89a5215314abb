/* A witness, by the C2SP tlog-witness protocol: it cosigns a log only while that log only grows. */
#pragma once

#include "record/key.h"

enum { WITNESS_MAX_LOGS = 256, WITNESS_MAX_BODY_BYTES = 16384 };

enum witness_status {
	WITNESS_COSIGNED = 200,
	WITNESS_MALFORMED = 400,
	WITNESS_BAD_SIGNATURE = 403,
	WITNESS_UNKNOWN_LOG = 404,
	WITNESS_OTHER_SIZE = 409,
	WITNESS_INCONSISTENT = 422,
	WITNESS_FAILED = 500,
};

struct witness {
	int folder; /* its key, and for each log the last checkpoint that it cosigned */
	struct key key;
	size_t log_count;
	struct public_key logs[WITNESS_MAX_LOGS]; /* a log's origin is its key's name */
};

/* Opens STATE/witness, and makes the key on first use. `name` may be NULL. */
MUST_USE err_t witness_open(const char *state_folder, const char *name, struct why *why,
			    struct witness *witness);
void witness_fini(struct witness *witness);

/* Judges the body of one add-checkpoint request, and adds the body of the reply. */
enum witness_status witness_add_checkpoint(const struct witness *witness, struct cursor body,
					   struct buf *reply);

/* Answers HTTP on `listener` until it is killed. */
MUST_USE err_t witness_serve(const struct witness *witness, int listener, struct why *why);

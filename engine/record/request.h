/* What a command asks of a signer when no job is running, and the answer. */
#pragma once

#include "record/protocol.h"

enum { RECORD_ID_SIZE = 33 };

enum purpose {
	PURPOSE_KEY,    /* the verifier key, and nothing about any run */
	PURPOSE_READ,   /* the record as it stands, which may still be growing */
	PURPOSE_APPEND, /* then SIGNER_EVENT; a SIGNER_PING writes, signs and syncs those so far */
	PURPOSE_SEAL,   /* then SIGNER_PROOF */
	PURPOSE_REHEARSE, /* the same, but the record stays open */
};

/*
 * Beside it, but for PURPOSE_KEY: the run's folder or, to a service, the run's copy of its events.
 * For APPEND and SEAL the signer first mends a record that a crash left unfinished.
 */
struct signer_request {
	enum purpose purpose;
	const char *state_folder; /* a service has its own */
	const char *run, *record_id;
	const char *gap_reason; /* why the record is unfinished, if the caller knows */
};

/* Beside it, for READ and SEAL: the events, to be read up to `events_bytes`. */
struct signer_grant {
	const char *key;
	uint64_t events_bytes;
	struct cursor checkpoints, policy;
	struct cursor proof; /* for SEAL: the run's place in the lasting log */
};

void signer_request_put(struct channel *ch, const struct signer_request *request);
void signer_grant_put(struct channel *ch, const struct signer_grant *grant);
void signer_failure_put(struct channel *ch, err_t err, const struct why *why);

MUST_USE err_t signer_request_get(struct cursor body, struct signer_request *out);
MUST_USE err_t signer_grant_get(struct cursor body, struct signer_grant *out);
/* Gives the error that was sent. */
MUST_USE err_t signer_failure_get(struct cursor body, struct why *why);

bool record_id_is_valid(const char *id);

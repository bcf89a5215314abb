/* One connection attempt, and the lines of the record that tell of it. */
#pragma once

#include "signer/run.h"

enum { ATTEMPT_SHORT_TEXT_BYTES = 264 };

enum attempt_state { WAITING, RESOLVING, DIALLING, CONNECTED, OPEN };

struct attempt {
	struct attempt *next;
	uint64_t conn;
	enum attempt_state state;
	enum door door;
	bool direct, approved, looked_public;
	bool to_job;                    /* it leads back into the job's own network */
	struct destination destination; /* with the full name, once a search has completed it */
	struct search search;
	char reached[HOST_TEXT_SIZE]; /* once the path has connected it */
	bool given_up;                /* by the doors, while the path still had an order for it */
	char given_up_for[ATTEMPT_SHORT_TEXT_BYTES + 1];
};

/* Each adds one line, and counts it in the summary. */
void attempt_record_start(struct run *run, uint64_t conn, enum door door, const char *host,
			  uint16_t port);
void attempt_record_search(struct run *run, const struct attempt *attempt);
void attempt_record_query(struct run *run, const struct attempt *attempt);
void attempt_record_addresses(struct run *run, const struct attempt *attempt,
			      const struct addresses *addresses);
void attempt_record_allow(struct run *run, const struct attempt *attempt,
			  const struct decision *decision);
/* `attempt` is NULL for one that the doors refused before it had a destination. */
void attempt_record_denial(struct run *run, const struct attempt *attempt,
			   const struct signer_refusal *refusal);
void attempt_record_error(struct run *run, const struct attempt *attempt, const char *error);
void attempt_record_open(struct run *run, const struct attempt *attempt);
/* `outcome` is NULL if the doors never reported one. */
void attempt_record_close(struct run *run, const struct attempt *attempt,
			  const struct signer_outcome *outcome);

/* Destinations that wait for a person's answer, under the default "ask". */
#pragma once

#include "base/buf.h"
#include "policy/host.h"

enum {
	APPROVAL_WAIT_MS = 120000,
	APPROVALS_MAX_WAITING = 16,
	APPROVALS_MAX_A_MINUTE = 30,
	APPROVALS_MAX_KEPT = 4096,
	APPROVAL_RESERVED_BYTES = 640, /* of the record, for the event that ends one */
};

struct approval {
	uint64_t number, deadline_ms;
	struct destination destination;
};

/* `{ 0 }` has none. */
struct approvals {
	struct approval waiting[APPROVALS_MAX_WAITING]; /* oldest first */
	size_t waiting_count;
	uint64_t opened_count, opened_ms[APPROVALS_MAX_A_MINUTE];
	struct buf kept; /* the answers that hold for the whole run */
};

struct run;

enum approval_state { APPROVAL_APPROVED, APPROVAL_WAITING, APPROVAL_REFUSED };

/* Opens an approval unless the destination has one, or an answer. A refusal sets *reason. */
enum approval_state approvals_request(struct run *run, const struct destination *destination,
				      const char **reason);
/* The API's JSON. */
void approvals_list(const struct run *run, struct buf *out);
/* ERR_CLOSED if none waits under that id. */
MUST_USE err_t approvals_answer(struct run *run, const char *id, bool approved, bool for_run,
				struct why *why);
/* After the policy was widened: ends those that a rule now decides. */
void approvals_reconsider(struct run *run);
/* Ends those that are overdue at `now_ms`, or all if the run is ending. */
void approvals_expire(struct run *run, uint64_t now_ms);
/* Until the next is due, for poll(); -1 for never. */
int approvals_wait_ms(const struct approvals *approvals);

/*
 * The signer's orders to the path process, and its reports. Each order but a cancellation gets
 * exactly one report. Strings read from a message point into it.
 */
#pragma once

#include "record/protocol.h"

enum { ORDER_MAX_BYTES = 8192, ORDER_MAX_KEEP_SECONDS = 60 };

enum order_kind {
	ORDER_RESOLVE,  /* reported by SIGNER_RESOLVED */
	ORDER_DIAL,     /* reported by SIGNER_DIALLED, before the doors get the socket */
	ORDER_DIAL_JOB, /* the same within the job's own network, for its own servers */
	ORDER_CANCEL,   /* give up, and report now; it may cross with the report */
	ORDER_QUERY,    /* for the records whose type is in place of a port; by SIGNER_FINDING */
};

/* `addresses` comes last: gcc 12 would zero the first of them in place of any padding after it. */
struct order {
	uint64_t conn;
	enum order_kind kind;
	bool direct;
	struct destination destination;
	struct addresses addresses; /* those judged; none where the exit resolves */
};

struct order_resolved {
	uint64_t conn;
	uint8_t keep_seconds; /* with no addresses, it is not 0 if the name does not exist */
	const char *error;
	struct addresses addresses; /* none: the attempt ends as failed, with `error` */
};

struct order_dialled {
	uint64_t conn;
	const char *error;   /* empty if it is connected */
	struct host reached; /* if it is: an address, or the name that the exit was given */
};

void order_put(struct channel *ch, const struct order *order);
void order_resolved_put(struct channel *ch, const struct order_resolved *resolved);
void order_dialled_put(struct channel *ch, const struct order_dialled *dialled);

MUST_USE err_t order_get(struct cursor body, struct order *out);
MUST_USE err_t order_resolved_get(struct cursor body, struct order_resolved *out);
MUST_USE err_t order_dialled_get(struct cursor body, struct order_dialled *out);

/* The types of event, which events.def lists. */
#pragma once

#include "base/cursor.h"

enum sender {
	FROM_SUPERVISOR = 1,
	FROM_DOORS = 2,
	FROM_LATER = 4, /* a command that adds to a stopped run */
	FROM_SIGNER = 8,
	FROM_PATH = 16, /* it reports on orders, and may send no event */
};

/* The first three are for events that are sent. The signer treats its own case by case. */
enum event_trait {
	EVENT_PROBLEM = 1,   /* shown at SHOW_PROBLEMS */
	EVENT_DENIAL = 2,    /* turns exit 0 into 120 */
	EVENT_CLOSING = 4,   /* may use the room that is kept when the record is full */
	EVENT_FLAGGED = 8,   /* the report lists it among the problems */
	EVENT_UNLISTED = 16, /* the report leaves it out, since the next event says as much */
};

struct event_kind {
	const char *type;
	unsigned senders, traits;
	const char *fields, *phrase;
};

/* NULL for a type that this release does not know. */
const struct event_kind *event_kind_of(struct cursor type);

/* The events that the signer takes from others: who may send which, and with what fields. */
#pragma once

#include "record/fields.h"
#include "record/protocol.h"

enum sender {
	FROM_SUPERVISOR = 1,
	FROM_DOORS = 2,
	FROM_LATER = 4, /* a command that adds to a stopped run */
};

enum event_trait {
	EVENT_PROBLEM = 1, /* shown at SHOW_PROBLEMS */
	EVENT_DENIAL = 2,  /* turns exit 0 into 120 */
	EVENT_CLOSING = 4, /* may use the room that is kept when the record is full */
};

struct event_kind {
	const char *type; /* or a family, such as "file." */
	unsigned senders, traits;
	const char *required; /* field names, each followed by a space */
	const char *reserved; /* the same, for fields that the signer adds */
};

struct checked_event {
	uint64_t ticket;
	const char *type;
	const struct event_kind *kind;
	struct field_set fields;
};

/* Reads the body of a SIGNER_EVENT. `out` borrows from it. */
MUST_USE err_t event_check(struct cursor body, enum sender sender, struct why *why,
			   struct checked_event *out);
/* 0 if it has no such number. */
uint64_t event_number(const struct checked_event *event, const char *key);

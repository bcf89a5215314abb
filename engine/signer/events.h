/* Holds an event that another process sent to its row in record/events.def. */
#pragma once

#include "record/events.h"
#include "record/fields.h"
#include "record/protocol.h"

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

/* Reads values again while the job runs, and hands them to the doors. A failure keeps the old one.
 */
#pragma once

#include "job/part.h"
#include "secrets/source.h"

struct renewal {
	struct job_context *context;
	struct source *source;
	uint8_t index; /* of the secret */
	const char *cause;
	struct reading reading;
	struct event *watch; /* while it is read */
	uint32_t ticket;     /* while the doors have not answered */
	unsigned failures;   /* in a row */
	bool rejected;       /* a bound host has answered 401 */
	/* By the calendar, which goes on while the machine sleeps. */
	uint64_t due, pause_seconds, quiet_until;
	const char *due_cause;
};

void renewal_init(struct renewal *renewal, struct job_context *context, struct source *source,
		  uint8_t index);
/* Starts a reading if one is due. */
void renewal_tick(struct renewal *renewal);
/* As a part's `deliver`. */
bool renewal_deliver(struct renewal *renewal, uint64_t ticket, struct cursor answer);
void renewal_stop(struct renewal *renewal);

/*
 * Adds events to the record of a stopped run, through its signer. Hold the lock on the run's folder
 * meanwhile. A record that a crash left unfinished is first mended, and marked with record.gap.
 */
#pragma once

#include "record/fields.h"
#include "record/link.h"

struct record_place {
	const char *state_folder;
	const char *run; /* its name */
	int folder_fd;   /* borrowed */
};

struct record_append {
	struct signer_link link;
};

/* ERR_REFUSED, and only then, if the run is sealed. After a failure there is nothing to close. */
MUST_USE err_t record_append_open(const struct record_place *place, struct why *why,
				  struct record_append *out);
/* For a running job, whose supervisor is at the borrowed `fd` and passes the events on. */
MUST_USE err_t record_append_through(int fd, struct why *why, struct record_append *out);
/* Queues an event; `fields` is from record/fields.h. */
void record_append_event(struct record_append *append, const char *type, const struct buf *fields);
/* Returns once all that was queued is written, signed and synced. If it fails, none of it is. */
MUST_USE err_t record_append_commit(struct record_append *append, struct why *why);
/* What was not committed is dropped. */
void record_append_close(struct record_append *append);

/* For a supervisor whose signer died or stalled, once that one has been killed. */
MUST_USE err_t record_append_gap(const struct record_place *place, const char *reason,
				 struct why *why);

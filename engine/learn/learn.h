/* From the events of a trace to a draft policy. Pure: the caller parses and writes. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "policy/address.h"

enum {
	LEARN_MAX_OPEN = 1 << 17,        /* attempts that have not ended yet */
	LEARN_MAX_UNREACHED = 1000,      /* hosts and ports that are only listed */
	LEARN_MAX_DRAFT_BYTES = 15 << 20 /* under the largest policy file, so that a draft loads */
};

enum learn_event_type {
	LEARN_RUN_START,
	LEARN_ATTEMPT,
	LEARN_SEARCH,  /* the attempt goes on under a full name */
	LEARN_OWN,     /* it leads back to the job, and needs no rule */
	LEARN_ADDRESS, /* one address of a dns.result */
	LEARN_OPEN,
	LEARN_CLOSE,
	LEARN_DENY,
	LEARN_ERROR,
};

struct learn_kind {
	const char *name; /* in the record */
	enum learn_event_type type;
	const char *detail; /* the field that holds it */
};

/* NULL for an event that teaches nothing. */
const struct learn_kind *learn_kind_of(struct cursor name);

/* All its text is hostile, and is empty where the event has none. */
struct learn_event {
	enum learn_event_type type;
	uint64_t conn;
	struct cursor host;
	uint16_t port;
	struct cursor address; /* ADDRESS, OPEN */
	struct cursor path;    /* OPEN */
	struct cursor detail;  /* the reason, the error, or for CLOSE the name check's result */
	uint64_t bytes_up, bytes_down;
};

struct learn_options {
	bool ports; /* every rule names its port */
	/* NULL, or fold subdomains, but never where this says that anyone can register a name. */
	bool (*is_public_suffix)(const void *context, const char *name);
	const void *context;
};

/* Borrows this machine's addresses. NULL if memory ran out. */
struct learner *learner_new(const struct address *own, size_t own_count);
/* Takes NULL. */
void learner_free(struct learner *learner);

/* Memory grows with the distinct destinations, up to the limits above, and not with the events. */
MUST_USE err_t learner_add(struct learner *learner, const struct learn_event *event);

/*
 * Adds its own sentences to `warnings`, and writes them all near the top of the draft.
 * Call it once, after the last event.
 */
MUST_USE err_t learner_write(struct learner *learner, const struct learn_options *options,
			     struct strings *warnings, struct buf *out);

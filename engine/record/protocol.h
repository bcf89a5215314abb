/*
 * What the supervisor and the doors say to the signer, and its answers; record/orders.h has the
 * path's part. A *_put call queues one message; a *_get call reads one body whole. Strings read
 * from a message point into it.
 */
#pragma once

#include "base/channel.h"
#include "policy/decide.h"

enum { SIGNER_MAX_MESSAGE_BYTES = 64 << 20, SIGNER_MAX_DOOR_MESSAGE_BYTES = 8192 };

enum signer_message {
	/* From the supervisor. */
	SIGNER_OPEN = 1, /* struct signer_open, first */
	SIGNER_END,      /* struct signer_end; answered once the doors' channel has closed */
	/* From either. Each may send only the event types in its table. */
	SIGNER_EVENT, /* struct signer_event */
	/* From the doors, but for the second. */
	SIGNER_ASK,      /* struct signer_ask */
	SIGNER_RESOLVED, /* from the path: struct order_resolved */
	SIGNER_OUTCOME,  /* struct signer_outcome */
	SIGNER_REFUSAL,  /* struct signer_refusal */
	/* To the doors. */
	SIGNER_ANSWER, /* struct signer_answer, sent only once its events are written */
	/* To whoever sent an event with a ticket. */
	SIGNER_WRITTEN, /* the ticket, 64 bits */
	/* To the supervisor. */
	SIGNER_SHOW,  /* one line of the record, without its line end */
	SIGNER_STOP,  /* an exit code byte and a string: nothing more may cross; stop the job */
	SIGNER_ENDED, /* struct signer_summary */
	/* From the supervisor: a ticket, which SIGNER_WRITTEN returns. It finds a stalled signer.
	 */
	SIGNER_PING,
	/* About a stopped run; see record/request.h. */
	SIGNER_REQUEST, /* struct signer_request, in the place of SIGNER_OPEN */
	SIGNER_GRANTED, /* struct signer_grant */
	SIGNER_FAILED,  /* an err_t byte and a string */
	SIGNER_PROOF,   /* asked with a 64-bit size of the log; answered with a proof's lines */
	/* See record/control.h. */
	SIGNER_CONTROL,    /* from the supervisor: struct signer_control */
	SIGNER_CONTROLLED, /* to it: struct signer_controlled */
	SIGNER_ORDER,      /* to the path: struct order, sent only once its events are written */
	SIGNER_DIALLED,    /* from it: struct order_dialled */
	/* See record/lookups.h. */
	SIGNER_LOOKUP,  /* from the doors: struct signer_lookup */
	SIGNER_FINDING, /* to them, and from the path: struct finding */
	/* From the supervisor: ndots as a byte, and the search domains. It voids earlier lookups.
	 */
	SIGNER_SEARCH,
};

enum show_level {
	SHOW_PROBLEMS, /* denials, failures, cut uploads, leaks and gaps */
	SHOW_ALL,
};

/*
 * Descriptors beside it: the signer's ends of the channels to the doors and to the path, the run's
 * folder, then the --out file if there is one. Nothing is written until the event "run.start"
 * comes; the signer adds the policy's digest and name, what its presets became, and its own entries
 * of the `off` list to it.
 */
struct signer_open {
	const char *run; /* its name */
	const char *state_folder;
	struct cursor policy; /* from policy_write() */
	enum show_level show;
	bool save; /* false for --no-save */
	bool has_out;
	const char *record_id; /* set by signer_link_open() for a service; otherwise NULL */
};

struct signer_event {
	uint64_t ticket; /* if not 0, SIGNER_WRITTEN returns it */
	const char *type;
	struct cursor fields;
};

struct signer_end {
	uint8_t code;
	bool deny_exit; /* turn 0 into 120 if anything was denied, cut or leaked */
};

struct signer_summary {
	uint8_t code; /* as recorded in run.end */
	uint64_t connections, opened, denied, failed, bytes_up, bytes_down;
	uint64_t blocked;   /* the sum of wall.blocked counts */
	uint64_t not_shown; /* lines dropped because the supervisor fell behind */
};

/* How a connection reached the doors. The last two are decided by the policy's port lists. */
enum door { DOOR_CONNECT, DOOR_HTTP, DOOR_SOCKS, DOOR_CAPTURE, DOOR_FORWARD, DOOR_PUBLISH };

/* The doors number attempts 1, 2, 3 in the order that they send them. */
struct signer_ask {
	uint64_t conn;
	enum door door;
	struct destination destination;
	bool looked_public;   /* the job came by an address that told it so */
	bool is_listed;       /* in the hosts file, so no search domain applies */
	struct addresses own; /* where the host means the job's own machine */
};

enum answer {
	ANSWER_DENY,
	ANSWER_ALLOW,   /* the path is dialling, and will hand over the result */
	ANSWER_RESOLVE, /* the path is looking the name up; another answer follows */
	ANSWER_FAIL,    /* that lookup found nothing */
	ANSWER_OWN,     /* as ANSWER_ALLOW, but the socket will lead back to the job */
};

struct signer_answer {
	uint64_t conn;
	enum answer answer;
	bool check_enforced;
	enum name_check check;
	uint64_t upload_limits;
	/* Of a denial or a failure, a line that the job may be shown. Else the full name, or empty.
	 */
	const char *text;
};

enum outcome {
	OUTCOME_OPEN,  /* once the path has handed over its socket */
	OUTCOME_CLOSE, /* after OPEN. detail: "" or the unenforced check's "mismatch" or "ech" */
	OUTCOME_ERROR, /* instead of OPEN, also while waiting for the path. detail: what failed */
};

struct signer_outcome {
	uint64_t conn;
	enum outcome outcome;
	const char *detail;
	uint64_t bytes_up, bytes_down;
};

/*
 * A denial that the doors made themselves: a host that does not parse, a failed name check, a
 * limit. It ends `conn` if that is connected and not yet open; with the next number, it is a new
 * attempt.
 */
struct signer_refusal {
	uint64_t conn;
	enum door door;
	const char *host; /* hostile text */
	uint16_t port;
	const char *rule, *reason, *hint;
};

void signer_open_put(struct channel *ch, const struct signer_open *open);
void signer_event_put(struct channel *ch, const struct signer_event *event);
void signer_end_put(struct channel *ch, const struct signer_end *end);
void signer_ask_put(struct channel *ch, const struct signer_ask *ask);
void signer_outcome_put(struct channel *ch, const struct signer_outcome *outcome);
void signer_refusal_put(struct channel *ch, const struct signer_refusal *refusal);

MUST_USE err_t signer_answer_get(struct cursor body, struct signer_answer *out);
MUST_USE err_t signer_summary_get(struct cursor body, struct signer_summary *out);

/* The signer's side. */
MUST_USE err_t signer_open_get(struct cursor body, struct signer_open *out);
MUST_USE err_t signer_event_get(struct cursor body, struct signer_event *out);
MUST_USE err_t signer_end_get(struct cursor body, struct signer_end *out);
MUST_USE err_t signer_ask_get(struct cursor body, struct signer_ask *out);
MUST_USE err_t signer_outcome_get(struct cursor body, struct signer_outcome *out);
MUST_USE err_t signer_refusal_get(struct cursor body, struct signer_refusal *out);

void signer_answer_put(struct channel *ch, const struct signer_answer *answer);
void signer_summary_put(struct channel *ch, const struct signer_summary *summary);
void signer_stop_put(struct channel *ch, uint8_t code, const char *text);
/* For SIGNER_WRITTEN and SIGNER_PING. */
void signer_ticket_put(struct channel *ch, enum signer_message type, uint64_t ticket);

/* Parts of a body: a byte up to `greatest`, and a host in the one form that the policy judges. */
MUST_USE err_t signer_choice_get(struct cursor *in, uint8_t greatest, uint8_t *out);
MUST_USE err_t signer_host_get(struct cursor *in, struct host *out);
void signer_addresses_put(struct buf *body, const struct addresses *addresses);
MUST_USE err_t signer_addresses_get(struct cursor *in, struct addresses *out);

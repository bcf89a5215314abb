/*
 * The secrets door as the network door sees it: bytes in, bytes out, and no I/O of its own. Only
 * postern-inspect has one, so a run that inspects nothing loads no TLS library.
 */
#pragma once

#include "base/buf.h"
#include "policy/host.h"

enum {
	/* Read no more into a buffer that holds this much; a step stops filling one that does. */
	INSPECT_BUFFER_BYTES = 256 << 10,
};

/* How one connection's events reach the signer. */
struct inspect_sink {
	/*
	 * `fields` is as record/fields.h packs it. With `confirm`, it returns a ticket (never 0),
	 * which is later given to written(). It never calls back into the inspector.
	 */
	uint64_t (*send)(void *context, const char *type, struct cursor fields, bool confirm);
	void *context;
};

/* One end of an inspected connection. */
struct inspect_end {
	struct buf in;  /* the caller adds what it reads; a step consumes */
	struct buf out; /* a step adds; the caller consumes what it has written */
	bool ended;     /* set by the caller: nothing will follow `in` */
	bool shut;      /* set by a step: shut down the sending side once `out` is empty */
};

/* The caller's, at one address from open() to close(). `job.in` starts with the ClientHello. */
struct inspect_ends {
	struct inspect_end job, server;
	bool established; /* set by a step: both handshakes are over, so no deadline applies */
};

enum inspect_next {
	INSPECT_CUT,    /* reset both ends now */
	INSPECT_MORE,   /* step again after a read, an end of stream, a write or written() */
	INSPECT_FINISH, /* write what is left in `job.out`, then close both ends */
};

struct inspection;
struct watch;

struct inspector {
	/* Once, in a process that is already not dumpable and not yet confined. Wipe `setup` after.
	 */
	err_t (*start)(struct cursor setup, struct why *why, struct buf *reply);
	/* After every connection is closed. Wipes the secrets and the keys. */
	void (*stop)(void);

	/* Whether an allowed connection goes through open() in place of the plain relay. */
	bool (*wants)(const struct destination *destination);
	/* For a connection that is allowed and dialled. NULL if memory ran out. */
	struct inspection *(*open)(const struct destination *destination, uint64_t conn,
				   struct inspect_sink sink, struct inspect_ends *ends);
	/*
	 * Does all that the buffers allow. It may have stopped at a full `out`, so step again after
	 * a write that leaves a full one no longer full.
	 */
	enum inspect_next (*step)(struct inspection *inspection);
	/* The event with this ticket is in the record. Tickets come back in order. Then step. */
	void (*written)(struct inspection *inspection, uint64_t ticket);
	/* May still send events, so call it before the connection's close is recorded. */
	void (*close)(struct inspection *inspection);

	/* For each allowed connection that is not known to be TLS. NULL if memory ran out. */
	struct watch *(*watch_open)(const struct destination *destination, uint64_t conn,
				    struct inspect_sink sink);
	/*
	 * Is shown every byte that is about to go to the server, in order and in any pieces: heads
	 * in origin form, bodies with their framing, and whatever follows an upgrade. On any error,
	 * send none of `bytes`, answer 403 with `why` if no response has begun, and close. It is
	 * recorded.
	 */
	err_t (*watch)(struct watch *watch, struct cursor bytes, struct why *why);
	/* Whether a plain request must go without this field, for its response to be readable. */
	bool (*withholds)(const struct destination *destination, struct cursor field_name);
	/* Whether the server's next bytes must go through redact(). Once false, it stays so. */
	bool (*redacts)(const struct watch *watch);
	/*
	 * Adds what the job may have of them. `last` says that the server has closed. After an
	 * error, which is recorded, deliver what was added and read no more.
	 */
	err_t (*redact)(struct watch *watch, struct cursor bytes, bool last, struct buf *out);
	void (*watch_close)(struct watch *watch);

	/* Whether the bytes hold a secret's value in any form. It cannot fail, and records nothing.
	 */
	bool (*holds_value)(struct cursor bytes);
	/* Takes a new value from the supervisor, between steps. An error ends the doors. */
	err_t (*renew)(struct cursor order, uint8_t *answer);
};

/* Defined in doors/secrets/, and linked only into postern-inspect. */
extern const struct inspector secrets_inspector;

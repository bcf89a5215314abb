/* One connection as its requests see it: where it leads, and the events that it writes. */
#pragma once

#include "doors/inspector.h"
#include "secrets/vault.h"

enum { CONNECTION_MAX_HTTP2_BYTES = 512 << 20 };

struct connection {
	const struct vault *vault;
	struct destination destination;
	uint64_t conn;
	struct inspect_sink sink;
	bool is_plain;       /* no TLS, so no secret may go */
	size_t *http2_bytes; /* that all of the run's HTTP/2 streams hold; NULL for no limit */
	uint64_t uses_sent, uses_written;
	/* Set by a relay: that end's stream stops short, and must not be closed as if complete. */
	bool cut_job, cut_server;
};

struct model_call {
	const char *path;
	unsigned status; /* 0 if no response came */
	uint64_t bytes_up, bytes_down;
	bool complete;
};

/* Whether its host may know a value, so that all it sends must be readable. */
bool connection_is_bound(const struct connection *connection);

void connection_record_use(struct connection *connection, const char *name);
/* `secrets` has a bit for each. The supervisor hears of it, and reads those again. */
void connection_record_rejections(struct connection *connection, uint32_t secrets);
void connection_record_leak(struct connection *connection, const struct match *match,
			    const char *where);
void connection_record_redaction(struct connection *connection, const struct match *match);
void connection_record_denial(struct connection *connection, const char *rule, const char *reason);
void connection_record_error(struct connection *connection, const char *error);
void connection_record_model_call(struct connection *connection, const struct model_call *call);

/* One HTTP version, relayed between the two ends' clear text. Its steps are the inspector's. */
struct relay_type {
	void *(*open)(struct connection *connection,
		      struct inspect_ends *clear); /* NULL if memory ran out */
	enum inspect_next (*step)(void *relay);
	void (*close)(void *relay);
};

extern const struct relay_type relay_http1, relay_http2;

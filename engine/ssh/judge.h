/*
 * The decision on each request of one connection to the job's agent. ssh first binds it to a
 * session, with the server's signature over that session's id (OpenSSH's PROTOCOL.agent). A
 * signature that signs in to that session is of no use in any other. No I/O.
 */
#pragma once

#include "ssh/known_hosts.h"

struct known_hosts {
	size_t count;
	struct known_host items[SSH_MAX_TARGETS];
};

/* `{ 0 }` is a connection that is not bound. */
struct binding {
	struct buf request; /* that bound it */
	struct ssh_ask ask; /* borrowed from that */
	uint32_t targets;   /* a bit for each that has the host's key */
};

enum ruling_kind {
	RULING_DENY,
	RULING_UNSUPPORTED, /* an extension, which clients may probe for */
	RULING_NO_KEYS,
	RULING_BOUND,
	RULING_LIST,
	RULING_SIGN,
};

struct ruling {
	enum ruling_kind kind;
	enum ssh_refusal refusal;
	struct ssh_ask ask; /* borrowed; for a denial, only the host's key if there is one */
};

struct ruling judge_request(const struct known_hosts *hosts, struct binding *binding,
			    struct cursor request);
void binding_fini(struct binding *binding);

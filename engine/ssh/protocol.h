/*
 * The agent's protocol (draft-miller-ssh-agent), and what the supervisor and postern-ssh say to
 * each other. postern-ssh reads the job's bytes, and only the supervisor speaks to the user's
 * agent.
 */
#pragma once

#include "base/buf.h"
#include "policy/secrets/ssh_target.h"

enum {
	AGENT_FAILURE = 5,
	AGENT_SUCCESS = 6,
	AGENT_LIST = 11,
	AGENT_KEYS = 12,
	AGENT_SIGN = 13,
	AGENT_SIGNATURE = 14,
	AGENT_EXTENSION = 27,
	SSH_USERAUTH_REQUEST = 50,
};

#define AGENT_SESSION_BIND "session-bind@openssh.com"
#define SSH_SERVICE "ssh-connection"
#define SSH_METHOD "publickey"
#define SSH_HOSTBOUND_METHOD "publickey-hostbound-v00@openssh.com"

enum {
	AGENT_MAX_REQUEST_BYTES = 32 << 10,
	AGENT_MAX_REPLY_BYTES = 128 << 10,
	SSH_MAX_KNOWN_HOSTS_BYTES = 16 << 20,
	SSH_MAX_MESSAGE_BYTES = SSH_MAX_KNOWN_HOSTS_BYTES + (1 << 20),
	SSH_FINGERPRINT_SIZE = 51,
};

enum ssh_message {
	/* To postern-ssh. */
	SSH_SETUP,  /* strings_put() of the targets, then the text of known_hosts */
	SSH_LISTEN, /* beside the job's listening socket */
	SSH_ANSWER, /* the reply of the user's agent, less its length; empty if there is none */
	/* From it. Each of the last three awaits an answer. */
	SSH_READY,  /* known_hosts for the job */
	SSH_FAILED, /* the reason */
	SSH_LIST,   /* ssh_ask_put() */
	SSH_SIGN,   /* likewise */
	SSH_DENY,   /* an enum ssh_refusal, and the fingerprint of the host's key or "" */
};

enum ssh_refusal {
	SSH_UNKNOWN_HOST,
	SSH_BAD_PROOF,
	SSH_FORWARDED,
	SSH_UNBOUND,
	SSH_NOT_A_SIGN_IN,
	SSH_OTHER_USER,
	SSH_OTHER_REQUEST,
	SSH_REFUSALS,
};

/* All but the numbers are borrowed. A list needs only the target and the binding. */
struct ssh_ask {
	uint8_t target;
	struct cursor host_key, session, proof; /* the binding */
	struct cursor user, algorithm, key, fingerprint;
	bool is_hostbound;
	uint32_t flags;
};

/* RFC 4251 section 5. */
static inline MUST_USE err_t ssh_string(struct cursor *in, struct cursor *out)
{
	return cursor_counted(in, 4, out);
}

void ssh_add_string(struct buf *out, struct cursor bytes);
void ssh_ask_put(const struct ssh_ask *ask, struct buf *out);
MUST_USE err_t ssh_ask_get(struct cursor in, struct ssh_ask *out);
/* Two requests for the user's agent: the binding, and then SSH_LIST's or SSH_SIGN's own. */
void ssh_ask_write(enum ssh_message type, const struct ssh_ask *ask, struct buf *out);

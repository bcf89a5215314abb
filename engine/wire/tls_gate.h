/*
 * Follows the open part of a TLS handshake, so that each ClientHello is seen before it is passed
 * on: the first, however it is split into records, and the second after a HelloRetryRequest.
 */
#pragma once

#include "base/cursor.h"

enum { TLS_MAX_HELLO_BYTES = 65536 }; /* of the records that carry one ClientHello */

struct client_hello {
	bool has_name, has_ech;
	char name[256]; /* as it came; never holds a NUL */
};

enum tls_gate_state {
	TLS_GATE_FIRST_HELLO,
	TLS_GATE_SERVER, /* the client's bytes wait until the server's reply is known */
	TLS_GATE_SECOND_HELLO,
	TLS_GATE_OPEN,
};

/* `{ 0 }` is a new gate. It owns no memory. */
struct tls_gate {
	enum tls_gate_state state;
};

struct tls_release {
	size_t bytes; /* from the start of `held`; pass them on only if the hello is acceptable */
	bool has_hello;
	struct client_hello hello;
};

/*
 * `held` is all that the client has sent and the gate has not yet released. ERR_SHORT: nothing can
 * go yet. ERR_SYNTAX: this is not TLS, known from the first byte that shows it. ERR_LIMIT: too
 * long.
 */
MUST_USE err_t tls_gate_client(struct tls_gate *gate, struct cursor held, struct tls_release *out);
/* Shows the gate each byte from the server, in order, until it is open. ERR_SYNTAX if not TLS. */
MUST_USE err_t tls_gate_server(struct tls_gate *gate, struct cursor bytes);

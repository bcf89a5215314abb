/*
 * Follows the open part of a TLS handshake, so that each ClientHello is seen before it is passed
 * on: the first, however it is split into records, and the second after a HelloRetryRequest.
 */
#pragma once

#include "wire/client_hello.h"

enum { TLS_MAX_HELLO_BYTES = 65536 }; /* of the records that carry one ClientHello */

enum tls_gate_state {
	TLS_GATE_FIRST_HELLO,
	TLS_GATE_SERVER, /* the client's bytes wait until the server's reply is known */
	TLS_GATE_SECOND_HELLO,
	TLS_GATE_OPEN,
};

enum { TLS_RECORD_HEADER_BYTES = 5, TLS_MESSAGE_HEADER_BYTES = 4, TLS_REPLY_START_BYTES = 38 };

/* How far the held bytes have been walked, so that no record is walked once for each read. */
struct tls_hello_progress {
	size_t walked_bytes, message_bytes; /* of whole records, and of what they carry */
	uint8_t message_header[TLS_MESSAGE_HEADER_BYTES];
};

/* The server's reply, up to the end of the random value of its ServerHello. */
struct tls_reply_progress {
	size_t header_bytes, record_left, start_bytes;
	uint8_t header[TLS_RECORD_HEADER_BYTES], start[TLS_REPLY_START_BYTES];
	bool refused;
};

/* `{ 0 }` is a new gate. It owns no memory. Only `state` is for the caller. */
struct tls_gate {
	enum tls_gate_state state;
	struct tls_hello_progress hello;
	struct tls_reply_progress reply;
};

struct tls_release {
	size_t bytes; /* from the start of `held`; pass them on only if the hello is acceptable */
	bool has_hello;
	struct client_hello hello;
};

/*
 * `held` is all that the client has sent and the gate has not yet released. Call again after each
 * release, and after the server's bytes change the state. ERR_SHORT: nothing can go yet.
 * ERR_SYNTAX: this is not TLS, known from the first byte of a header that shows it, or the hello
 * is malformed or ambiguous. ERR_LIMIT: it is too long.
 */
MUST_USE err_t tls_gate_client(struct tls_gate *gate, struct cursor held, struct tls_release *out);
/* Shows the gate each byte from the server, in order, until it is open. ERR_SYNTAX if not TLS. */
MUST_USE err_t tls_gate_server(struct tls_gate *gate, struct cursor bytes);

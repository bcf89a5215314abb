/* One direction of a WebSocket (RFC 6455), whose messages are searched like bodies. */
#pragma once

#include "secrets/inspect/exchange.h"

struct websocket_frame {
	bool is_final, is_masked;
	uint8_t extension_bits;
	uint8_t opcode;
	uint8_t mask[4];
	uint64_t bytes;
};

/* `{ 0 }` is a new one. */
struct websocket {
	struct websocket_frame frame; /* the data frame being read */
	bool passes_extensions;       /* set it where no value could hide behind one */
	bool in_frame, in_message;
	uint8_t opcode_to_send; /* the message's, with its extension bits, until a fragment of it
				   has gone */
	uint64_t bytes_read, bytes_sent;
	struct buf unmasked, passed;
};

/*
 * Takes what it can from `in`. A message in one frame stays in one frame; the fragments of any
 * other may be cut anew. After an error, what was added to `out` may still be sent.
 */
MUST_USE err_t websocket_pass(struct websocket *socket, struct exchange *exchange,
			      enum direction direction, struct cursor *in, struct buf *out);
void websocket_fini(struct websocket *socket);

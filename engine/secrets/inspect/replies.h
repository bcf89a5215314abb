/*
 * What a server sends back without TLS. HTTP/1.1 and WebSocket messages are redacted as inspected
 * ones are. Any other protocol passes as it is, since holding back its last bytes could stall it.
 */
#pragma once

#include "secrets/inspect/http1_write.h"
#include "secrets/inspect/websocket.h"

enum { REPLIES_MAX_AWAITED = 65536 };

enum replies_stage { REPLIES_UNREAD, REPLIES_HEAD, REPLIES_BODY, REPLIES_FRAMES };

/* `{ 0 }` reads nothing. */
struct replies {
	enum replies_stage stage;
	struct http_reader *reader;
	struct exchange exchange;
	struct http1_writer writer;
	struct websocket socket;
	struct buf awaited; /* for each request that has no answer yet, whether it was HEAD */
	struct buf held;    /* the start of a head or a frame that is not yet whole */
	bool until_close;
};

MUST_USE err_t replies_init(struct replies *replies, struct connection *connection);
void replies_fini(struct replies *replies);
/* Once for each request, in order. ERR_LIMIT if too many wait. */
MUST_USE err_t replies_await(struct replies *replies, bool is_head);
/* See the inspector's redact(). */
MUST_USE err_t replies_pass(struct replies *replies, struct cursor in, bool last, struct buf *out);

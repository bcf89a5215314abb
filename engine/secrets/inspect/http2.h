/*
 * HTTP/2 between the job and a server: two nghttp2 sessions, with their streams in pairs. A sender
 * gets its window back only as its bytes leave on the other side, which bounds the memory.
 */
#pragma once

#include "secrets/inspect/exchange.h"

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

enum {
	MAX_STREAMS = 100,
	MAX_PAIRS = 4 * MAX_STREAMS, /* with those that one side has yet to close */
	MAX_QUEUED_FRAMES = 4096,
	STREAM_WINDOW_BYTES = 1 << 20,
	CONNECTION_WINDOW_BYTES = 8 << 20,
	SMALL_CONNECTION_BYTES = 64 << 10, /* never cut for the sake of the run's limit */
};

/* One direction of a pair. It is read at ends[direction] and written at the other end. */
struct flow {
	int32_t id;         /* of the stream that it is read from; 0 if that is not open */
	struct buf arrived; /* the header block being read */
	size_t arrived_count;
	struct buf head, queue, trailers; /* to be written */
	size_t unreturned_bytes;          /* of the sender's window */
	bool started;                     /* its head has been submitted */
	bool ended;                       /* all of it has been read */
	bool dropped;                     /* no more of it is wanted */
};

struct pair {
	LIST_ENTRY(pair) link;
	struct exchange exchange;
	struct flow flows[2];
	bool judged;
	bool answered; /* the end of the response has been written */
	bool broken; /* the response stops short: reset the job's stream once its queue is empty */
	uint32_t error_code;
};

struct end {
	struct http2 *relay;
	enum direction reads;
	struct inspect_end *clear;
	nghttp2_session *session;
};

struct http2 {
	struct connection *connection;
	struct end ends[2]; /* the job's, then the server's */
	LIST_HEAD(, pair) pairs;
	size_t pair_count;
	size_t held_bytes; /* its part of the connection's http2_bytes */
	bool server_leaving, server_gone, failed;
};

struct pair *http2_find_pair(const struct end *end, int32_t id);
void http2_note_result(struct http2 *h, int result);
void http2_reset_stream(struct http2 *h, enum direction side, int32_t id, uint32_t code);
void http2_return_window(struct http2 *h, struct pair *pair, enum direction direction);
void http2_drop_flow(struct http2 *h, struct pair *pair, enum direction direction);
/* Tells the end that writes this flow that there is more to write. */
void http2_wake_writer(struct http2 *h, struct pair *pair, enum direction direction);
void http2_submit_interim(struct http2 *h, struct pair *pair);
void http2_submit_response(struct http2 *h, struct pair *pair);
void http2_refuse(struct http2 *h, struct pair *pair, err_t err);
/* RFC 9113 section 8.1: a job with its whole answer stops sending what the server will not read. */
void http2_stop_upload(struct http2 *h, const struct pair *pair);
void http2_take_pong(struct http2 *h, const uint8_t token[8]);
void http2_close_side(struct http2 *h, struct pair *pair, enum direction side, uint32_t code);
void http2_submit_request(struct http2 *h, struct pair *pair);
/* Streams under way may finish; the job opens a new connection for any others. */
void http2_server_leaves(struct http2 *h);

/* Their context is a `struct end`. */
void http2_set_callbacks(nghttp2_session_callbacks *callbacks);

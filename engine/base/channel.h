/*
 * Typed messages between Postern's processes, over a Unix stream socket. A frame is a 32-bit
 * length, a type byte and the body. Descriptors travel beside the bytes and queue in order.
 * No call blocks, except channel_drain() and channel_await().
 */
#pragma once

#include "base/buf.h"

enum { CHANNEL_MAX_FDS = 96 };

struct channel {
	int fd;
	size_t max_body_bytes; /* of a message received */
	struct buf in, out;
	size_t frame_at;
	int fds[CHANNEL_MAX_FDS];
	size_t fd_count;
};

/* The body is borrowed until the next channel_fill(). */
struct message {
	uint8_t type;
	struct cursor body;
};

/* Takes `fd`. */
void channel_init(struct channel *ch, int fd, size_t max_body_bytes);
void channel_fini(struct channel *ch);

/* Queues a message: add the body to the buffer that begin returns, then call end. */
struct buf *channel_begin(struct channel *ch, uint8_t type);
void channel_end(struct channel *ch);
void channel_put(struct channel *ch, uint8_t type, struct cursor body);

/* Sends what the socket takes now. ERR_SHORT if some is left, ERR_CLOSED if the peer has gone. */
MUST_USE err_t channel_flush(struct channel *ch);
/* Sends all that is queued, with `fds` (borrowed) beside it. ERR_LIMIT at the deadline. */
MUST_USE err_t channel_drain(struct channel *ch, const int *fds, size_t fd_count,
			     uint64_t deadline_ms);

/* Reads once. ERR_SHORT if nothing was there, ERR_CLOSED at the end of the stream. */
MUST_USE err_t channel_fill(struct channel *ch);
/* The next message already read. ERR_SHORT if there is none, ERR_LIMIT if it is too long. */
MUST_USE err_t channel_next(struct channel *ch, struct message *out);
MUST_USE err_t channel_await(struct channel *ch, uint64_t deadline_ms, struct message *out);
/* The oldest descriptor received, now the caller's, or -1. */
int channel_take_fd(struct channel *ch);

/*
 * Many streams over the one between guest and host; both sides run this. A stream's sender may
 * only use the credit that its receiver gave, so a stalled stream holds up no other.
 */
#pragma once

#include "policy/address.h"
#include "vm/frame.h"

#include <poll.h>

enum { VM_MAX_STREAMS = 4096, VM_MAX_WATCHED = 96 };

/* Set in the ids of the streams that the host opens. */
#define VM_HOST_STREAM 0x80000000U

enum vm_stream_flags {
	VM_READS = 1,
	VM_WRITES = 2,
	VM_SOCKET = 4 | VM_READS | VM_WRITES,
	VM_TERMINAL = 8 | VM_READS | VM_WRITES, /* its two directions end together */
	VM_BLOCKING = 16, /* shared with the caller, so we cannot make it non-blocking */
};

struct vm_stream {
	uint32_t id;
	int fd;
	unsigned flags;
	bool reading, writing;    /* the directions that are still open */
	bool ended, reset;        /* by the peer, to take effect once `pending` is written */
	bool broken;              /* a write failed, and so took the error that a read would give */
	size_t credit;            /* what we may send */
	size_t window, allowed;   /* the most that the peer may have under way, and may send now */
	size_t to_read, to_write; /* before the stream counts as flushed */
	struct buf pending;
};

struct vm_link {
	int fd;
	bool closed;
	struct buf in, out;
	uint64_t sent_bytes; /* all that has left `out` */
	size_t taken;        /* of `in`, by the frames already given out */
	size_t spare_window; /* shared by all streams, beyond the first window of each */
	size_t count, first; /* streams, and which of them is served first */
	struct vm_stream streams[VM_MAX_STREAMS];
	struct pollfd polled[1 + VM_MAX_STREAMS + VM_MAX_WATCHED];
};

/* NULL if memory ran out. Set `fd`, which is non-blocking, once there is one. */
struct vm_link *vm_link_new(void);
void vm_link_free(struct vm_link *link);

/* Takes `fd`. If it is negative or there is no room, the peer is told that the stream failed. */
void vm_link_add(struct vm_link *link, uint32_t id, int fd, unsigned flags);
/* A TCP socket for that, whose connection may still be under way; or -1. */
int vm_dial(const struct address *address, uint16_t port);
/* NULL once it has closed. It stays valid until the next call that changes the link. */
struct vm_stream *vm_link_find(struct vm_link *link, uint32_t id);

/*
 * Waits for the link, its streams or the caller's `watched`, and moves what it can. ERR_CLOSED
 * only after the last frame has been given out.
 */
MUST_USE err_t vm_link_turn(struct vm_link *link, struct pollfd *watched, size_t count,
			    int timeout_ms);
/* The next frame that is not a stream's own, valid until the next turn. ERR_SHORT if none. */
MUST_USE err_t vm_link_next(struct vm_link *link, struct vm_frame *out);

bool vm_link_has_pending(const struct vm_link *link);

/* Flushed means that all has moved which the descriptor, or the queue for it, holds now. */
void vm_stream_flush_reads(struct vm_stream *stream);
void vm_stream_flush_writes(struct vm_stream *stream);
bool vm_stream_is_flushed(const struct vm_stream *stream);

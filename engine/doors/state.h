/* All that the doors process holds. */
#pragma once

#include "doors/inspector.h"
#include "doors/names.h"
#include "doors/protocol.h"
#include "record/protocol.h"
#include "wall/listeners.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

/* 16 pipes of 1 MiB stay well below the pipe memory that one user may have. */
enum { RELAY_PIPES = 16, RELAY_COPY_BYTES = 65536, WAITING_BUCKETS = 128 };

/* What was turned away before it became an attempt. It is counted, so a flood writes little. */
enum blocked {
	BLOCKED_CONNECTION_LIMIT,
	BLOCKED_NAME_LIMIT,
	BLOCKED_HANDSHAKE_LIMIT,
	BLOCKED_MALFORMED,
	BLOCKED_NO_TOKEN,
	BLOCKED_KINDS,
};

struct relay_pipe {
	int fds[2];
	bool made, in_use;
	size_t held;
};

struct door_listener {
	struct doors *doors;
	struct listener listener;
	struct event event;
};

TAILQ_HEAD(conn_list, conn);

struct doors {
	struct event_base *loop;
	struct doors_setup setup;
	const struct inspector *inspector;
	struct names names;
	LIST_HEAD(, dns_question) questions; /* that wait for the signer */
	size_t question_count;
	uint64_t last_lookup;
	bool held, finishing, done;
	unsigned finish_ticks;
	struct event supervisor_event, finish_timer;
	struct channel supervisor;

	int path_fd; /* connected sockets arrive here */
	struct event path_readable;

	struct channel signer;
	struct event signer_readable, signer_writable, flush_timer, blocked_timer;
	bool answer_awaited;     /* something queued for the signer should go at once */
	bool inspections_paused; /* some wait for the queue to shorten */
	uint64_t last_conn, last_ticket, blocked[BLOCKED_KINDS];
	TAILQ_HEAD(, ticket) tickets;

	struct listeners sockets;
	struct door_listener listeners[LISTENERS_MAX];
	bool accepting, out_of_descriptors;
	struct event retry_timer;

	struct conn_list conns;
	struct conn_list waiting[WAITING_BUCKETS]; /* for the signer or the path, by attempt */
	size_t conn_count, handshake_bytes;
	uint64_t uploaded[POLICY_MAX_UPLOAD_LIMITS];
	struct relay_pipe pipes[RELAY_PIPES];
	uint8_t scratch[RELAY_COPY_BYTES];
};

/* All that the bridge holds. See protocol.h for its place. */
#pragma once

#include "vm/bridge/rounds.h"
#include "vm/commands.h"
#include "vm/protocol.h"
#include "wall/listeners.h"

enum bridge_phase {
	BRIDGE_BOOTING,
	BRIDGE_STARTING,
	BRIDGE_RUNNING,
	BRIDGE_FINISHING,
	BRIDGE_DONE
};

struct bridge {
	struct channel supervisor, monitor;
	struct bridge_plan plan;
	struct vm_link *link;
	enum bridge_phase phase;
	struct vm_commands commands;
	struct vm_rounds rounds;
	struct init_note
		listening; /* the request that the guest has yet to answer, if its id is set */
	int dns_fd, console_fd;
	struct buf console; /* the last of it */
	uint32_t last_stream;
	uint64_t udp_refused, udp_told;
	bool held, awaits_empty;
	uint64_t silent_seconds, phase_seconds;
	int code; /* with `why`, if it fails */
	struct why why;
};

/* Gives the exit status. */
int bridge_main(void);

/* The first of `count` ids that no stream has. */
uint32_t bridge_new_streams(struct bridge *bridge, uint32_t count);

/* commands.c: init's part. */
MUST_USE err_t bridge_serve_init_message(struct bridge *bridge, struct message message);
MUST_USE err_t bridge_take_status(struct bridge *bridge, const struct vm_frame *frame);
/* Passes on the statuses that are due, and terminals' new sizes. True while there is a terminal. */
bool bridge_follow_commands(struct bridge *bridge);

/* network.c: the job's part. */
MUST_USE err_t bridge_open_network(struct bridge *bridge);
MUST_USE err_t bridge_connect(struct bridge *bridge, const struct vm_frame *frame);
void bridge_ask_dns(struct bridge *bridge, struct cursor question);
void bridge_answer_dns(struct bridge *bridge);
/* For INIT_REACH, INIT_FORWARD_SOCKETS and the guest's VM_LISTEN. */
MUST_USE err_t bridge_reach_guest(struct bridge *bridge, struct cursor body);
void bridge_ask_to_listen(struct bridge *bridge, struct init_note asked);
MUST_USE err_t bridge_take_listening(struct bridge *bridge, uint32_t error);

/* console.c */
void bridge_read_console(struct bridge *bridge);
/* Adds, as strings, the lines that best tell why the guest or the monitor ended. */
void bridge_quote_console(struct bridge *bridge, struct buf *out);

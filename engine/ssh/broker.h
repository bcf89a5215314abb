/* The supervisor between postern-ssh and the user's agent: each request is recorded, then made. */
#pragma once

#include "job/part.h"
#include "ssh/protocol.h"

#include <sys/socket.h>
#include <sys/un.h>

struct broker {
	struct job_context *context;
	struct sockaddr_un address; /* of the user's agent */
	struct channel helper;
	struct event *helper_watch;
	size_t target_count;
	struct ssh_target *targets;

	/* The one request under way. */
	bool is_busy;
	uint64_t ticket;     /* of its event, until that is written */
	struct buf requests; /* for the user's agent; empty for a denial */
	struct buf replies;
	int agent_fd;
	struct event *agent_watch;
};

/* A new connection to the user's agent, or -1 with errno. */
int broker_connect(const struct broker *broker);
MUST_USE err_t broker_begin(struct broker *broker);
/* As a part's `deliver`. */
bool broker_deliver(struct broker *broker, uint64_t ticket);
void broker_stop(struct broker *broker);

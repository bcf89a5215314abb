/* The mediator's loop. It has one thread, so a connect() that would block is tried again later. */
#pragma once

#include "base/channel.h"
#include "mediator/own_sockets.h"

#include <linux/seccomp.h>

enum { MEDIATOR_MAX_WAITING = 1024 };

struct mediator {
	struct channel supervisor;
	int notify_fd;
	struct own_sockets own;
	size_t waiting_count;
	struct waiting {
		struct seccomp_notif call;
		uint64_t since_ms, next_ms;
	} waiting[MEDIATOR_MAX_WAITING];
};

/* ERR_CLOSED once the supervisor has gone. */
MUST_USE err_t mediator_serve(struct mediator *mediator);

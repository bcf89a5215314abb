/* Makes one listen() or connect() for the job. It never waits. */
#pragma once

#include "mediator/own_sockets.h"

#include <linux/seccomp.h>

struct outcome {
	int error;    /* 0, or the errno for the caller */
	bool refused; /* by the wall, for this row of wall/refusals.c: */
	size_t kind;
	bool would_block;     /* try again later; `error` is for when this time has passed: */
	uint64_t patience_ms; /* 0: no limit */
};

struct outcome calls_make(struct own_sockets *own, int notify_fd, const struct seccomp_notif *call);

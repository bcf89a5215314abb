/* Work on hostile bytes that a confined child does for a process which is not confined itself. */
#pragma once

#include "base/child.h"
#include "confine/confine.h"

struct confined_call {
	struct confinement confinement;
	/* It runs in a copy of the caller's memory. Only `answer` and `why` come back. */
	err_t (*work)(void *context, struct why *why, struct buf *answer);
	void *context;
	int kept_fds[4]; /* open in the child beside its grants' folders; 0 for none */
	size_t max_answer_bytes;
	uint64_t max_ms;
};

/*
 * Gives what `work` gave, and adds to `answer`, which is as hostile as what the child read.
 * ERR_CLOSED if the child died, overran or could not be confined. Nothing of it is left running.
 */
MUST_USE err_t confine_call(const struct confined_call *call, struct why *why, struct buf *answer);

enum { CONFINE_MAX_CALLS = 4 };

/* Several at once. Their answers are added in order, up to the first that fails. */
MUST_USE err_t confine_calls(const struct confined_call *calls, size_t count, struct why *why,
			     struct buf *answer);

/*
 * As child_run(), for a program whose relative grants start in its own folder. If that cannot be
 * confined, it says why on its standard error and exits with EXIT_NO_WALL.
 */
MUST_USE err_t confine_run(const struct confinement *confinement, const struct child_plan *plan,
			   uint64_t deadline_ms, int *status);

/* The same, but the caller waits. -1 if it cannot fork. */
pid_t confine_start(const struct confinement *confinement, const struct child_plan *plan);
/* The dynamic loader, which such a program must be granted to run. */
const char *confine_loader_path(void);

/* Kills a child that leads a session, with all that it started, and gives its status. */
int confine_end(pid_t pid);

/* The wall as the supervisor sees it: built in a child process, which then becomes init. */
#pragma once

#include "confine/landlock.h"
#include "wall/init_protocol.h"
#include "wall/network.h"
#include "wall/view.h"

#include <sys/types.h>

enum unix_sockets {
	UNIX_SOCKETS_OWN,     /* the job's own work, and those outside are unreachable */
	UNIX_SOCKETS_REFUSED, /* this kernel cannot tell the two apart, so only stream pairs work */
	UNIX_SOCKETS_ALL,     /* --allow-unix-sockets */
	UNIX_SOCKETS_MEDIATED, /* as the first, but for datagrams; someone else serves notify_fd */
};

/* The files wall's own mounts and rights, in place of the shared view. Both run in the child. */
struct private_view {
	err_t (*enter)(const struct private_view *self, const struct view *view, struct why *why);
	err_t (*grant)(const struct private_view *self, const struct landlock *landlock,
		       struct why *why);
	const char *init_program;
	bool hides_outside_sockets; /* by its mounts alone */
};

struct wall_plan {
	const struct policy *policy;
	const struct view *view;
	const struct private_view *private_view; /* NULL behind the net wall */
	const char *folder;                      /* where the job will start */
	unsigned reopened_streams; /* a bit for each that init is to hold; see wall/streams.h */
	bool can_mediate;
};

struct wall {
	bool enforced;  /* false for --wall none */
	pid_t init_pid; /* 0 if there is none */
	struct channel init;
	struct landlock_support landlock;
	enum unix_sockets unix_sockets;
	struct network network; /* with no wall, only its listeners */
	int notify_fd;          /* for filter_answer(), or -1 */
};

void wall_init(struct wall *wall);
/* Returns while the child builds. */
MUST_USE err_t wall_start(struct wall *wall, const struct wall_plan *plan, struct why *why);
/* Waits for the child; after this the other members are set. */
MUST_USE err_t wall_await(struct wall *wall, struct why *why);
/* Kills all behind the wall. Stop also waits until it has gone. The other members stay. */
void wall_kill(struct wall *wall);
void wall_stop(struct wall *wall);
void wall_fini(struct wall *wall);

/* Freezes all behind a wall in a control group (version 2), where the user or their systemd may
 * make one. */
#pragma once

#include "wall/scope.h"

#include <sys/types.h>

/* `{ 0 }` is thawed. */
struct freezer {
	bool on;
	int parent_fd;
	char name[32];
	struct scope scope; /* it has a name once init has been moved there */
};

/* Init itself goes on running. On failure nothing is frozen. */
MUST_USE err_t freezer_freeze(struct freezer *freezer, pid_t init_pid);

/* Moves the processes back and removes the group. */
void freezer_thaw(struct freezer *freezer);

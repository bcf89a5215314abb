/* A control group from the user's systemd, for a login whose own group belongs to root. */
#pragma once

#include "base/strings.h"

#include <sys/types.h>

enum { SCOPE_WAIT_MS = 30000, SCOPE_NAME_SIZE = 40 };

/* systemd removes it when its last process has gone. */
struct scope {
	char name[SCOPE_NAME_SIZE];
	uint64_t deadline_ms;
};

/* Returns once `pid` is in a new scope, in which the user may make groups. */
MUST_USE err_t scope_start(pid_t pid, struct scope *out);
/* Moves processes to a group in the scope. It passes over any that systemd refuses. */
MUST_USE err_t scope_attach(const struct scope *scope, const char *group,
			    const struct strings *pids);

/* The user namespace, and the others that it owns. confine/obstacles.h explains a failure. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

/*
 * As fork(), into new user, network, PID, IPC and mount namespaces. The child sees *pid as 0, and
 * must call namespaces_map_ids() with the ids that its parent has.
 */
MUST_USE err_t namespaces_fork(struct why *why, pid_t *pid);
MUST_USE err_t namespaces_map_ids(uid_t uid, gid_t gid, struct why *why);
/* The same, but inside they are called 0. */
MUST_USE err_t namespaces_map_to_root(uid_t uid, gid_t gid, struct why *why);

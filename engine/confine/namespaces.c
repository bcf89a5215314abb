#include "confine/namespaces.h"

#include "base/child.h"
#include "base/fd.h"
#include "confine/obstacles.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NAMESPACES = CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNS };

err_t namespaces_fork(struct why *why, pid_t *pid)
{
	if (obstacles_root_lacks_setfcap()) {
		errno = EPERM;
		return FAIL(why, ERR_SYS, "root cannot use user namespaces without CAP_SETFCAP");
	}
	child_expect();

	const long child = syscall(SYS_clone, NAMESPACES | SIGCHLD, 0, 0, 0, 0);

	if (child < 0)
		return FAIL_SYS(why, "cannot make user namespaces");
	*pid = (pid_t)child;
	return ERR_NONE;
}

static err_t map(const char *path, unsigned id, bool to_root)
{
	char line[32];

	(void)snprintf(line, sizeof line, "%u %u 1", to_root ? 0 : id, id);
	return fd_write_file(AT_FDCWD, path, line);
}

static err_t map_ids(uid_t uid, gid_t gid, bool to_root, struct why *why)
{
	if (fd_write_file(AT_FDCWD, "/proc/self/setgroups", "deny") == ERR_NONE &&
	    map("/proc/self/uid_map", uid, to_root) == ERR_NONE &&
	    map("/proc/self/gid_map", gid, to_root) == ERR_NONE)
		return ERR_NONE;
	return FAIL_SYS(why, "cannot map the user into the new user namespace");
}

err_t namespaces_map_ids(uid_t uid, gid_t gid, struct why *why)
{
	return map_ids(uid, gid, false, why);
}

err_t namespaces_map_to_root(uid_t uid, gid_t gid, struct why *why)
{
	return map_ids(uid, gid, true, why);
}

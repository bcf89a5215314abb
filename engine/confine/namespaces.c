#include "confine/namespaces.h"

#include "base/child.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NAMESPACES = CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNS };

static bool setting_is(const char *path, const char *value)
{
	AUTO_BUF struct buf text = { 0 };

	return fd_read_file(AT_FDCWD, path, 64, &text) == ERR_NONE &&
	       cursor_is(cursor_trim(buf_view(&text)), value);
}

bool namespaces_restricted_by_apparmor(void)
{
	return setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1");
}

static const char *remedy(int error)
{
	if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return "User namespaces are off; run: sudo sysctl "
		       "kernel.unprivileged_userns_clone=1";
	if (error == ENOSPC)
		return "The limit on namespaces is reached or is 0; raise the "
		       "user.max_*_namespaces "
		       "settings with sysctl";
	if (error != EPERM && error != EACCES)
		return "`postern doctor` says more";
	if (namespaces_restricted_by_apparmor())
		return "AppArmor restricts user namespaces here; have an administrator load the "
		       "profile in packaging/apparmor (once installed, share/postern/apparmor)";
	return "In a container, start it with --security-opt seccomp=unconfined --security-opt "
	       "apparmor=unconfined. A chroot or another sandbox also forbids user namespaces";
}

void namespaces_explain(struct why *why)
{
	const char *text = remedy(errno);

	why_format(why, "%s. %s", why->text, text);
}

err_t namespaces_fork(struct why *why, pid_t *pid)
{
	child_expect();

	const long child = syscall(SYS_clone, NAMESPACES | SIGCHLD, 0, 0, 0, 0);

	if (child < 0) {
		why_format_errno(why, "cannot make user namespaces");
		namespaces_explain(why);
		return ERR_SYS;
	}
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
	why_format_errno(why, "cannot map the user into the new user namespace");
	namespaces_explain(why);
	return ERR_SYS;
}

err_t namespaces_map_ids(uid_t uid, gid_t gid, struct why *why)
{
	return map_ids(uid, gid, false, why);
}

err_t namespaces_map_to_root(uid_t uid, gid_t gid, struct why *why)
{
	return map_ids(uid, gid, true, why);
}

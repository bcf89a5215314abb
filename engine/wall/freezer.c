#include "wall/freezer.h"

#include "base/clock.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LIST_BYTES = 64 << 20, MAX_SWEEPS = 100 };

static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup" };

static int open_group_of(pid_t pid)
{
	AUTO_BUF struct buf text = { 0 };
	struct cursor rest, line;
	char path[PATH_MAX];

	(void)snprintf(path, sizeof path, "/proc/%d/cgroup", pid);
	if (fd_read_file(AT_FDCWD, path, MAX_LIST_BYTES, &text) != ERR_NONE)
		return -1;
	for (rest = buf_view(&text); cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		if (!cursor_eat(&line, "0::") || memmem(line.at, line.left, "/..", strlen("/..")))
			continue;
		for (size_t i = 0; i < COUNT_OF(mounts); i++) {
			(void)snprintf(path, sizeof path, "%s%.*s", mounts[i], CURSOR_ARGS(line));

			AUTO_FD int group = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

			if (group >= 0 && faccessat(group, "cgroup.controllers", F_OK, 0) == 0)
				return fd_move(&group);
		}
	}
	return -1;
}

/* 0 if it has gone, or is not ours to look at. */
static ino_t pid_namespace_of(uint64_t pid)
{
	struct stat status;
	char path[64];

	(void)snprintf(path, sizeof path, "/proc/%d/ns/pid", (int)pid);
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* With --allow-user-namespaces, a job can have PID namespaces inside its own. */
static bool is_within(uint64_t pid, ino_t wanted)
{
	struct stat status;
	char path[64];

	(void)snprintf(path, sizeof path, "/proc/%d/ns/pid", (int)pid);

	AUTO_FD int space = open(path, O_RDONLY | O_CLOEXEC);

	while (space >= 0 && fstat(space, &status) == 0) {
		if (status.st_ino == wanted)
			return true;

		AUTO_FD int inner = fd_move(&space);

		space = ioctl(inner, NS_GET_PARENT);
	}
	return false;
}

/* The processes of a group that are behind init's wall; with no `init_pid`, all of them. */
static err_t list_processes(int group, pid_t init_pid, struct strings *pids)
{
	const ino_t wanted = init_pid ? pid_namespace_of((uint64_t)init_pid) : 0;
	AUTO_BUF struct buf list = { 0 };
	struct cursor line;
	uint64_t pid;

	if (init_pid && !wanted)
		return ERR_SYS;
	TRY(fd_read_file(group, "cgroup.procs", MAX_LIST_BYTES, &list));
	for (struct cursor rest = buf_view(&list); cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		/* 0 stands for a process that we cannot see, and would mean ourselves. */
		if (cursor_decimal(line, INT_MAX, &pid) != ERR_NONE || pid == 0 ||
		    pid == (uint64_t)init_pid || (init_pid && !is_within(pid, wanted)))
			continue;
		TRY(strings_addf(pids, "%d", (int)pid));
	}
	return ERR_NONE;
}

/* With a `scope`, the group is in it, and only systemd may take processes from where they are. */
struct destination {
	int group;
	const struct scope *scope;
	const char *name;
};

static err_t move(const struct strings *pids, struct destination to)
{
	if (to.scope)
		return scope_attach(to.scope, to.name, pids);
	for (size_t i = 0; i < pids->count; i++)
		if (fd_write_file(to.group, "cgroup.procs", pids->items[i]) && errno != ESRCH)
			return ERR_SYS;
	return ERR_NONE;
}

/* Until none is left, since those not yet moved can still fork. */
static err_t move_all(int from, struct destination to, pid_t init_pid)
{
	for (unsigned sweeps = 0; sweeps < MAX_SWEEPS; sweeps++) {
		AUTO_STRINGS struct strings pids = { 0 };

		TRY(list_processes(from, init_pid, &pids));
		if (pids.count == 0)
			return ERR_NONE;
		TRY(move(&pids, to));
	}
	return ERR_LIMIT;
}

static int open_own_group(const struct freezer *freezer)
{
	return openat(freezer->parent_fd, freezer->name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static err_t make_group(struct freezer *freezer, pid_t init_pid)
{
	AUTO_FD int parent = open_group_of(init_pid);
	uint32_t noise;

	TRY(fd_random(sizeof noise, &noise));
	(void)snprintf(freezer->name, sizeof freezer->name, "postern-hold-%08x", noise);
	if (parent < 0 || mkdirat(parent, freezer->name, S_IRWXU) < 0)
		return ERR_SYS;
	freezer->parent_fd = fd_move(&parent);
	freezer->on = true;
	return ERR_NONE;
}

err_t freezer_freeze(struct freezer *freezer, pid_t init_pid)
{
	/* The job begins in our group, and an earlier hold may have left part of it there. */
	AUTO_FD int ours = open_group_of(getpid());

	if (make_group(freezer, init_pid) != ERR_NONE) {
		TRY(ours < 0 ? ERR_SYS : scope_start(init_pid, &freezer->scope));
		TRY(make_group(freezer, init_pid));
	}

	AUTO_FD int group = open_own_group(freezer);
	err_t err = fd_write_file(group, "cgroup.freeze", "1");

	freezer->scope.deadline_ms = clock_ms() + SCOPE_WAIT_MS;
	if (err == ERR_NONE && *freezer->scope.name)
		err = move_all(ours, (struct destination){ group, &freezer->scope, freezer->name },
			       init_pid);
	if (err == ERR_NONE)
		err = move_all(freezer->parent_fd, (struct destination){ .group = group },
			       init_pid);
	if (err != ERR_NONE)
		freezer_thaw(freezer);
	return err;
}

void freezer_thaw(struct freezer *freezer)
{
	if (!freezer->on)
		return;

	AUTO_FD int group = open_own_group(freezer);

	/* Leaving the group thaws a process. Any that cannot leave are thawed in it. */
	if (move_all(group, (struct destination){ .group = freezer->parent_fd }, 0) == ERR_NONE ||
	    fd_write_file(group, "cgroup.freeze", "0") == ERR_NONE)
		(void)unlinkat(freezer->parent_fd, freezer->name, AT_REMOVEDIR);
	fd_drop(&freezer->parent_fd);
	freezer->on = false;
}

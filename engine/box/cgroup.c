#include "box/cgroup.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_TEXT_BYTES = 1 << 16 };

static int open_group(const char *path)
{
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool find_line(struct cursor text, const char *prefix, struct cursor *rest)
{
	while (cursor_until(&text, '\n', rest) == ERR_NONE)
		if (cursor_eat(rest, prefix))
			return true;
	return false;
}

static bool can_hold(const char *path, struct box_cgroup_limits limits)
{
	AUTO_FD int group = open_group(path);
	AUTO_BUF struct buf enabled = { 0 };

	if (group < 0 || faccessat(group, ".", W_OK, 0) < 0 ||
	    faccessat(group, "cgroup.procs", W_OK, 0) < 0 ||
	    fd_read_file(group, "cgroup.subtree_control", MAX_TEXT_BYTES, &enabled) != ERR_NONE)
		return false;
	return (!limits.memory_bytes || strstr(buf_text(&enabled), "memory")) &&
	       (!limits.tasks || strstr(buf_text(&enabled), "pids"));
}

/* Only the topmost group may hold both processes and limited groups; so it is mostly a sibling. */
err_t box_cgroup_find_parent(const char *mount, struct cursor own, struct box_cgroup_limits limits,
			     struct why *why, char out[PATH_MAX])
{
	struct cursor below;

	if (find_line(own, "0::/", &below) && !memmem(below.at, below.left, "..", 2) &&
	    snprintf(out, PATH_MAX, "%s/%.*s", mount, CURSOR_ARGS(below)) < PATH_MAX / 2) {
		*strrchr(out, '/') = '\0';
		if (can_hold(out, limits))
			return ERR_NONE;
	}
	return FAIL(why, ERR_REFUSED, "no cgroup v2 with the %s controller is delegated to you",
		    limits.memory_bytes ? "memory" : "pids");
}

static err_t set(const struct box_cgroup *cgroup, const char *name, uint64_t value, struct why *why)
{
	AUTO_FD int group = open_group(cgroup->path);
	char text[32];

	(void)snprintf(text, sizeof text, "%" PRIu64, value);
	if (group < 0 || fd_write_file(group, name, text) != ERR_NONE)
		return FAIL_SYS(why, "cannot write %s/%s", cgroup->path, name);
	return ERR_NONE;
}

err_t box_cgroup_limit(const struct box_cgroup *cgroup, struct box_cgroup_limits limits,
		       struct why *why)
{
	if (limits.tasks)
		TRY(set(cgroup, "pids.max", limits.tasks, why));
	if (!limits.memory_bytes)
		return ERR_NONE;
	TRY(set(cgroup, "memory.max", limits.memory_bytes, why));

	const err_t err = set(cgroup, "memory.swap.max", 0, why);

	/* That file is missing where the kernel keeps no account of swap. */
	return err != ERR_NONE && errno == ENOENT ? ERR_NONE : err;
}

err_t box_cgroup_make(struct box_cgroup *cgroup, struct box_cgroup_limits limits, struct why *why)
{
	AUTO_BUF struct buf own = { 0 };
	char path[PATH_MAX];
	uint64_t noise;

	if (fd_read_file(AT_FDCWD, "/proc/self/cgroup", MAX_TEXT_BYTES, &own) != ERR_NONE ||
	    fd_random(sizeof noise, &noise) != ERR_NONE)
		return FAIL_SYS(why, "cannot find Postern's own cgroup");
	TRY(box_cgroup_find_parent("/sys/fs/cgroup", buf_view(&own), limits, why, path));

	const size_t len = strlen(path);

	(void)snprintf(path + len, sizeof path - len, "/postern-%016" PRIx64, noise);
	if (mkdir(path, S_IRWXU) < 0)
		return FAIL_SYS(why, "cannot make the cgroup %s", path);
	memcpy(cgroup->path, path, sizeof path);
	return box_cgroup_limit(cgroup, limits, why);
}

err_t box_cgroup_join(const struct box_cgroup *cgroup, pid_t pid, struct why *why)
{
	return cgroup->path[0] ? set(cgroup, "cgroup.procs", (uint64_t)pid, why) : ERR_NONE;
}

uint64_t box_cgroup_kills(const struct box_cgroup *cgroup)
{
	AUTO_FD int group = cgroup->path[0] ? open_group(cgroup->path) : -1;
	AUTO_BUF struct buf events = { 0 };
	struct cursor count;
	uint64_t kills;

	if (group < 0 ||
	    fd_read_file(group, "memory.events", MAX_TEXT_BYTES, &events) != ERR_NONE ||
	    !find_line(buf_view(&events), "oom_kill ", &count) ||
	    cursor_decimal(count, UINT64_MAX, &kills) != ERR_NONE)
		return 0;
	return kills;
}

void box_cgroup_remove(struct box_cgroup *cgroup)
{
	if (cgroup->path[0])
		(void)rmdir(cgroup->path);
	cgroup->path[0] = '\0';
}

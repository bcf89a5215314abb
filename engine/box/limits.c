#include "box/limits.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/text.h"
#include "record/fields.h"
#include "wall/scope.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

/* With less, init or the first command would not start. */
enum { LEAST_MEMORY_BYTES = 16 << 20, LEAST_DISK_BYTES = 1 << 20 };

/* The kernel exempts the machine's root, whatever a user namespace calls it; so try. */
static bool process_limit_binds(void)
{
	const pid_t child = child_fork();

	if (child == 0) {
		const struct rlimit none = { 0, 0 };
		const pid_t grandchild = setrlimit(RLIMIT_NPROC, &none) < 0 ? 0 : fork();

		(void)child_end(grandchild, 0);
		_exit(grandchild < 0 && errno == EAGAIN ? 0 : 1);
	}
	return child_succeeds(child, clock_ms() + CHILD_TRIAL_MS);
}

static err_t check_least(const struct limits *wanted, struct why *why)
{
	if ((wanted->memory_bytes && wanted->memory_bytes < LEAST_MEMORY_BYTES) ||
	    (wanted->process_memory_bytes && wanted->process_memory_bytes < LEAST_MEMORY_BYTES))
		return FAIL(why, ERR_REFUSED, "a limit on memory must be at least 16MiB");
	if (wanted->disk_bytes && wanted->disk_bytes < LEAST_DISK_BYTES)
		return FAIL(why, ERR_REFUSED, "the limit on disk must be at least 1MiB");
	return ERR_NONE;
}

static err_t make_cgroup(struct box_limits *limits, struct why *why)
{
	const struct box_cgroup_limits wanted = {
		.memory_bytes = limits->wanted.memory_bytes,
		.tasks = limits->counts_by_cgroup ? limits->wanted.processes + 1 : 0,
	};

	if (!wanted.memory_bytes && !wanted.tasks)
		return ERR_NONE;

	err_t err = box_cgroup_make(&limits->cgroup, wanted, why);

	if (err == ERR_REFUSED && scope_start(getpid(), &(struct scope){ 0 }) == ERR_NONE)
		err = box_cgroup_make(&limits->cgroup, wanted, why);
	if (err == ERR_NONE)
		return ERR_NONE;
	if (wanted.memory_bytes)
		return FAIL(
			why, ERR_REFUSED,
			"the limit on memory cannot be enforced: %s. Start Postern from a login "
			"in which `busctl --user` reaches systemd, or limit each process with "
			"--process-memory",
			why->text);
	return FAIL(why, ERR_REFUSED,
		    "the limit on processes cannot be enforced for root: %s. Run Postern as an "
		    "ordinary user",
		    why->text);
}

err_t box_limits_prepare(struct box_limits *limits, const struct limits *wanted, struct why *why)
{
	limits->wanted = *wanted;
	TRY(check_least(wanted, why));
	limits->counts_by_cgroup = wanted->processes > 0 && !process_limit_binds();
	return make_cgroup(limits, why);
}

/* The hard limit too, which nothing behind the wall may raise. */
static bool lower(pid_t pid, __rlimit_resource_t resource, uint64_t most)
{
	struct rlimit limit;

	if (most == 0)
		return true;
	if (prlimit(pid, resource, NULL, &limit) < 0)
		return false;
	limit.rlim_cur = limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
	return prlimit(pid, resource, &limit, NULL) == 0;
}

err_t box_limits_apply(struct box_limits *limits, pid_t init_pid, struct why *why)
{
	const struct limits *wanted = &limits->wanted;

	/* Processes are counted for each user namespace, and init and a mediator are among them. */
	if (!lower(init_pid, RLIMIT_NPROC,
		   wanted->processes ? wanted->processes + 1 + limits->has_mediator : 0) ||
	    !lower(init_pid, RLIMIT_AS, wanted->process_memory_bytes) ||
	    !lower(init_pid, RLIMIT_FSIZE, wanted->disk_bytes))
		return FAIL_SYS(why, "cannot set the job's limits");
	TRY(box_cgroup_join(&limits->cgroup, init_pid, why));
	if (wanted->disk_bytes == 0)
		return ERR_NONE;
	return box_meter_start(&limits->measured, wanted->disk_bytes, why, &limits->meter_pid,
			       &limits->alarm_fd);
}

static void stop_meter(struct box_limits *limits)
{
	(void)child_end(limits->meter_pid, SIGKILL);
	limits->meter_pid = 0;
}

bool box_limits_take_kills(struct box_limits *limits, struct buf *fields)
{
	const uint64_t kills = box_cgroup_kills(&limits->cgroup);

	if (kills <= limits->kills)
		return false;
	fields_number(fields, "count", kills - limits->kills);
	fields_number(fields, "limit_bytes", limits->wanted.memory_bytes);
	limits->kills = kills;
	return true;
}

err_t box_limits_end(struct box_limits *limits, struct strings *lines)
{
	AUTO_BUF struct buf size = { 0 };

	stop_meter(limits);
	if (limits->kills == 0)
		return ERR_NONE;
	text_add_size(&size, limits->wanted.memory_bytes);
	TRY(buf_status(&size));
	return strings_addf(lines,
			    "the limit on memory killed %" PRIu64 " process%s; it is %s, and "
			    "--memory raises it",
			    limits->kills, limits->kills == 1 ? "" : "es", buf_text(&size));
}

void box_limits_fini(struct box_limits *limits)
{
	stop_meter(limits);
	fd_drop(&limits->alarm_fd);
	strings_fini(&limits->measured);
	box_cgroup_remove(&limits->cgroup);
}

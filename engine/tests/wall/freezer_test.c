/* The freezer, on a stand-in for the control groups and for the processes in them. */
#include "base/buf.h"
#include "tests/support/trial/machine.h"
#include "wall/freezer.h"

#include <sys/mman.h>

enum { INIT = 10, JOB = 11, NESTED = 12, OUTSIDER = 13, GONE = 14, PROCESSES = 15 };
#define GROUP "/sys/fs/cgroup/ours"

static struct {
	bool held[PROCESSES], frozen, writes_freeze, writes_to_hold;
	unsigned forks; /* so many times, the job is found outside again */
} groups;

static bool control_groups(struct call *call)
{
	const bool is_hold = !is_open_at((int)call->arguments[0], GROUP);
	const char *text = call_pointer(call, 1);

	if (call_is(call, "ioctl"))
		return call_gives(call, is_open_at((int)call->arguments[0], "/proc/12/ns/pid")
						? open("/proc/10/ns/pid", O_RDONLY | O_CLOEXEC)
						: -EPERM);
	if (call_is(call, "write") && groups.writes_freeze)
		groups.frozen = *text == '1';
	else if (call_is(call, "write"))
		groups.held[strtoul(text, NULL, 10) % PROCESSES] = groups.writes_to_hold;
	if (!call_is(call, "openat cgroup.procs,openat cgroup.freeze"))
		return false;
	if (fcntl((int)call->arguments[0], F_GETFD) < 0)
		return call_gives(call, -errno);

	const int list = memfd_create("list", MFD_CLOEXEC);

	groups.writes_freeze = call_is(call, "openat cgroup.freeze");
	groups.writes_to_hold = is_hold;
	if (!is_hold && !(call->arguments[2] & O_WRONLY) && groups.forks > 0) {
		groups.held[JOB] = false;
		groups.forks--;
	}
	CHECK(dprintf(list, "0\nnonsense\n") > 0);
	for (int pid = INIT; pid < PROCESSES; pid++)
		CHECK(groups.held[pid] != is_hold || dprintf(list, "%d\n", pid) > 0);
	CHECK(lseek(list, 0, SEEK_SET) == 0);
	return call_gives(call, list);
}

static void prepare(void)
{
	mount_memory("/proc");
	lay_out("/proc/10/ns/pid /proc/11>10 /proc/12/ns/pid /proc/13/ns/pid /proc/0>10 "
		"/sys/fs/cgroup/unified/ours/ /sys/fs/cgroup/other/cgroup.controllers " GROUP
		"/cgroup.controllers /proc/10/cgroup=/other\n0::/../cgroup/other\n0::/ours\n");
	trial_stand_in = control_groups;
}

static bool holds(bool the_job)
{
	for (int pid = 0; pid < PROCESSES; pid++)
		if (groups.held[pid] != (the_job && (pid == JOB || pid == NESTED)))
			return false;
	return !!strstr(names_in(GROUP), "postern-hold-") == the_job && (!the_job || groups.frozen);
}

TRIAL(freezer, it_holds_all_behind_the_wall_or_nothing, .machine = true, .sweeps = true,
      .survived = "open,fstat,ioctl,faccessat",
      .unexplained = "open,faccessat,openat,read,malloc,getrandom,stat,write")
{
	struct freezer freezer = { 0 };

	prepare();
	if (!SUCCEEDS_QUIETLY(freezer_freeze(&freezer, INIT))) {
		CHECK(!freezer.on && holds(false));
		return;
	}
	/* A process that cannot be looked at is taken for another's. */
	CHECK(freezer.on && (holds(true) || trial_struck("open /ns/pid,fstat,ioctl")));
	for (unsigned turn = 0; turn < 2; turn++) {
		(void)WATCHED((freezer_thaw(&freezer), 0));
		CHECK(!freezer.on && holds(false) && fcntl(STDERR_FILENO, F_GETFD) >= 0);
	}
}

TRIAL(freezer, a_job_that_forks_on_is_followed_so_far, .machine = true)
{
	struct freezer freezer = { 0 };

	prepare();
	freezer_thaw(&freezer);
	CHECK(is_open_at(STDIN_FILENO, "/dev/null"));
	groups.forks = 99;
	CHECK(WATCHED(freezer_freeze(&freezer, INIT)) == ERR_NONE && holds(true));
	(void)WATCHED((freezer_thaw(&freezer), 0));
	groups.forks = 100;
	CHECK(WATCHED(freezer_freeze(&freezer, INIT)) == ERR_LIMIT && holds(false));
	CHECK(FAILING("write#2", ESRCH, freezer_freeze(&freezer, INIT)) == ERR_NONE && holds(true));
	(void)FAILING("write", EIO, (freezer_thaw(&freezer), 0));
	CHECK(!groups.frozen && !strstr(names_in(GROUP), "postern-hold-"));
}

TRIAL(freezer, the_unified_tree_comes_first_and_no_other_will_do, .machine = true, .keeps = true)
{
	struct freezer freezer = { 0 };

	prepare();
	CHECK(unlink(GROUP "/cgroup.controllers") == 0);
	CHECK(WATCHED(freezer_freeze(&freezer, INIT)) == ERR_SYS && !freezer.on);
	lay_out(GROUP "/cgroup.controllers /sys/fs/cgroup/unified/ours/cgroup.controllers");
	CHECK(WATCHED(freezer_freeze(&freezer, INIT)) == ERR_NONE);
	CHECK(is_open_at(freezer.parent_fd, "/sys/fs/cgroup/unified/ours"));
}

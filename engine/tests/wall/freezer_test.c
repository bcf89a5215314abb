/* The freezer, on a stand-in for the control groups and for the processes in them. */
#include "base/child.h"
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
	CHECK(clearenv() == 0);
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
      .survived = "open,fstat,ioctl,faccessat,openat /proc/1/cgroup",
      .unexplained = "open,faccessat,openat,read,malloc,getrandom,stat,write,reallocarray,strdup,"
		     "strndup")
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

static struct {
	struct buf calls;
	bool is_deaf, refuses_all;
	long now_ms;
} manager;

static void attach(char *const *pids)
{
	for (; *pids; pids++)
		groups.held[strtoul(*pids, NULL, 10) % PROCESSES] = true;
}

/* The exit code of busctl. The new scope is the group that the stand-in knows, by another name. */
static int call_manager(const struct child_plan *plan)
{
	const char *name = plan->argv[8];
	bool has_gone = manager.refuses_all;
	char text[128];

	CHECK(!strcmp(plan->path, "/usr/bin/busctl") && !plan->envp[1]);
	CHECK(plan->streams[0] < 0 && plan->streams[1] < 0 && plan->streams[2] < 0);
	CHECK_TEXT(plan->envp[0], "XDG_RUNTIME_DIR=/run/user");
	CHECK(strlen(name) == strlen("postern-01234567.scope"));
	for (char *const *word = plan->argv; *word; word++) {
		buf_addf(&manager.calls, "%s ", *word == name ? "NAME" : *word);
		has_gone |= !strcmp(*word, "14");
	}
	if (has_gone || manager.is_deaf)
		return has_gone;
	if (!strcmp(plan->argv[6], "AttachProcessesToUnit")) {
		attach(plan->argv + 11);
		return 0;
	}
	(void)snprintf(text, sizeof text, "/sys/fs/cgroup/%s>ours /proc/10/cgroup=0::/%s\n", name,
		       name);
	lay_out(text);
	return 0;
}

static bool with_systemd(struct call *call)
{
	if (call_is(call, "clock_gettime")) {
		*(struct timespec *)call_pointer(call, 1) =
			(struct timespec){ 1000 + manager.now_ms / 1000,
					   manager.now_ms % 1000 * 1000000 };
		return call_gives(call, 0);
	}
	if (call_is(call, "poll") && !call->arguments[0]) {
		manager.now_ms += 500L * (int)call->arguments[2];
		return call_gives(call, 0);
	}
	CHECK(!call_is(call, "poll") || (int)call->arguments[2] == 30000 || trial_struck(NULL));
	if (!call_is(call, "clone"))
		return control_groups(call);

	/* What a child starts from begins with its plan. */
	const int code = call_manager(*(const struct child_plan **)call_pointer(call, 3));
	const pid_t child = fork();

	if (child == 0)
		trial_exit(code);
	return call_gives(call, child);
}

static void prepare_systemd(void)
{
	prepare();
	lay_out("/proc/1/cgroup=0::/ours\n");
	CHECK(setenv("XDG_RUNTIME_DIR", "/run/user", 1) == 0);
	trial_stand_in = with_systemd;
}

#define CALL                                                                     \
	"busctl --user call org.freedesktop.systemd1 /org/freedesktop/systemd1 " \
	"org.freedesktop.systemd1.Manager "

TRIAL(freezer, where_our_group_is_roots_systemd_makes_a_scope, .machine = true)
{
	struct freezer freezer = { 0 };
	char wanted[512];

	prepare_systemd();
	CHECK(FAILING("mkdirat", EACCES, freezer_freeze(&freezer, INIT)) == ERR_NONE &&
	      holds(true));
	(void)snprintf(
		wanted, sizeof wanted,
		CALL "StartTransientUnit ssa(sv)a(sa(sv)) NAME fail 3 PIDs au 1 10 Delegate b true "
		     "CollectMode s inactive-or-failed 0 " CALL
		     "AttachProcessesToUnit ssau NAME /%s 2 11 12 ",
		freezer.name);
	CHECK_TEXT(buf_text(&manager.calls), wanted);
	(void)WATCHED((freezer_thaw(&freezer), 0));
	CHECK(holds(false) && FAILING("clone", EIO, freezer_freeze(&freezer, INIT)) &&
	      holds(false));
	CHECK(FAILING("write", EIO, freezer_freeze(&freezer, INIT)) && holds(false));
	manager.refuses_all = true;
	CHECK(FAILING("mkdirat", EACCES, freezer_freeze(&freezer, INIT)) == ERR_REFUSED &&
	      holds(false));
}

TRIAL(scope, it_is_waited_for_30_seconds_and_never_asked_for_by_root, .machine = true,
      .sweeps = true, .unexplained = "waitpid,pidfd_open,poll")
{
	struct scope scope = { "", 0 };

	prepare_systemd();
	if (!SUCCEEDS_QUIETLY(scope_start(INIT, &scope)))
		return;
	CHECK(strstr(text_of("/proc/10/cgroup"), scope.name) && *scope.name);
	manager.is_deaf = true;
	CHECK(WATCHED(scope_start(INIT, &scope)) == ERR_LIMIT && manager.now_ms == 30000);
	CHECK(umount("/proc") == 0);
	become_user(0, 0);
	CHECK(WATCHED(scope_start(INIT, &scope)) == ERR_CLOSED);
}

TRIAL(scope, a_process_that_has_gone_keeps_no_other_out, .machine = true, .sweeps = true,
      .unexplained = "waitpid,pidfd_open,poll")
{
	const struct scope scope = { "postern-01234567.scope", 1030000 };
	char *pids[] = { "1", "2", "14", "3", "4", "5", "6", "7", "8" };
	AUTO_BUF struct buf counts = { 0 };

	prepare_systemd();
	if (!SUCCEEDS_QUIETLY(scope_attach(&scope, "hold", &(struct strings){ pids, 9, 9 })))
		return;
	for (int pid = 0; pid < PROCESSES; pid++)
		CHECK(groups.held[pid] == (pid >= 1 && pid <= 8));
	for (const char *at = buf_text(&manager.calls); (at = strstr(at, "/hold ")); at++)
		buf_add(&counts, at + strlen("/hold"), 2);
	CHECK_TEXT(buf_text(&counts), " 9 4 2 4 2 1 2 4");
}

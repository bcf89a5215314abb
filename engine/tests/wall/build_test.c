/* The wall as a whole, up to the moment at which it would start init. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "tests/support/trial/landlock.h"
#include "wall/filters.h"
#include "wall/refusals.h"
#include "wall/wall.h"

#include <sys/prctl.h>
#include <sys/socket.h>

enum { NET = -1, BOUND = 0, OVERLAID = 1 };

static const struct {
	int abi, box;
	bool allow_sockets, can_mediate, allow_namespaces, as_root;
	enum unix_sockets sockets;
	unsigned filter;
	uint64_t handled;
} walls[] = {
	{ 9, BOUND, .sockets = UNIX_SOCKETS_OWN, .handled = ALL_FILE_RIGHTS | MAY_RESOLVE },
	{ 9, NET, .can_mediate = true, .sockets = UNIX_SOCKETS_OWN,
	  .handled = MAY_RESOLVE | MAY_REFER },
	{ 9, NET, .allow_sockets = true, .sockets = UNIX_SOCKETS_ALL },
	{ 7, NET, .sockets = UNIX_SOCKETS_REFUSED, .filter = FILTER_NO_UNIX_SOCKETS },
	{ 7, BOUND, .can_mediate = true, .allow_namespaces = true, .sockets = UNIX_SOCKETS_MEDIATED,
	  .filter = FILTER_MEDIATED | FILTER_USER_NAMESPACES, .handled = ALL_FILE_RIGHTS },
	{ 7, OVERLAID, .as_root = true, .sockets = UNIX_SOCKETS_OWN, .filter = FILTER_PRETENDS_ROOT,
	  .handled = ALL_FILE_RIGHTS },
};

static bool was_entered, is_filtered;
static struct wall wall;

static err_t enter(UNUSED const struct private_view *self, UNUSED const struct view *view,
		   struct why *reason)
{
	was_entered = true;
	return access("/", F_OK) < 0 ? FAIL_SYS(reason, "no view") : ERR_NONE;
}

static err_t grant(UNUSED const struct private_view *self, const struct landlock *landlock,
		   struct why *reason)
{
	return landlock_grant(landlock, "/work", MAY_READ, reason);
}

static void check_init(int program)
{
	const bool is_box = walls[trial_row].box != NET, as_root = walls[trial_row].as_root;
	int death = 0;

	CHECK(is_open_at(program, is_box ? "/bin/box-init" : "/bin/postern-init"));
	CHECK(getpid() == 1 && getsid(0) == 1 && !prctl(PR_GET_PDEATHSIG, &death) &&
	      death == SIGKILL);
	CHECK(geteuid() == (as_root ? 0 : TRIAL_USER) && getegid() == (as_root ? 0 : TRIAL_GROUP));
	CHECK(!own_capabilities().permitted == !as_root && is_filtered && domain.entered == 1);
	CHECK(domain.handled == walls[trial_row].handled &&
	      is_open_at(open(".", O_PATH | O_CLOEXEC), "/work"));
	CHECK(granted("/work") == (is_box ? MAY_READ : 0));
	CHECK(granted("/") == (is_box ? 0 : domain.handled & MAY_REFER));
	CHECK(was_entered == is_box && is_box == (access("/state/key", F_OK) == 0));
	CHECK(is_open_at(0, "/dev/null") && is_open_at(1, "/dev/zero") &&
	      is_open_at(2, "/dev/null"));
	CHECK(fchmod(1, 0666) < 0 && errno == EROFS && fcntl(PROGRAM_CHANNEL_FD, F_GETFD) == 0);
	for (int fd = PROGRAM_CHANNEL_FD + 1; fd < 64; fd++)
		CHECK(fcntl(fd, F_GETFD) != 0);
	CHECK_TEXT(text_of("/exec"), walls[trial_row].allow_namespaces ? "" : "exec unconfined");
	*(bool *)trial_shared() = true;
}

static bool kernel(struct call *call)
{
	if (call_is(call, "readlink /proc/self/exe"))
		return call_gives(call, snprintf(call_pointer(call, 1), 64, "/bin/postern"));
	if (call_is(call, "openat apparmor/current,openat apparmor/exec"))
		return call_gives(call, open(strrchr(call->path, '/'), O_RDWR | O_CLOEXEC));
	/* Capture has tests of its own, and its rules are slow to take down. */
	if (call_is(call, "socket") && (int)call->arguments[2] == 12 && trial_row != 1)
		return call_gives(call, -EPROTONOSUPPORT);
	if (call_is(call, "seccomp")) {
		const struct sock_fprog *whole = call_pointer(call, 2);
		const struct sock_fprog *own = filters_for_jobs[walls[trial_row].filter];

		is_filtered = whole->len >= own->len &&
			      !memcmp(whole->filter + whole->len - own->len, own->filter,
				      own->len * sizeof *own->filter);
		return call_gives(call, open("/listener", O_RDONLY | O_CLOEXEC));
	}
	/* The supervisor's wait for the wall. */
	if (wall.init_pid > 0 && call_waits_for(call, wall.enforced ? 60000 : 10000, -1))
		return true;
	if (!call_is(call, "execveat"))
		return landlock_stand_in(call);
	check_init((int)call->arguments[0]);
	trial_exit(0);
}

static err_t build(void)
{
	static struct policy policy = { .wall = WALL_NET };
	const struct view view = { .state_folder = "/state" };
	const struct private_view box = { enter, grant, "box-init",
					  walls[trial_row].box == OVERLAID };
	const struct wall_plan plan = { .policy = &policy,
					.view = &view,
					.private_view = walls[trial_row].box == NET ? NULL : &box,
					.folder = "/work",
					.reopened_streams = 1 << STDOUT_FILENO,
					.can_mediate = walls[trial_row].can_mediate };

	policy.allow_unix_sockets = walls[trial_row].allow_sockets;
	policy.allow_user_namespaces = walls[trial_row].allow_namespaces;
	policy.box.root = walls[trial_row].as_root;
	TRY(wall_start(&wall, &plan, &cause));
	return wall_await(&wall, &cause);
}

static void prepare(void)
{
	lay_out("/bin/postern-init /bin/box-init /work/ /state/key /listener");
	/* It passes both for Postern's AppArmor profile and for one that is in the way. */
	CHECK(put_text("/current", "postern (unconfined) (enforce)") && put_text("/exec", ""));

	const int zero = open("/dev/zero", O_RDWR);

	/* The last is another of the supervisor's, which init must not get. */
	CHECK(dup2(zero, 0) == 0 && dup2(zero, 1) == 1 && dup2(zero, 4) == 4 && close(zero) == 0);
	trial_stand_in = kernel;
	domain.abi = walls[trial_row].abi;
	wall_init(&wall);
}

static bool init_started(void)
{
	siginfo_t end;

	CHECK(waitid(P_PID, (id_t)wall.init_pid, &end, WEXITED | WNOWAIT) == 0);
	CHECK(end.si_status == (*(bool *)trial_shared() ? 0 : EXIT_NO_WALL));
	return *(bool *)trial_shared();
}

TRIAL(wall, each_policy_and_kernel_gets_its_own, .machine = true, .rows = COUNT_OF(walls))
{
	prepare();
	CHECK(WATCHED(build()) == ERR_NONE && init_started() && wall.enforced);
	CHECK(wall.unix_sockets == walls[trial_row].sockets &&
	      is_open_at(wall.notify_fd, "/listener"));
	CHECK((wall.network.capture_fd < 0) == !!*wall.network.no_capture.text);
	CHECK(trial_row == 1 || strstr(wall.network.no_capture.text, "not supported"));
	CHECK(wall.network.ipv6 == (access("/proc/sys/net/ipv6", F_OK) == 0));
	CHECK(listeners_port(&wall.network.listeners, LISTENER_HTTP) == HTTP_PROXY_PORT);
	wall_fini(&wall);
	CHECK(wall.init_pid == 0 && wait(NULL) < 0 && is_open_at(0, "/dev/zero"));
	for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
		CHECK(fd == 4 || fcntl(fd, F_GETFD) < 0);
}

static const struct {
	const char *failing;
	int error;
	const char *said;
} steps[] = {
	{ "landlock_create_ruleset", EIO, "cannot ask the kernel about Landlock" },
	{ "readlink", EIO, "cannot find Postern's own folder" },
	{ "socketpair", EIO, "cannot make a channel to init" },
	{ "clone", EIO, "cannot make user namespaces: Input/output error. Use a kernel" },
	{ "prctl", EIO, "ended or stalled" },
	{ "setsid", EIO, "ended or stalled" },
	{ "dup2", EIO, "ended or stalled" },
	{ "fcntl", EIO, "ended or stalled" },
	{ "close_range", EIO, "ended or stalled" },
	{ "open box-init", EIO, "must stay together" },
	{ "open /dev/null", EIO, "cannot open /dev/null" },
	{ "openat uid_map", EIO, "the new user namespace: Input/output error. Use a kernel" },
	{ "socket", EPERM, "loopback interface: Operation not permitted. " },
	{ "socket", EACCES, "loopback interface: Permission denied. " },
	{ "socket", EIO, "loopback interface: Input/output error" },
	{ "realpath", EIO, "cannot find the device of standard stream 1" },
	{ "access /", EIO, "no view" },
	{ "access /", EPERM, "no view: Operation not permitted. To go on, start Postern outside" },
	{ "openat exec", EIO, "cannot keep Postern's AppArmor profile from the job" },
	{ "chdir", EIO, "the job cannot enter /work" },
	{ "capset", EIO, "cannot drop the job's capabilities" },
	{ "landlock_create_ruleset#3", EIO, "cannot make a Landlock ruleset" },
	{ "landlock_add_rule", EIO, "cannot grant /work" },
	{ "landlock_restrict_self", EIO, "cannot enter the Landlock domain" },
	{ "seccomp", EIO, "system-call filter: Input/output error. This kernel" },
	{ "seccomp", EBUSY, "An outer sandbox already listens" },
	{ "sendmsg", EIO, "cannot hand over the wall's sockets" },
};

TRIAL(wall, init_never_starts_once_a_step_has_failed, .machine = true)
{
	prepare();
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		CHECK(FAILING(steps[i].failing, steps[i].error, build()) != ERR_NONE);
		CHECK_SAID(steps[i].said);
		CHECK(!strstr(cause.text, "loopback interface: Input/output error."));
		CHECK(wall.init_pid == 0 || !init_started());
		wall_fini(&wall);
		wall_init(&wall);
	}
}

TRIAL(wall, a_report_that_is_cut_short_or_lacks_the_listener_is_no_wall)
{
	const uint8_t whole[] = { UNIX_SOCKETS_OWN, 1, 0, 0 };

	/* Each prefix and the whole, then without its descriptor, then of another type. */
	for (size_t turn = 0; turn <= sizeof whole + 2; turn++) {
		struct channel builder;
		int pair[2];

		CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
		wall_init(&wall);
		wall.enforced = true;
		channel_init(&wall.init, pair[0], 64);
		channel_init(&builder, pair[1], 0);
		channel_put(&builder, turn == sizeof whole + 2 ? INIT_MADE : INIT_BUILT,
			    cursor_of(whole, turn < sizeof whole ? turn : sizeof whole));
		CHECK(!channel_drain(&builder, pair, turn != sizeof whole + 1, CLOCK_NEVER));
		if (turn == sizeof whole)
			trial_vacate(STDIN_FILENO);
		CHECK(wall_await(&wall, &cause) == (turn == sizeof whole ? ERR_NONE : ERR_SYNTAX));
	}
}

/* An init that has stopped, and leaves a mark if it gets to see its channel close. */
static bool stopped_init(struct call *call)
{
	if (!call_is(call, "clone"))
		return call_is(call, "bind,listen") ? call_gives(call, 0) : kernel(call);

	const pid_t child = fork();

	if (child != 0)
		return call_gives(call, waitpid(child, NULL, WUNTRACED));
	(void)raise(SIGSTOP);
	*(bool *)trial_shared() = true;
	trial_exit(0);
}

TRIAL(wall, with_none_init_is_let_end_by_itself, .machine = true, .sweeps = true,
      .survived = "setsockopt,openat current,read,malloc")
{
	const struct policy policy = { .wall = WALL_NONE };

	prepare();
	trial_stand_in = stopped_init;
	if (SUCCEEDS(wall_start(&wall, &(struct wall_plan){ .policy = &policy }, &cause))) {
		CHECK(wall_await(&wall, &cause) == ERR_NONE && !wall.enforced);
		CHECK(wall.unix_sockets == UNIX_SOCKETS_ALL && wall.network.listeners.count == 2);
		CHECK(trial_struck(NULL) || *text_of("/exec"));
		(void)WATCHED((wall_stop(&wall), 0));
		CHECK(*(bool *)trial_shared() && wait(NULL) < 0);
	}
	wall_fini(&wall);
}

/* postern-mediator itself, from its orders to its end. */
#include "tests/support/trial/landlock.h"

int run_mediator(void);
#define main run_mediator
#include "mediator/main_mediator.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include <sys/socket.h>

static const char *const spaces[] = { "user", "mnt", "net", "ipc" };
static ino_t jobs_spaces[COUNT_OF(spaces)];
static bool is_filtered;

static ino_t space_of(pid_t pid, size_t index)
{
	char path[32];

	(void)snprintf(path, sizeof path, "%d/ns/%s", pid, spaces[index]);
	return status_of(path).st_ino;
}

static void check_confinement(void)
{
	const struct capabilities left = own_capabilities();
	struct rlimit files;
	int death = 0;

	CHECK(left.effective == 1 << CAP_SYS_PTRACE && is_filtered && prctl(PR_GET_DUMPABLE) == 0);
	CHECK(left.permitted == (1 << CAP_SYS_PTRACE | 1 << CAP_NET_ADMIN));
	CHECK(prctl(PR_GET_PDEATHSIG, &death) == 0 && death == SIGKILL);
	CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur == files.rlim_max);
	CHECK(status_of(".").st_ino == status_of("..").st_ino);
	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		CHECK(space_of(getpid(), i) == jobs_spaces[i]);
}

static bool kernel(struct call *call)
{
	if (call_is(call, "seccomp"))
		return is_filtered = call_gives(call, 0);
	if (call_is(call, "poll") && call->arguments[1] == 2)
		check_confinement();
	return landlock_stand_in(call);
}

static const struct {
	const char *failing, *said;
} steps[] = {
	{ NULL, "" },
	{ "poll#2", "" },
	{ "getrlimit", "cannot open what it needs" },
	{ "setrlimit", "cannot open what it needs" },
	{ "socketpair", "cannot open what it needs" },
	{ "recvmsg", "got no orders" },
	{ NULL, "got no orders" },
	{ "setns", "cannot enter the job's user namespace" },
	{ "unshare", "cannot enter the job's user namespace" },
	{ "open_tree", "cannot enter the job's mounts: Input/output error" },
	{ "setns#2", "cannot enter the job's mounts" },
	{ "fchdir", "cannot enter the job's mounts" },
	{ "prctl", "cannot shield the mediator" },
	{ "prctl#2", "cannot shield the mediator" },
	{ "seccomp", "cannot confine the mediator" },
	{ "capset#2", "cannot confine the mediator" },
};

static pid_t start_job(void)
{
	const long all = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC;
	const pid_t job = (pid_t)syscall(SYS_clone, all | SIGCHLD, 0, 0, 0, 0);

	trial_idle_if(job == 0);
	CHECK(chdir("/proc") == 0);
	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		jobs_spaces[i] = space_of(job, i);
	return job;
}

TRIAL(program, it_serves_only_once_it_has_joined_the_job_and_is_confined, .machine = true)
{
	CHECK(run_mediator() == EXIT_USAGE);

	const pid_t job = start_job();
	struct rlimit files;

	CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 200, files.rlim_max }) == 0);
	for (trial_row = 0; trial_row < COUNT_OF(steps); trial_row++) {
		struct channel mediator;
		struct message reply;
		int pair[2], quiet[2];

		CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(quiet) == 0);

		const pid_t child = fork();

		if (child == 0) {
			CHECK(close(pair[0]) == 0 && dup2(pair[1], PROGRAM_CHANNEL_FD) >= 0);
			trial_stand_in = kernel;
			trial_watch(false, steps[trial_row].failing, EIO);
			trial_exit(run_mediator());
		}
		CHECK(close(pair[1]) == 0);
		channel_init(&mediator, pair[0], sizeof cause);
		channel_put(&mediator, trial_row == 6 ? MEDIATOR_READY : MEDIATOR_SERVE,
			    cursor_of("", 0));
		(void)!channel_drain(&mediator,
				     (int[]){ quiet[0], (int)syscall(SYS_pidfd_open, job, 0) }, 2,
				     CLOCK_NEVER);
		CHECK(!channel_await(&mediator, clock_ms() + TRIAL_PATIENCE_MS, &reply));
		CHECK(reply.type == (*steps[trial_row].said ? MEDIATOR_FAILED : MEDIATOR_READY));
		why_format(&cause, "%.*s", CURSOR_ARGS(reply.body));
		CHECK_SAID(steps[trial_row].said);
		channel_fini(&mediator);
		CHECK(trial_status_of(child) == W_EXITCODE(trial_row ? EXIT_BROKEN : 0, 0));
	}
}

#include "base/child.h"
#include "base/fd.h"
#include "tests/support/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SHELL(script)                    \
	"sh", (char *[])                 \
	{                                \
		"sh", "-c", script, NULL \
	}

Test(child, its_status_is_kept_though_sigchld_was_ignored)
{
	const struct child_plan plan = { SHELL("exit 7"), .streams = { -1, -1, -1 } };
	int status;

	cr_assert_neq(signal(SIGCHLD, SIG_IGN), SIG_ERR);
	cr_assert_eq(child_run(&plan, clock_ms() + 60000, &status), ERR_NONE);
	cr_assert_eq(status, W_EXITCODE(7, 0));
}

Test(child, it_is_killed_at_the_deadline)
{
	const struct child_plan plan = { SHELL("exec sleep 60"), .streams = { -1, -1, -1 } };
	int status;

	cr_assert_eq(child_run(&plan, clock_ms() + 10, &status), ERR_LIMIT);
	cr_assert_eq(status, SIGKILL);
}

Test(child, a_missing_program_is_told_from_one_that_fails)
{
	const struct child_plan plan = { "/no/such", (char *[]){ "such", NULL },
					 .streams = { -1, -1, -1 } };
	int status;
	const err_t err = child_run(&plan, CLOCK_NEVER, &status);
	const int error = errno;

	cr_assert_eq(err, ERR_SYS);
	cr_assert_eq(error, ENOENT);
}

Test(child, it_is_killed_when_it_says_too_much)
{
	AUTO_BUF struct buf said = { 0 };
	int ends[2], status;
	pid_t pid;

	cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);

	AUTO_FD int ours = ends[0], theirs = ends[1];
	const struct child_plan plan = { SHELL("echo 12345; exec sleep 60"),
					 .streams = { -1, theirs, -1 } };

	cr_assert_eq(child_start(&plan, &pid), ERR_NONE);
	cr_assert_eq(child_collect(pid, ours, 5, CLOCK_NEVER, &said, &status), ERR_LIMIT);
	cr_assert_eq(status, SIGKILL);
}

/* In a process of its own, since the test runner uses the low descriptors. */
static bool succeeds_with_open(int fd, const struct child_plan *plan)
{
	const pid_t pid = child_fork();
	int status;

	if (pid == 0) {
		closefrom(STDERR_FILENO + 1);
		_exit(dup2(STDERR_FILENO, fd) < 0 || child_run(plan, CLOCK_NEVER, &status) ||
		      status != 0);
	}
	return child_succeeds(pid, clock_ms() + 60000);
}

Test(child, it_gets_nothing_that_our_own_caller_left_open)
{
	static const int left_open[] = { 3, 4, 5, 99 };
	struct child_plan none = { SHELL("for n in $(seq 3 99); do "
					 "test ! -e /proc/$$/fd/$n || exit 1; done"),
				   .streams = { -1, -1, -1 } };

	for (size_t i = 0; i < sizeof left_open / sizeof *left_open; i++) {
		none.channel_fd = left_open[i];
		cr_expect_not(succeeds_with_open(left_open[i], &none), "control %d", left_open[i]);
		none.channel_fd = 0;
		cr_expect(succeeds_with_open(left_open[i], &none), "%d", left_open[i]);
	}
}

Test(child, it_starts_with_no_signal_blocked)
{
	const struct child_plan plan = {
		"grep", (char *[]){ "grep", "-q", "^SigBlk:.0*$", "/proc/self/status", NULL },
		.streams = { -1, -1, -1 }
	};
	sigset_t blocked;
	int status;

	cr_assert(sigemptyset(&blocked) == 0 && sigaddset(&blocked, SIGTERM) == 0 &&
		  sigprocmask(SIG_BLOCK, &blocked, NULL) == 0);
	cr_assert_eq(child_run(&plan, clock_ms() + 60000, &status), ERR_NONE);
	cr_assert_eq(status, 0);
}

Test(child, it_dies_with_its_parent_if_asked)
{
	const struct child_plan plan = { SHELL("exec sleep 20"), .streams = { -1, -1, -1 },
					 .dies_with_us = true };
	pid_t orphan;
	int status;

	cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);

	const pid_t parent = child_fork();

	if (parent == 0)
		_exit(child_start(&plan, &orphan) != ERR_NONE);
	cr_assert(child_succeeds(parent, clock_ms() + 60000));
	cr_assert_gt(wait(&status), 0);
	cr_assert_eq(status, SIGKILL);
}

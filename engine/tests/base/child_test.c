#include "base/child.h"
#include "base/fd.h"
#include "tests/support/bytes.h"

#include <errno.h>
#include <fcntl.h>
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
					 .streams = { -1, -1, -1 }, .only_streams = true };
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

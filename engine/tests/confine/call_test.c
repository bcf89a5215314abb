#include "base/fd.h"
#include "base/say.h"
#include "changes/git.h"
#include "confine/call.h"
#include "tests/support/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { HIGHEST_FD = 200, PATIENCE_MS = 20000 };

static struct confined_call parser(err_t (*work)(void *, struct why *, struct buf *), void *context)
{
	return (struct confined_call){ .confinement.helper = HELPER_PARSER,
				       .work = work,
				       .context = context,
				       .max_answer_bytes = 4,
				       .max_ms = PATIENCE_MS };
}

static err_t repeat(void *text, UNUSED struct why *why, struct buf *answer)
{
	buf_add_text(answer, text);
	return ERR_NONE;
}

Test(confined_call, an_answer_comes_back_up_to_its_limit)
{
	const struct confined_call fits = parser(repeat, "1234"), over = parser(repeat, "12345");
	AUTO_BUF struct buf answer = { 0 };
	struct why why;

	cr_assert_eq(confine_call(&fits, &why, &answer), ERR_NONE, "%s", why.text);
	cr_assert_eq(confine_call(&over, &why, &answer), ERR_CLOSED);
	cr_assert_str_eq(buf_text(&answer), "1234");
}

static err_t complain(UNUSED void *context, struct why *why, struct buf *answer)
{
	buf_add_text(answer, "lost");
	return FAIL(why, ERR_REFUSED, "a complaint longer than any answer");
}

Test(confined_call, a_failure_comes_back_with_its_reason)
{
	const struct confined_call call = parser(complain, NULL);
	AUTO_BUF struct buf answer = { 0 };
	struct why why;

	cr_assert_eq(confine_call(&call, &why, &answer), ERR_REFUSED);
	cr_assert_str_eq(why.text, "a complaint longer than any answer");
	cr_assert_eq(answer.len, 0);
}

static err_t forge(void *reply, UNUSED struct why *why, UNUSED struct buf *answer)
{
	for (int fd = STDERR_FILENO + 1; fd < HIGHEST_FD; fd++)
		(void)!fd_write_all(fd, *(struct cursor *)reply);
	confine_exit(0);
}

Test(confined_call, a_reply_that_is_cut_short_or_malformed_is_no_answer)
{
	static const struct {
		uint8_t bytes[8];
		size_t len;
		err_t want;
	} rows[] = {
		{ { 0, 0, 0, 0, 1, 'x' }, 6, ERR_NONE },
		{ { 0 }, 0, ERR_CLOSED },
		{ { 0, 0, 0, 0, 2, 'x' }, 6, ERR_CLOSED },
		{ { 0, 0, 0, 0, 0, 'x' }, 6, ERR_CLOSED },
		{ { ERR_CLOSED + 1, 0, 0, 0, 0 }, 5, ERR_CLOSED },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct cursor reply = cursor_of(rows[i].bytes, rows[i].len);
		const struct confined_call call = parser(forge, &reply);
		AUTO_BUF struct buf answer = { 0 };
		struct why why;

		cr_expect_eq(confine_call(&call, &why, &answer), rows[i].want, "row %zu", i);
	}
}

static err_t count_open(UNUSED void *context, UNUSED struct why *why, struct buf *answer)
{
	unsigned count = 0;

	for (int fd = STDERR_FILENO + 1; fd < HIGHEST_FD; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	buf_addf(answer, "%u", count);
	return ERR_NONE;
}

Test(confined_call, the_child_holds_only_its_reply_and_what_it_was_given)
{
	AUTO_FD int given = open("/dev/null", O_RDONLY | O_CLOEXEC);
	AUTO_FD int next = fcntl(given, F_DUPFD_CLOEXEC, given);
	AUTO_FD int last = fcntl(given, F_DUPFD_CLOEXEC, HIGHEST_FD - 1);
	struct confined_call call = parser(count_open, NULL);
	AUTO_BUF struct buf answer = { 0 };
	struct why why;

	cr_assert(next > 0 && last > 0);
	cr_assert_eq(confine_call(&call, &why, &answer), ERR_NONE);
	call.kept_fds[1] = given;
	cr_assert_eq(confine_call(&call, &why, &answer), ERR_NONE);
	cr_assert_str_eq(buf_text(&answer), "12");
}

static err_t hang(UNUSED void *context, UNUSED struct why *why, UNUSED struct buf *answer)
{
	return poll(NULL, 0, PATIENCE_MS) == 0 ? ERR_NONE : ERR_SYS;
}

Test(confined_call, a_child_that_hangs_is_killed_at_the_deadline)
{
	struct confined_call call = parser(hang, NULL);
	struct why why;

	call.max_ms = 10;
	cr_assert_eq(confine_call(&call, &why, NULL), ERR_CLOSED);
	cr_assert_eq(wait(NULL), -1);
}

static err_t leave_a_child(UNUSED void *context, struct why *why, struct buf *answer)
{
	if (fork() != 0)
		return ERR_NONE;
	closefrom(0);
	confine_exit((int)hang(NULL, why, answer));
}

Test(confined_call, what_the_child_started_is_killed_with_it)
{
	struct confined_call call = parser(leave_a_child, NULL);
	struct why why;
	int status;

	call.confinement.helper = HELPER_GIT;
	cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	cr_assert_eq(confine_call(&call, &why, NULL), ERR_NONE, "%s", why.text);
	cr_assert_gt(wait(&status), 0);
	cr_assert_eq(status, SIGKILL);
}

static int run_true_with(enum grant_access access)
{
	const struct child_plan plan = { "/bin/true", (char *[]){ "true", NULL },
					 (char *[]){ NULL }, .streams = { -1, -1, -1 } };
	struct grant grants[GIT_GRANT_COUNT + 1] = { { access, plan.path, 0 } };
	struct git_program git;
	struct why why;
	int status;

	cr_assert_eq(git_find(&why, &git), ERR_NONE, "%s", why.text);
	git_grant(&git, grants + 1);
	cr_assert_eq(confine_run(&(struct confinement){ HELPER_GIT, grants, COUNT_OF(grants) },
				 &plan, clock_ms() + PATIENCE_MS, &status),
		     ERR_NONE);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Test(confined_call, a_program_that_may_be_read_or_written_cannot_be_started)
{
	cr_expect_eq(run_true_with(GRANT_RUN), 0, "the control");
	cr_expect_eq(run_true_with(GRANT_READ), EXIT_NO_WALL);
	cr_expect_eq(run_true_with(GRANT_WRITE), EXIT_NO_WALL);
}

/* Confined children, with each step of starting and hearing one failing in turn. */
#include "base/child.h"
#include "base/say.h"
#include "confine/call.h"
#include "confine/trees.h"
#include "tests/support/trial/landlock.h"

#include <sys/prctl.h>

enum { KEPT = 20, GRANTED = 22, LAST = 40 };

static bool without_filter(struct call *call)
{
	return call_is(call, "seccomp") ? call_gives(call, 0) : landlock_stand_in(call);
}

static err_t look_around(UNUSED void *context, UNUSED struct why *reason, struct buf *answer)
{
	int death = 0, others = 0;

	trial_unwatch(0, __FILE__, __LINE__);
	CHECK(getsid(0) == getpid() && prctl(PR_GET_PDEATHSIG, &death) == 0 && death == SIGKILL);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		CHECK(is_open_at(fd, "/dev/null") && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR);
	CHECK(is_open_at(KEPT, "/") && is_open_at(KEPT + 1, "/") && is_open_at(GRANTED, "/"));
	for (int fd = STDERR_FILENO + 1; fd <= LAST; fd++)
		others += fcntl(fd, F_GETFD) >= 0;
	CHECK(others == 4 + (int)trial_row && domain.entered == 1);
	trial_watch(true, NULL, 0);
	buf_add_text(answer, "seen");
	return ERR_NONE;
}

/* In the second row the first descriptor after the streams is kept, and the reply's is next. */
TRIAL(children, one_holds_what_it_was_given_in_a_session_of_its_own, .machine = true, .rows = 2,
      .sweeps = true, .needs_stdin = true, .survived = "kill,waitpid,pidfd_open,poll",
      .unexplained = "open,write,malloc,realloc")
{
	const struct grant grants[] = { { GRANT_READ, "/", 0 }, { GRANT_READ, NULL, GRANTED } };
	const int root = open("/", O_RDONLY);
	const struct confined_call call = { { HELPER_WALKER, grants, 2 },
					    look_around,
					    .kept_fds = { KEPT + 1, trial_row ? root : 0, 0, KEPT },
					    .max_answer_bytes = 4,
					    .max_ms = TRIAL_PATIENCE_MS };
	AUTO_BUF struct buf answer = { 0 };

	CHECK(dup2(open("/dev/zero", O_RDONLY), 0) == 0 && close(root + 1) == 0);
	for (int fd = KEPT - 1; fd <= GRANTED + 1; fd++)
		CHECK(dup2(root, fd) == fd);
	trial_stand_in = without_filter;
	domain.abi = 3;
	if (SUCCEEDS(confine_call(&call, &cause, &answer)))
		CHECK_TEXT(buf_text(&answer), "seen");
}

static err_t misbehave(void *how, struct why *reason, struct buf *answer)
{
	if (!strcmp(how, "memory"))
		return ERR_MEMORY;
	if (!strcmp(how, "closed")) {
		memset(reason->text, 'x', sizeof reason->text - 1);
		return ERR_CLOSED;
	}
	if (!strcmp(how, "refused")) {
		answer->failed = true;
		return FAIL(reason, ERR_REFUSED, "refused");
	}
	for (size_t i = 0; i < sizeof *reason; i++)
		buf_add_text(answer, how);
	return ERR_NONE;
}

TRIAL(children, each_way_to_fail_is_told_apart)
{
	const struct {
		char *how;
		err_t err;
		const char *said;
	} rows[] = {
		{ "memory", ERR_MEMORY, "out of memory" },
		{ "closed", ERR_CLOSED, "xxxx" },
		{ "refused", ERR_REFUSED, "refused" },
		{ "1", ERR_CLOSED, "its answer is malformed" },
		{ "12", ERR_CLOSED, "the confined parser took over 20 seconds, or said too much" },
		{ "", ERR_NONE, "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct confined_call call = { .confinement.helper = HELPER_PARSER,
						    .work = misbehave,
						    .context = rows[i].how,
						    .max_ms = TRIAL_PATIENCE_MS };

		CHECK(confine_call(&call, &cause, NULL) == rows[i].err && wait(NULL) < 0);
		CHECK_SAID(rows[i].said);
	}
}

static bool as_program(struct call *call)
{
	if (call_is(call, "kill"))
		CHECK((int)call->arguments[0] > 1 || (int)call->arguments[0] < -1);
	if (!call_is(call, "execve"))
		return without_filter(call);
	CHECK(getsid(0) == getpid() && domain.entered == 1 && is_open_at(0, "/dev/null"));
	trial_exit(7);
}

TRIAL(children, a_program_starts_confined_or_not_at_all, .machine = true)
{
	const struct {
		const char *failing;
		err_t err;
		int code;
		const char *said;
	} rows[] = {
		{ NULL, ERR_NONE, 7, "" },
		{ "dup2", ERR_NONE, EXIT_NO_WALL, "" },
		{ "capget", ERR_NONE, EXIT_NO_WALL,
		  "cannot confine the git: cannot give up privileges: Input/output error" },
		{ "execve", ERR_NONE, EXIT_NO_WALL, "cannot run /program: Input/output error" },
		{ "fork", ERR_SYS, 0, "" },
		{ "pidfd_open", ERR_SYS, 0, "" },
		{ "poll", ERR_SYS, 0, "" },
		{ "waitpid", ERR_SYS, 0, "" },
	};
	const struct confinement git = { HELPER_GIT, NULL, 0 };

	trial_stand_in = as_program;
	domain.abi = 3;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const int errors = open("/errors", O_WRONLY | O_CREAT | O_TRUNC, 0600);
		const struct child_plan plan = { "/program", (char *[]){ "program", NULL }, environ,
						 .streams = { -1, -1, errors } };
		int status = 0;

		CHECK(FAILING(rows[i].failing, EIO,
			      confine_run(&git, &plan, clock_ms() + TRIAL_PATIENCE_MS, &status)) ==
		      rows[i].err);
		CHECK(rows[i].err || status == W_EXITCODE(rows[i].code, 0));
		CHECK_TEXT(text_of("/errors"), rows[i].said);
	}
	CHECK(strstr(confine_loader_path(), "/ld"));
}

TRIAL(children, trees_are_copied_and_removed_or_the_cause_is_given, .probes = "fstat",
      .machine = true)
{
	lay_out("/from/a/b=text /from/c /to/ /file /empty/ /link>from");

	const int from = open("/from", O_RDONLY), to = open("/to", O_RDONLY);
	const char *const failing[] = { "unlinkat /to#2", "fchmodat /to", "openat /to",
					"getdents64#3",   "unlinkat b",   "unlinkat /to#3" };
	const char *const names[] = { "/link", "/file", "/empty", "/absent" };

	CHECK(FAILING("mkdirat a", ENOSPC, confine_copy(from, to, &cause)) == ERR_SYS);
	CHECK_SAID("No space left");
	for (size_t i = 0; i < COUNT_OF(failing); i++) {
		CHECK(confine_remove(AT_FDCWD, "/to", &cause) == ERR_NONE &&
		      mkdir("/to", 0755) == 0);
		CHECK(confine_copy(from, open("/to", O_RDONLY), &cause) == ERR_NONE);
		CHECK_TEXT(text_of("/to/a/b"), "text");
		CHECK(FAILING(failing[i], EIO, confine_remove(AT_FDCWD, "/to", &cause)) == ERR_SYS);
		CHECK_SAID("Input/output error");
	}
	for (size_t i = 0; i < COUNT_OF(names); i++)
		CHECK(confine_remove(AT_FDCWD, names[i], &cause) == ERR_NONE);
	keep_capabilities(0);
	CHECK(chmod("/from", 0) == 0 && confine_remove(AT_FDCWD, "/from", &cause) == ERR_NONE);
	CHECK_TEXT(names_in("/"), "dev proc to");
}

/* No signal arrives, and each wait for one takes all its time at once. */
static bool stuck_in_kernel(struct call *call)
{
	static long waited_ms;

	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) =
			(struct timespec){ waited_ms / 1000, 0 };
	if (call_is(call, "poll"))
		waited_ms += (int)call->arguments[2];
	if (call_is(call, "waitpid"))
		CHECK(waited_ms == 60000 && call->arguments[2] & WNOHANG);
	return call_is(call, "kill,poll,clock_gettime") && call_gives(call, 0);
}

TRIAL(children, one_that_even_sigkill_does_not_end_is_left_after_a_minute)
{
	const pid_t child = fork();

	trial_idle_if(child == 0);
	trial_stand_in = stuck_in_kernel;
	CHECK(WATCHED(confine_end(child)) == -1);
	trial_stand_in = NULL;
	CHECK(FAILING("pidfd_open", EMFILE, confine_end(child)) == SIGKILL);
}

/* As under a container's AppArmor profile. */
TRIAL(children, one_that_we_may_not_signal_is_not_waited_for)
{
	const pid_t child = fork();

	trial_idle_if(child == 0);
	CHECK(FAILING("kill", EACCES, child_end(child, SIGKILL)) == -1);
	CHECK(WATCHED(child_end(child, SIGKILL)) == SIGKILL);
}

TRIAL(children, several_answer_in_order_up_to_the_first_that_fails)
{
	char *const words[] = { "a", "b", "refused", "d" };
	struct confined_call calls[CONFINE_MAX_CALLS];
	AUTO_BUF struct buf answer = { 0 };

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		calls[i] = (struct confined_call){ .confinement.helper = HELPER_PARSER,
						   .work = misbehave,
						   .context = words[i],
						   .max_answer_bytes = sizeof cause,
						   .max_ms = TRIAL_PATIENCE_MS };
	CHECK(FAILING("fork#3", EIO, confine_calls(calls, 4, &cause, &answer)) == ERR_SYS);
	CHECK(answer.len == 0 && wait(NULL) < 0);
	CHECK(WATCHED(confine_calls(calls, 4, &cause, &answer)) == ERR_REFUSED && wait(NULL) < 0);
	CHECK(answer.len == 2 * sizeof cause && strspn(buf_text(&answer), "a") == sizeof cause);
}

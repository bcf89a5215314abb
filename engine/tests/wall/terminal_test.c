/* The private terminal, between two of the test's own. */
#include "base/clock.h"
#include "base/fd.h"
#include "tests/support/trial/machine.h"
#include "wall/terminal.h"

#include <event2/event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static struct terminal terminal;
static struct event_base *loop;
static int user, master, job;

static int open_pair(int *other_side)
{
	const int fd = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY);

	CHECK(unlockpt(fd) == 0 && (*other_side = ioctl(fd, TIOCGPTPEER, O_RDWR | O_NOCTTY)) >= 0);
	return fd;
}

static struct termios modes_of(int fd)
{
	struct termios modes;

	CHECK(tcgetattr(fd, &modes) == 0);
	return modes;
}

/* Bytes pass both terminals as they are, and the user's has an end-of-file key of its own. */
static void set_modes(int fd, tcflag_t local, cc_t end_of_file)
{
	struct termios modes = modes_of(fd);

	modes.c_oflag = 0;
	modes.c_lflag = local;
	modes.c_cc[VEOF] = end_of_file;
	CHECK(tcsetattr(fd, TCSANOW, &modes) == 0);
}

static void prepare(void)
{
	int own;

	CHECK(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == 0);
	CHECK(setsid() > 0 && signal(SIGTTOU, SIG_IGN) != SIG_ERR && (loop = event_base_new()));
	user = open_pair(&own);
	master = open_pair(&job);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		CHECK(dup2(own, fd) == fd);
	CHECK(!terminal_is_wanted() && ioctl(0, TIOCSCTTY, 0) == 0);
	set_modes(0, ICANON, 'E');
	CHECK(ioctl(0, TIOCSWINSZ, &(struct winsize){ .ws_row = 7 }) == 0);
}

static void start(void)
{
	CHECK(terminal_start(&terminal, loop, master) == ERR_NONE);
}

static void await(int fd)
{
	CHECK(fd_wait(fd, POLLIN, clock_ms() + TRIAL_PATIENCE_MS) == ERR_NONE);
}

/* The loop's next turn, once that text has arrived at the other side of `from`. */
static void pass(int from, const char *text, const char *failing, int error)
{
	CHECK(write(from, text, strlen(text)) == (ssize_t)strlen(text));
	await(from == user ? STDIN_FILENO : terminal.master);
	CHECK(FAILING(failing, error, event_base_loop(loop, EVLOOP_NONBLOCK | EVLOOP_ONCE)) >= 0);
}

static const char *arrives_at(int fd)
{
	await(fd);
	return text_from(fd);
}

static bool awaits(struct event *event)
{
	return event_pending(event, EV_READ | EV_WRITE, NULL);
}

static unsigned rows_of_job(void)
{
	struct winsize size;

	return ioctl(job, TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;
}

TRIAL(terminal, one_is_wanted_unless_the_output_goes_down_a_pipeline, .machine = true)
{
	int ends[2], pair[2];

	prepare();
	CHECK(terminal_is_wanted() && !pipe(ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	CHECK(dup2(ends[1], 1) == 1 && !terminal_is_wanted());
	CHECK(dup2(pair[1], 1) == 1 && !terminal_is_wanted());
	trial_vacate(1);
	CHECK(!terminal_is_wanted());
	CHECK(open("/dev/null", O_WRONLY) == 1 && terminal_is_wanted());
}

TRIAL(terminal, it_starts_as_the_users_is_and_shows_there, .machine = true, .rows = 3,
      .sweeps = true, .survived = "ioctl")
{
	prepare();
	for (int fd = 1; fd <= (int)trial_row; fd++)
		CHECK(dup2(open("/dev/null", O_WRONLY), fd) == fd);
	if (!SUCCEEDS_QUIETLY(terminal_start(&terminal, loop, master)))
		return;
	CHECK(terminal.output == (int)(trial_row + 1) % 3 && modes_of(job).c_cc[VEOF] == 'E');
	CHECK(rows_of_job() == (trial_struck(NULL) ? 0 : 7) && fcntl(master, F_GETFL) & O_NONBLOCK);
	pass(job, "x", NULL, 0);
	CHECK_TEXT(arrives_at(user), "x");
	CHECK(awaits(&terminal.screen) && !awaits(&terminal.keys));
}

TRIAL(terminal, keys_pass_while_it_is_taken_and_none_is_left_for_the_shell, .machine = true)
{
	prepare();
	start();
	set_modes(job, 0, 'E');
	set_modes(0, ICANON, 'F');
	CHECK(ioctl(0, TIOCSWINSZ, &(struct winsize){ .ws_row = 9 }) == 0);
	terminal_take(&terminal);
	terminal_take(&terminal);
	CHECK(!(modes_of(0).c_lflag & ICANON) && rows_of_job() == 9);
	pass(user, "a", "write", EAGAIN);
	CHECK(awaits(&terminal.room) && !awaits(&terminal.keys));
	CHECK(WATCHED(event_base_loop(loop, EVLOOP_NONBLOCK | EVLOOP_ONCE)) == 0);
	CHECK_TEXT(arrives_at(job), "a");
	pass(user, "b", "write", EIO);
	pass(user, "c", "read", EAGAIN);
	CHECK(FAILING("read", EINTR, event_base_loop(loop, EVLOOP_NONBLOCK | EVLOOP_ONCE)) == 0);
	CHECK(WATCHED(event_base_loop(loop, EVLOOP_NONBLOCK | EVLOOP_ONCE)) == 0);
	CHECK_TEXT(arrives_at(job), "c");
	CHECK(awaits(&terminal.keys) && !awaits(&terminal.room) && write(user, "late\n", 5) == 5);
	await(STDIN_FILENO);
	terminal_release(&terminal);
	CHECK(modes_of(0).c_lflag == ICANON && modes_of(0).c_cc[VEOF] == 'F' &&
	      !awaits(&terminal.keys));
	CHECK(fd_wait(STDIN_FILENO, POLLIN, 0) == ERR_LIMIT);
	set_modes(0, ICANON, 'G');
	terminal_release(&terminal);
	(void)FAILING("tcgetattr", EIO, (terminal_take(&terminal), 0));
	(void)FAILING("tcsetattr", EIO, (terminal_take(&terminal), 0));
	CHECK(modes_of(0).c_lflag == ICANON && !awaits(&terminal.keys));
	terminal_take(&terminal);
	pass(user, "d", "read", EIO);
	CHECK(!awaits(&terminal.keys));
	terminal_fini(&terminal);
	CHECK(modes_of(0).c_lflag == ICANON && modes_of(0).c_cc[VEOF] == 'G');
}

static bool at_its_end(struct call *call)
{
	return call_is(call, "read") && call_gives(call, 0);
}

TRIAL(terminal, a_side_that_has_ended_is_not_read_again, .machine = true, .rows = 2)
{
	prepare();
	start();
	terminal_take(&terminal);
	pass(job, "x", "read", EAGAIN);
	CHECK(awaits(&terminal.screen));
	trial_stand_in = trial_row ? NULL : at_its_end;
	pass(job, "x", trial_row ? "read" : NULL, EIO);
	CHECK(!awaits(&terminal.screen));
	trial_stand_in = at_its_end;
	pass(user, "x", NULL, 0);
	CHECK(!awaits(&terminal.keys));
	terminal_fini(&terminal);
}

TRIAL(terminal, in_the_background_the_users_is_left_alone, .machine = true)
{
	prepare();

	const pid_t shell = fork();

	trial_idle_if(shell == 0);
	CHECK(setpgid(shell, shell) == 0 && tcsetpgrp(0, shell) == 0);
	start();
	terminal_take(&terminal);
	CHECK(modes_of(job).c_cc[VEOF] != 'E' && modes_of(0).c_lflag == ICANON);
	CHECK(tcsetpgrp(0, getpgrp()) == 0);
	terminal_take(&terminal);
	CHECK(awaits(&terminal.keys) && tcsetpgrp(0, shell) == 0);
	set_modes(0, ECHO, 'S');
	terminal_take(&terminal);
	CHECK(!awaits(&terminal.keys));
	terminal_fini(&terminal);
	CHECK(modes_of(0).c_cc[VEOF] == 'S');
}

TRIAL(terminal, a_full_screen_is_known_by_its_switch_or_by_its_modes, .machine = true)
{
	const struct {
		const char *text;
		bool full;
	} rows[] = {
		{ "h\033[?104h\033[?1049x[?1049h", false },
		{ "\033\033[?10", false },
		{ "49h", true },
		{ "l\033[?1049x", true },
		{ "\033[?1049\033[?1049l", false },
	};

	prepare();
	start();
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		pass(job, rows[i].text, NULL, 0);
		CHECK(terminal_is_full_screen(&terminal) == rows[i].full);
	}
	CHECK(write(job, "\033[?1049\0h", 9) == 9);
	await(master);
	terminal_drain(&terminal);
	CHECK(!terminal_is_full_screen(&terminal));
	set_modes(job, 0, 'E');
	CHECK(terminal_is_full_screen(&terminal));
	CHECK(!FAILING("tcgetattr", EIO, terminal_is_full_screen(&terminal)));
}

static unsigned reads;

static bool never_ends(struct call *call)
{
	if (call_is(call, "read"))
		*(char *)call_pointer(call, 1) = (char)('a' + reads++);
	return call_is(call, "read") && call_gives(call, 1);
}

static bool no_call(UNUSED struct call *call)
{
	CHECK(false);
	return false;
}

TRIAL(terminal, at_its_end_it_shows_a_bounded_rest_and_then_does_nothing, .machine = true,
      .rows = 2)
{
	prepare();
	start();
	terminal_take(&terminal);
	pass(user, "a", "write", EAGAIN);
	trial_stand_in = never_ends;
	(void)FAILING(trial_row ? "write" : NULL, EIO, (terminal_fini(&terminal), 0));
	CHECK(reads == (trial_row ? 1 : 16) && fcntl(master, F_GETFD) < 0);
	CHECK(event_base_get_num_events(loop, EVENT_BASE_COUNT_ADDED) == 0);
	terminal = (struct terminal){ .master = -1, .raw = true };
	trial_stand_in = no_call;
	CHECK(!WATCHED((terminal_resize(&terminal), terminal_take(&terminal),
			terminal_release(&terminal), terminal_drain(&terminal),
			terminal_fini(&terminal), terminal_is_full_screen(&terminal))));
}

/* Init, with the test as its supervisor and a stand-in for each command's program. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "tests/support/trial/machine.h"
#include "wall/init.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <termios.h>

static struct channel init;
static pid_t init_pid;
static int output[2];
static struct init_spawn spawn;

static void check_surroundings(void)
{
	sigset_t blocked;

	CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigisemptyset(&blocked));
	CHECK(signal(SIGHUP, SIG_DFL) == SIG_IGN && signal(SIGINT, SIG_DFL) == SIG_DFL);
	CHECK(signal(64, SIG_DFL) == SIG_IGN && signal(SIGPIPE, SIG_DFL) == SIG_DFL);
	CHECK(fcntl(PROGRAM_CHANNEL_FD, F_GETFD) == FD_CLOEXEC && prctl(PR_GET_DUMPABLE) == 0);
	CHECK(is_open_at(open(".", O_PATH), "/dev") && is_open_at(STDERR_FILENO, "/dev/zero"));
	CHECK(environ && !environ[0] && getpgrp() == getpid());
}

/* A command tells its session and terminal. It then ends, or waits with or without a child. */
static bool as_command(struct call *call)
{
	if (!call_is(call, "execvp"))
		return false;
	if (!strcmp(call->path, "absent"))
		return call_gives(call, -ENOENT);
	check_surroundings();
	if (!strcmp(call->path, "parent") && fork() == 0)
		for (;;)
			(void)pause();
	CHECK(dprintf(STDOUT_FILENO, "%c%c", getsid(0) == getpid() ? 'S' : 's',
		      tcgetpgrp(STDIN_FILENO) == getpid() ? 'T' : 't') == 2);
	while (strcmp(call->path, "ends") != 0)
		(void)pause();
	trial_exit(3);
}

static void start_init(bool behind_wall, const char *failing)
{
	int pair[2];

	CHECK(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(output) == 0);
	CHECK(!behind_wall || unshare(CLONE_NEWPID) == 0);
	if ((init_pid = fork()) == 0) {
		CHECK(dup2(pair[1], PROGRAM_CHANNEL_FD) == PROGRAM_CHANNEL_FD && setsid() > 0);
		CHECK(dup2(open("/dev/zero", O_WRONLY), STDERR_FILENO) == STDERR_FILENO);
		CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
		closefrom(PROGRAM_CHANNEL_FD + 1);
		trial_stand_in = as_command;
		trial_watch(false, failing, EIO);
		init_main();
	}
	CHECK(close(pair[1]) == 0);
	channel_init(&init, pair[0], 64);
	spawn = (struct init_spawn){ .ignored_signals = 1 | 1ULL << 63,
				     .own_streams = 1 << STDERR_FILENO,
				     .folder = "/dev" };
}

static void send_command(uint32_t id, char *name, int input)
{
	const int streams[] = { input, output[1], output[1] };

	spawn.id = id;
	spawn.argv = (struct strings){ (char *[]){ name, NULL }, 1, 2 };
	init_spawn_put(&init, &spawn);
	(void)!channel_drain(&init, streams, INIT_STREAMS, CLOCK_NEVER);
}

static const char *command_says(void)
{
	CHECK(fd_wait(output[0], POLLIN, clock_ms() + TRIAL_PATIENCE_MS) == ERR_NONE);
	return text_from(output[0]);
}

static void tell(enum init_message type, struct init_note note)
{
	init_note_put(&init, type, note);
	CHECK(channel_drain(&init, NULL, 0, CLOCK_NEVER) == ERR_NONE);
}

static bool hears(enum init_message type, struct init_note wanted)
{
	struct message message;
	struct init_note note;

	CHECK(!channel_await(&init, clock_ms() + TRIAL_PATIENCE_MS, &message));
	CHECK(!init_note_get(message.body, &note));
	why_format(&cause, "heard %u: %u %u %u", message.type, note.id, note.value, note.error);
	return message.type == type && !memcmp(&note, &wanted, sizeof note);
}

static bool hears_status(uint32_t id, int status, int error)
{
	return hears(INIT_STATUS, (struct init_note){ id, (uint32_t)status, (uint32_t)error });
}

static bool ends_with(int code)
{
	struct message message;

	return channel_await(&init, clock_ms() + TRIAL_PATIENCE_MS, &message) == ERR_CLOSED &&
	       trial_status_of(init_pid) == W_EXITCODE(code, 0);
}

static bool no_command_is_left(void)
{
	fd_drop(&output[1]);
	return !*command_says();
}

static int new_terminal(void)
{
	tell(INIT_MAKE, (struct init_note){ 5, INIT_TERMINAL, 0 });
	CHECK(hears(INIT_MADE, (struct init_note){ 5, 2, 0 }) && ptsname(channel_take_fd(&init)));
	return channel_take_fd(&init);
}

TRIAL(init, a_command_gets_its_session_and_its_end_is_told, .machine = true)
{
	start_init(true, NULL);

	const struct {
		enum init_session session;
		int input;
		const char *says;
	} rows[] = { { INIT_SHARED_SESSION, new_terminal(), "st" },
		     { INIT_OWN_SESSION, STDIN_FILENO, "St" },
		     { INIT_OWN_SESSION, new_terminal(), "ST" },
		     { INIT_FOREGROUND, new_terminal(), "sT" } };

	for (uint32_t i = 0; i < COUNT_OF(rows); i++) {
		spawn.session = rows[i].session;
		send_command(i, "ends", rows[i].input);
		CHECK(hears_status(i, W_EXITCODE(3, 0), 0));
		CHECK_TEXT(command_says(), rows[i].says);
	}
	send_command(6, "ends", STDIN_FILENO);
	CHECK(hears_status(6, W_EXITCODE(EXIT_CANNOT_RUN, 0), ENOTTY));
	spawn.session = INIT_SHARED_SESSION;
	send_command(7, "absent", STDIN_FILENO);
	CHECK(hears_status(7, W_EXITCODE(EXIT_NOT_FOUND, 0), ENOENT));
	spawn.folder = "/absent";
	send_command(8, "ends", STDIN_FILENO);
	CHECK(hears_status(8, W_EXITCODE(EXIT_CANNOT_RUN, 0), INIT_BAD_FOLDER));
	tell(INIT_MAKE, (struct init_note){ 0, INIT_UNIX_LISTENER, 0 });
	CHECK(hears(INIT_MADE, (struct init_note){ 0, 0, ENOENT }));
	CHECK(no_command_is_left() && shutdown(init.fd, SHUT_WR) == 0 && ends_with(0));
}

TRIAL(init, a_signal_reaches_one_command_its_group_or_all, .machine = true, .rows = 2)
{
	const bool behind_wall = trial_row;

	start_init(behind_wall, NULL);
	for (uint32_t id = 0; id < 3; id++) {
		send_command(id, id == 2 ? "waits" : "parent", STDIN_FILENO);
		CHECK_TEXT(command_says(), "st");
	}
	tell(INIT_SIGNAL, (struct init_note){ 9, SIGKILL, 0 });
	tell(INIT_SIGNAL, (struct init_note){ 1, SIGSTOP, 0 });
	CHECK(hears_status(1, W_STOPCODE(SIGSTOP), 0));
	tell(INIT_SIGNAL, (struct init_note){ 1, SIGKILL, 1 });
	CHECK(hears_status(1, SIGKILL, 0));
	/* Behind the wall, the child that this leaves is among everyone. */
	tell(INIT_SIGNAL, (struct init_note){ 0, SIGTERM, !behind_wall });
	CHECK(hears_status(0, SIGTERM, 0));
	tell(INIT_SIGNAL, (struct init_note){ INIT_EVERYONE, SIGUSR1, 0 });
	CHECK(hears_status(2, SIGUSR1, 0) && no_command_is_left());
	tell(INIT_MAKE, (struct init_note){ 0, INIT_UNIX_LISTENER, 0 });
	CHECK(hears(INIT_MADE, (struct init_note){ 0, 0, ENOENT }));
	tell(INIT_SIGNAL, (struct init_note){ INIT_EVERYONE, SIGTERM, 0 });
	CHECK(hears_status(INIT_EVERYONE, 0, 0));
}

TRIAL(init, with_no_wall_it_signals_its_commands_alone_and_kills_them_at_its_end, .machine = true)
{
	const pid_t bystander = fork();

	trial_idle_if(bystander == 0);
	start_init(false, NULL);
	send_command(0, "waits", STDIN_FILENO);
	CHECK_TEXT(command_says(), "st");
	tell(INIT_SIGNAL, (struct init_note){ INIT_EVERYONE, SIGUSR1, 0 });
	CHECK(hears_status(0, SIGUSR1, 0));
	send_command(0, "parent", STDIN_FILENO);
	CHECK_TEXT(command_says(), "st");
	CHECK(shutdown(init.fd, SHUT_WR) == 0 && ends_with(0) && no_command_is_left());
	CHECK(kill(bystander, SIGKILL) == 0 && trial_status_of(bystander) == SIGKILL);
}

static bool forks_nothing(struct call *call)
{
	return call_is(call, "fork,kill") && call_gives(call, 30000);
}

TRIAL(init, it_takes_256_commands_at_once, .machine = true)
{
	int pair[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	if ((init_pid = fork()) == 0) {
		CHECK(dup2(pair[1], PROGRAM_CHANNEL_FD) == PROGRAM_CHANNEL_FD);
		trial_stand_in = forks_nothing;
		trial_watch(false, NULL, 0);
		init_main();
	}
	channel_init(&init, pair[0], 64);
	spawn.folder = "/";
	for (uint32_t id = 1; id <= 257; id++)
		send_command(id, "waits", STDIN_FILENO);
	CHECK(hears_status(257, W_EXITCODE(EXIT_CANNOT_RUN, 0), EAGAIN));
}

static const struct {
	const char *failing;
	enum init_session session;
	bool is_fatal;
} steps[] = {
	{ "mmap", 0, true },
	{ "prctl", 0, true },
	{ "fcntl", 0, true },
	{ "sigprocmask", 0, true },
	{ "signal", 0, true },
	{ "signalfd", 0, true },
	{ "poll", 0, true },
	{ "recvmsg", 0, true },
	{ "read", 0, true },
	{ "waitpid", 0, true },
	{ "sendmsg", 0, true },
	{ "fork", 0, false },
	{ "dup2", 0, false },
	{ "setpgid", 0, false },
	{ "setsid", INIT_OWN_SESSION, false },
	{ "ioctl", INIT_OWN_SESSION, false },
	{ "tcsetpgrp", INIT_FOREGROUND, false },
};

TRIAL(init, a_step_that_fails_ends_init_or_the_command, .machine = true, .rows = COUNT_OF(steps))
{
	int terminal[2];

	start_init(true, steps[trial_row].failing);
	init_open_terminal(terminal);
	spawn.session = steps[trial_row].session;
	send_command(1, "ends", terminal[1]);
	CHECK(steps[trial_row].is_fatal ? ends_with(EXIT_BROKEN)
					: hears_status(1, W_EXITCODE(EXIT_CANNOT_RUN, 0), EIO));
}

TRIAL(init, a_message_that_it_does_not_know_ends_it, .machine = true, .rows = 4)
{
	start_init(true, NULL);
	if (trial_row == 0)
		init_note_put(&init, INIT_STATUS, (struct init_note){ 0 });
	if (trial_row == 1)
		channel_put(&init, INIT_MAKE, cursor_of("", 0));
	spawn.argv = (struct strings){ (char *[]){ "ends", NULL }, 1, 2 };
	if (trial_row == 2)
		init_spawn_put(&init, &spawn);
	if (trial_row == 3)
		buf_add_u64(&init.out, (uint64_t)(INIT_MAX_MESSAGE_BYTES + 1) << 32);
	CHECK(!channel_drain(&init, (int[]){ 0, 0 }, 2, CLOCK_NEVER) && ends_with(EXIT_BROKEN));
}

static int prepared = -1;

static void prepare(int terminal)
{
	prepared = terminal;
}

static const struct {
	enum init_thing thing;
	const char *failing;
	uint32_t count;
	int family;
} things[] = {
	{ INIT_TERMINAL, NULL, 2, 0 },
	{ INIT_TERMINAL, "open /dev/pts/ptmx", 2, 0 },
	{ INIT_TERMINAL, "unlockpt", 1, 0 },
	{ INIT_TERMINAL, "ioctl", 1, 0 },
	{ INIT_UNIX_LISTENER, NULL, 1, AF_UNIX },
	{ INIT_UNIX_LISTENER, "socket", 0, 0 },
	{ INIT_UNIX_LISTENER, "bind", 0, 0 },
	{ INIT_UNIX_LISTENER, "listen", 0, 0 },
	{ INIT_FORWARD_SOCKETS, "socket#2", 1, AF_INET },
	{ INIT_LOOPBACK_SOCKETS, "socket", 0, 0 },
};

/* The second time, the first descriptor is 0. */
TRIAL(init, it_makes_what_it_is_asked_for_or_gives_the_cause, .machine = true,
      .rows = 2 * COUNT_OF(things))
{
	const size_t row = trial_row / 2;
	const struct init_note asked = { 4, things[row].thing, 0 };
	struct channel supervisor;
	struct message message;
	struct init_note made;
	int pair[2], family = 0;

	lay_out("/dev/shm/ /dev/ptmx>pts/ptmx");
	CHECK(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && setsid() > 0);
	if (trial_row % 2)
		trial_vacate(STDIN_FILENO);
	channel_init(&supervisor, pair[0], 0);
	channel_init(&init, pair[1], 64);
	CHECK(!FAILING(things[row].failing, EIO, init_make(&supervisor, asked, prepare)));
	CHECK(!channel_await(&init, 0, &message) && !init_note_get(message.body, &made));
	CHECK(made.id == 4 && made.value == things[row].count && init.fd_count == made.value);
	CHECK(made.value == 2 ? made.error == 0 : !things[row].failing || made.error == EIO);
	CHECK((prepared >= 0) == (asked.value == INIT_TERMINAL));
	CHECK(made.value < 2 || tcgetsid(init.fds[1]) < 0);
	if (things[row].family) {
		CHECK(!getsockopt(init.fds[0], SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ 4 }));
		CHECK(family == things[row].family && fcntl(init.fds[0], F_GETFL) & O_NONBLOCK);
		CHECK(family != AF_UNIX ||
		      (accept(init.fds[0], NULL, NULL) < 0 && errno == EAGAIN));
	}
	CHECK(close(pair[1]) == 0 && init_make(&supervisor, asked, NULL) == ERR_CLOSED);
	buf_fini(&supervisor.out);
}

TRIAL(init, a_message_is_read_whole_or_refused)
{
	struct init_spawn sent = { 1,
				   INIT_OWN_SESSION,
				   1ULL << 63,
				   5,
				   "/folder",
				   { (char *[]){ "a", NULL }, 1, 2 },
				   { (char *[]){ "B=", NULL }, 1, 2 } };
	struct channel out = { .fd = -1 };
	struct init_note note;
	int none[] = { -1, -1, -1 };

	for (unsigned turn = 0; turn < 3; turn++) {
		buf_truncate(&out.out, 0);
		sent.session = INIT_OWN_SESSION + (turn == 1);
		sent.argv.count = turn != 2;
		init_spawn_put(&out, &sent);

		const size_t whole = out.out.len - 5;

		for (size_t len = 0; len <= whole + 1; len++) {
			struct init_spawn got = { 0 };
			const struct cursor body = cursor_of(buf_text(&out.out) + 5, len);
			const bool read = WATCHED(init_spawn_get(body, &got)) == ERR_NONE;

			CHECK(read == (turn == 0 && len == whole));
			CHECK(!read ||
			      (got.id == 1 && got.session == sent.session && got.own_streams == 5 &&
			       !strcmp(got.environment.items[0], "B=")));
			CHECK((init_note_get(body, &note) == ERR_NONE) == (len == 12));
			init_spawn_release(&got, none);
		}
	}
}

TRIAL(init, a_signal_for_a_command_spares_its_group_and_needs_none, .machine = true, .rows = 2)
{
	start_init(false, trial_row ? "kill" : NULL);
	send_command(1, "parent", STDIN_FILENO);
	CHECK_TEXT(command_says(), "st");
	fd_drop(&output[1]);
	tell(INIT_SIGNAL, (struct init_note){ 1, SIGKILL, (uint32_t)trial_row });
	CHECK(hears_status(1, SIGKILL, 0));
	channel_put(&init, INIT_REACH, cursor_of("", 0));
	tell(INIT_MAKE, (struct init_note){ 7, INIT_UNIX_LISTENER, 0 });

	struct message made;

	CHECK(!channel_await(&init, clock_ms() + TRIAL_PATIENCE_MS, &made) &&
	      made.type == INIT_MADE);
	CHECK(init.fd_count > 0 && hears(INIT_MADE, (struct init_note){ 7, 0, ENOENT }));
	CHECK(fd_wait(output[0], POLLIN, 0) == ERR_LIMIT);
}

#include "wall/init.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

struct command {
	pid_t pid; /* 0: the slot is free */
	uint32_t id;
	int start_error;
};

struct init {
	struct channel supervisor;
	/* Shared with each child until its exec, so that we need not wait to hear of a failure. */
	struct command *commands;
	bool awaits_empty;
};

static err_t tell_status(struct init *init, struct init_note note)
{
	init_note_put(&init->supervisor, INIT_STATUS, note);
	return channel_drain(&init->supervisor, NULL, 0, CLOCK_NEVER);
}

static bool join_session(enum init_session session)
{
	if (session == INIT_OWN_SESSION)
		return setsid() >= 0 &&
		       (!isatty(STDIN_FILENO) || !ioctl(STDIN_FILENO, TIOCSCTTY, 0));
	return setpgid(0, 0) == 0 &&
	       (session != INIT_FOREGROUND || !tcsetpgrp(STDIN_FILENO, getpid()));
}

static void restore_signals(uint64_t ignored)
{
	sigset_t none;

	for (int number = 1; number <= 64; number++)
		(void)signal(number, ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool command_exists(const char *name)
{
	char path[PATH_MAX];

	if (strchr(name, '/'))
		return access(name, F_OK) == 0;
	for (struct cursor rest = cursor_of_text(getenv("PATH") ?: ""); *name && rest.left > 0;) {
		const struct cursor folder = cursor_field(&rest, ':');

		if (snprintf(path, sizeof path, "%.*s/%s", CURSOR_ARGS(folder), name) < PATH_MAX &&
		    access(path, F_OK) == 0)
			return true;
	}
	return false;
}

/* Returns only if the command could not start. */
static void become(const struct init_spawn *spawn, const int *streams)
{
	static char *no_variables[] = { NULL };

	for (int fd = 0; fd < INIT_STREAMS; fd++)
		if (!(spawn->own_streams >> fd & 1) && dup2(streams[fd], fd) < 0)
			return;
	if (!join_session(spawn->session))
		return;
	if (chdir(spawn->folder) < 0) {
		errno = INIT_BAD_FOLDER;
		return;
	}
	restore_signals(spawn->ignored_signals);
	environ = spawn->environment.items ? spawn->environment.items : no_variables;
	execvp(spawn->argv.items[0], spawn->argv.items);
	if (errno == ENOENT)
		errno = command_exists(spawn->argv.items[0]) ? INIT_NO_INTERPRETER : ENOENT;
}

static int start(struct init *init, const struct init_spawn *spawn, const int *streams)
{
	struct command *command = init->commands;

	while (command->pid)
		if (++command == init->commands + INIT_MAX_COMMANDS)
			return EAGAIN;
	if (spawn->session == INIT_FOREGROUND && ioctl(streams[0], TIOCSCTTY, 0) < 0)
		return errno;
	*command = (struct command){ .id = spawn->id };

	const pid_t pid = fork();

	if (pid == 0) {
		become(spawn, streams);
		command->start_error = errno;
		_exit(errno == ENOENT || errno == INIT_NO_INTERPRETER ? EXIT_NOT_FOUND
								      : EXIT_CANNOT_RUN);
	}
	if (pid < 0)
		return errno;
	command->pid = pid;
	return 0;
}

static err_t on_spawn(struct init *init, struct cursor body)
{
	struct init_spawn spawn = { 0 };
	int streams[INIT_STREAMS];
	err_t err = init_spawn_take(&init->supervisor, body, &spawn, streams);
	const int error = err == ERR_NONE ? start(init, &spawn, streams) : 0;

	if (error)
		err = tell_status(init,
				  (struct init_note){ spawn.id, W_EXITCODE(EXIT_CANNOT_RUN, 0),
						      (uint32_t)error });
	init_spawn_release(&spawn, streams);
	return err;
}

static void signal_command(const struct command *command, int number, bool whole_group)
{
	/* Just after the fork, its group does not exist yet. */
	if (command->pid && (!whole_group || kill(-command->pid, number) < 0))
		(void)kill(command->pid, number);
}

static err_t on_signal(struct init *init, struct init_note note)
{
	const bool everyone = note.id == INIT_EVERYONE;

	/* A wake-up, so that an empty box is reported too. */
	if (everyone && note.value == SIGTERM)
		init->awaits_empty = raise(SIGCHLD) == 0;
	/* With no wall, -1 would mean every process of the user's. */
	if (everyone && getpid() == 1) {
		(void)kill(-1, (int)note.value);
		return ERR_NONE;
	}
	for (size_t i = 0; i < INIT_MAX_COMMANDS; i++)
		if (everyone || init->commands[i].id == note.id)
			signal_command(&init->commands[i], (int)note.value, note.error);
	return ERR_NONE;
}

void init_open_terminal(int fds[2])
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;

	fds[0] = open("/dev/pts/ptmx", flags);
	if (fds[0] < 0)
		fds[0] = open("/dev/ptmx", flags);
	fds[1] = fds[0] >= 0 && unlockpt(fds[0]) == 0 ? ioctl(fds[0], TIOCGPTPEER, flags) : -1;
}

static int make_listener(int socket_type)
{
	const struct sockaddr_un address = { AF_UNIX, INIT_LISTENER_PATH };
	AUTO_FD int fd = socket(AF_UNIX, socket_type, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -1;
	return fd_move(&fd);
}

err_t init_make(struct channel *supervisor, struct init_note asked, void (*prepare)(int terminal))
{
	const int socket_type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
	int fds[2] = { -1, -1 };

	if (asked.value == INIT_TERMINAL)
		init_open_terminal(fds);
	else if (asked.value == INIT_UNIX_LISTENER)
		fds[0] = make_listener(socket_type);
	else if ((fds[0] = socket(AF_INET, socket_type, 0)) >= 0)
		fds[1] = socket(AF_INET6, socket_type, 0);

	const uint32_t count = (uint32_t)((fds[0] >= 0) + (fds[1] >= 0));

	init_note_put(supervisor, INIT_MADE,
		      (struct init_note){ asked.id, count, count < 2 ? (uint32_t)errno : 0 });
	if (prepare && asked.value == INIT_TERMINAL)
		prepare(fds[0]);

	const err_t err = channel_drain(supervisor, fds, count, CLOCK_NEVER);

	fd_drop(&fds[0]);
	fd_drop(&fds[1]);
	return err;
}

static err_t serve(struct init *init)
{
	struct message message;
	struct init_note note;
	err_t err = channel_fill(&init->supervisor);

	while (err == ERR_NONE && (err = channel_next(&init->supervisor, &message)) == ERR_NONE) {
		if (message.type == INIT_SPAWN) {
			TRY(on_spawn(init, message.body));
			continue;
		}
		if (message.type == INIT_REACH) {
			TRY(init_make(&init->supervisor,
				      (struct init_note){ .value = INIT_LOOPBACK_SOCKETS }, NULL));
			continue;
		}
		if ((message.type != INIT_SIGNAL && message.type != INIT_MAKE) ||
		    init_note_get(message.body, &note) != ERR_NONE)
			return ERR_SYNTAX;
		TRY(message.type == INIT_SIGNAL ? on_signal(init, note)
						: init_make(&init->supervisor, note, NULL));
	}
	return err == ERR_SHORT ? ERR_NONE : err;
}

static err_t reap(struct init *init, int child_signals)
{
	struct signalfd_siginfo ignored;
	int status;
	pid_t pid;

	if (read(child_signals, &ignored, sizeof ignored) < 0)
		return ERR_SYS;
	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
		for (size_t i = 0; i < INIT_MAX_COMMANDS; i++) {
			struct command *command = &init->commands[i];
			const struct init_note note = { command->id, (uint32_t)status,
							(uint32_t)command->start_error };

			if (command->pid != pid)
				continue;
			if (!WIFSTOPPED(status))
				command->pid = 0;
			TRY(tell_status(init, note));
		}
	}
	if (pid < 0 && errno != ECHILD)
		return ERR_SYS;
	if (pid < 0 && init->awaits_empty)
		return tell_status(init, (struct init_note){ .id = INIT_EVERYONE });
	return ERR_NONE;
}

static err_t watch(struct init *init, int child_signals)
{
	struct pollfd watched[] = { { PROGRAM_CHANNEL_FD, POLLIN, 0 },
				    { child_signals, POLLIN, 0 } };

	for (;;) {
		if (poll(watched, COUNT_OF(watched), -1) < 0)
			return ERR_SYS;
		if (watched[0].revents)
			TRY(serve(init));
		if (watched[1].revents)
			TRY(reap(init, child_signals));
	}
}

void init_main(void)
{
	struct init init = {
		.commands = mmap(NULL, INIT_MAX_COMMANDS * sizeof *init.commands,
				 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	};
	sigset_t all, child;

	(void)sigfillset(&all);
	(void)sigemptyset(&child);
	(void)sigaddset(&child, SIGCHLD);
	/* Not dumpable, so that the job can neither trace us nor take our channel through /proc. */
	if (init.commands == MAP_FAILED || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    fcntl(PROGRAM_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
	    sigprocmask(SIG_SETMASK, &all, NULL) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
		_exit(EXIT_BROKEN);

	const int child_signals = signalfd(-1, &child, SFD_CLOEXEC);

	channel_init(&init.supervisor, PROGRAM_CHANNEL_FD, INIT_MAX_MESSAGE_BYTES);

	const bool told_to_end = child_signals >= 0 && watch(&init, child_signals) == ERR_CLOSED;

	/* With no wall there is no namespace to take them along. */
	for (size_t i = 0; i < INIT_MAX_COMMANDS; i++)
		signal_command(&init.commands[i], SIGKILL, true);
	_exit(told_to_end ? 0 : EXIT_BROKEN);
}

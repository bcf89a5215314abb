/* The usual init runs the commands, in a PID namespace, so that they can all be ended at once. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "vm/guest/guest.h"
#include "wall/init.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPEN_FILES = 1 << 16, OWN_NICENESS = -5 };

static bool set_limit(__rlimit_resource_t resource, uint64_t most)
{
	return most == 0 || setrlimit(resource, &(struct rlimit){ most, most }) == 0;
}

static _Noreturn void become_init(const struct vm_settings *settings, int channel_fd)
{
	const int null = open("/dev/null", O_RDWR);

	MUST(unshare(CLONE_NEWNS) == 0 && mount("proc", "/proc", "proc", MS_NOSUID, NULL) == 0 &&
		     setsid() >= 0 && dup2(channel_fd, PROGRAM_CHANNEL_FD) >= 0,
	     "cannot start init");
	MUST(set_limit(RLIMIT_NPROC, settings->processes ? settings->processes + 1 : 0) &&
		     set_limit(RLIMIT_AS, settings->process_memory_bytes),
	     "cannot set the job's limits");
	MUST(setgroups(0, NULL) == 0 && setgid(settings->gid) == 0 && setuid(settings->uid) == 0,
	     "cannot become the job's user");
	for (int fd = 0; fd < INIT_STREAMS; fd++)
		(void)dup2(null, fd);
	(void)close_range(PROGRAM_CHANNEL_FD + 1, ~0U, 0);
	(void)umask(settings->umask);
	init_main();
}

void guest_start_init(struct guest *guest)
{
	int pair[2];

	MUST(set_limit(RLIMIT_NOFILE, OPEN_FILES) &&
		     socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
		     unshare(CLONE_NEWPID) == 0 && (guest->init_pid = fork()) >= 0,
	     "cannot start init");
	if (guest->init_pid == 0)
		become_init(&guest->settings, pair[1]);
	fd_drop(&pair[1]);
	channel_init(&guest->init, pair[0], sizeof(struct why));
	/* So that a busy job does not make us seem to hang. */
	(void)setpriority(PRIO_PROCESS, 0, OWN_NICENESS);
}

static bool tell_init(struct guest *guest, enum init_message type, struct cursor body,
		      const int *fds, size_t fd_count)
{
	if (guest->init.fd < 0)
		return false;
	channel_put(&guest->init, (uint8_t)type, body);
	return channel_drain(&guest->init, fds, fd_count, CLOCK_NEVER) == ERR_NONE;
}

static void end(struct guest *guest, struct vm_command *command, struct vm_status status)
{
	fd_drop(&command->terminal_fd);
	vm_command_end(command, status, guest->link, vm_stream_flush_reads);
}

/* Our end, then the command's. */
static void open_stream(const struct vm_spawn *spawn, uint32_t index, int ends[2])
{
	const struct winsize size = { .ws_row = spawn->rows, .ws_col = spawn->columns };
	int made[2];

	if (index == STDIN_FILENO && spawn->has_terminal) {
		init_open_terminal(ends);
		(void)ioctl(ends[0], TIOCSWINSZ, &size);
		if (spawn->has_settings)
			(void)tcsetattr(ends[0], TCSANOW, &spawn->settings);
		return;
	}
	if (pipe2(made, O_CLOEXEC) < 0)
		made[0] = made[1] = -1;
	ends[0] = made[index == STDIN_FILENO];
	ends[1] = made[index != STDIN_FILENO];
}

/* Gives the command's end, which its user must own to open it again as /dev/stdout. */
static int add_stream(struct guest *guest, const struct vm_spawn *spawn, uint32_t first,
		      uint32_t index)
{
	int ends[2];

	open_stream(spawn, index, ends);
	if (fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ||
	    fchown(ends[1], guest->settings.uid, guest->settings.gid) < 0)
		fd_drop(&ends[1]);
	vm_link_add(guest->link, first + index, ends[0],
		    index != STDIN_FILENO ? VM_READS
		    : spawn->has_terminal ? VM_TERMINAL
					  : VM_WRITES);
	return ends[1];
}

void guest_spawn(struct guest *guest, const struct vm_frame *frame)
{
	const struct vm_status failed = { W_EXITCODE(EXIT_CANNOT_RUN, 0), ENOMEM };
	struct cursor body = frame->body, peek;
	int theirs[INIT_STREAMS];
	struct vm_spawn spawn;
	bool made = true;
	uint32_t id = 0;

	MUST(cursor_copy(&body, sizeof spawn, &spawn) == ERR_NONE, "cannot read a command");
	peek = body;
	MUST(cursor_u32(&peek, &id) == ERR_NONE, "cannot read a command");

	struct vm_command *command = vm_commands_add(&guest->commands, id, frame->id);

	MUST(command, "too many commands");
	command->has_terminal = spawn.has_terminal;
	for (uint32_t i = 0; i < INIT_STREAMS; i++) {
		theirs[i] = spawn.stream_of[i] < i ? theirs[spawn.stream_of[i]]
						   : add_stream(guest, &spawn, frame->id, i);
		made &= theirs[i] >= 0;
	}
	/* Or a command that closes its streams would have its terminal hung up. */
	command->terminal_fd = spawn.has_terminal ? fcntl(theirs[0], F_DUPFD_CLOEXEC, 0) : -1;
	if (!made || !tell_init(guest, INIT_SPAWN, body, theirs, INIT_STREAMS))
		end(guest, command, failed);
	for (uint32_t i = 0; i < INIT_STREAMS; i++)
		if (spawn.stream_of[i] == i)
			fd_drop(&theirs[i]);
}

void guest_signal(struct guest *guest, struct cursor body)
{
	(void)tell_init(guest, INIT_SIGNAL, body, NULL, 0);
}

void guest_resize(struct guest *guest, const struct vm_frame *frame)
{
	const struct vm_stream *terminal = vm_link_find(guest->link, frame->id);
	struct cursor body = frame->body;
	struct winsize size = { 0 };

	if (terminal && !cursor_u16(&body, &size.ws_row) && !cursor_u16(&body, &size.ws_col))
		(void)ioctl(terminal->fd, TIOCSWINSZ, &size);
}

/* Memory ran out, say. The commands have gone with it, but their changes are still here. */
static void lose_init(struct guest *guest)
{
	channel_fini(&guest->init);
	for (size_t i = 0; i < COUNT_OF(guest->commands.items); i++)
		if (guest->commands.items[i].used && !guest->commands.items[i].ended)
			end(guest, &guest->commands.items[i], (struct vm_status){ SIGKILL, 0 });
}

void guest_hear_init(struct guest *guest)
{
	const err_t err = channel_fill(&guest->init);
	struct message message;
	struct init_note note;

	while (channel_next(&guest->init, &message) == ERR_NONE &&
	       init_note_get(message.body, &note) == ERR_NONE) {
		struct vm_command *command = vm_commands_find(&guest->commands, note.id);
		const struct vm_status status = { note.value, note.error };

		guest->is_empty |= note.id == INIT_EVERYONE;
		if (command && WIFSTOPPED((int)note.value))
			vm_status_put(&guest->link->out, note.id, status);
		else if (command)
			end(guest, command, status);
	}
	if (err != ERR_NONE && err != ERR_SHORT)
		lose_init(guest);
}

void guest_tell_ended(struct guest *guest)
{
	struct vm_command ended;

	while (vm_commands_take_ended(&guest->commands, guest->link, &ended))
		vm_status_put(&guest->link->out, ended.id, ended.status);
	if (guest->is_empty && vm_commands_are_over(&guest->commands)) {
		vm_status_put(&guest->link->out, INIT_EVERYONE, (struct vm_status){ 0 });
		guest->is_empty = false;
	}
}

void guest_end_commands(struct guest *guest)
{
	(void)kill(guest->init_pid, SIGKILL);
	(void)waitpid(guest->init_pid, NULL, 0);
}

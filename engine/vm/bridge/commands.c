/* What the supervisor asks of init is done in the guest, with a stream for each descriptor. */
#include "base/fd.h"
#include "base/say.h"
#include "vm/bridge/bridge.h"
#include "wall/init.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void tell_status(struct bridge *bridge, uint32_t id, struct vm_status status)
{
	init_note_put(&bridge->supervisor, INIT_STATUS,
		      (struct init_note){ id, status.wait_status, status.start_error });
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* The guest's terminal does the editing and the echo, so ours must pass each byte as it is. */
static void make_raw(int terminal)
{
	struct termios settings;

	if (tcgetattr(terminal, &settings) < 0)
		return;
	cfmakeraw(&settings);
	(void)tcsetattr(terminal, TCSANOW, &settings);
}

static void describe_terminal(int terminal, struct vm_spawn *spawn)
{
	struct winsize size = { 0 };

	(void)ioctl(terminal, TIOCGWINSZ, &size);
	spawn->rows = size.ws_row;
	spawn->columns = size.ws_col;
	/* It was made raw, so anything else is what the supervisor copied from the user's. */
	spawn->has_settings =
		tcgetattr(terminal, &spawn->settings) == 0 && spawn->settings.c_lflag & ICANON;
	make_raw(terminal);
	(void)fcntl(terminal, F_SETFL, O_NONBLOCK);
}

/* Output and errors that go to one place share a stream, which keeps their order. */
static void describe_streams(const int *fds, enum init_session session, struct vm_spawn *spawn)
{
	spawn->has_terminal = session != INIT_SHARED_SESSION && isatty(fds[STDIN_FILENO]);
	for (int i = 0; i < INIT_STREAMS; i++) {
		spawn->stream_of[i] = (uint8_t)i;
		if (spawn->has_terminal && is_same_file(fds[i], fds[STDIN_FILENO]))
			spawn->stream_of[i] = STDIN_FILENO;
		else if (i == STDERR_FILENO && is_same_file(fds[i], fds[STDOUT_FILENO]))
			spawn->stream_of[i] = STDOUT_FILENO;
	}
	if (spawn->has_terminal)
		describe_terminal(fds[STDIN_FILENO], spawn);
}

/* Another reader, such as a pager, could take the bytes between our poll and our read. */
static void read_without_blocking(int *input)
{
	char path[32];

	if (!isatty(*input))
		return;
	(void)snprintf(path, sizeof path, "/proc/self/fd/%d", *input);

	const int own = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (own >= 0) {
		fd_drop(input);
		*input = own;
	}
}

/* Gives 0 or an errno, and takes the descriptors that it uses. */
static int start(struct bridge *bridge, const struct init_spawn *asked, struct cursor body,
		 int *fds)
{
	struct vm_spawn spawn = { .has_terminal = false };
	struct buf *out = &bridge->link->out;

	if (body.left > VM_FRAME_MAX_BYTES - sizeof spawn)
		return E2BIG;

	struct vm_command *command = vm_commands_add(&bridge->commands, asked->id,
						     bridge_new_streams(bridge, INIT_STREAMS));

	if (!command)
		return EAGAIN;
	describe_streams(fds, asked->session, &spawn);
	if (!spawn.has_terminal)
		read_without_blocking(&fds[STDIN_FILENO]);
	command->has_terminal = spawn.has_terminal;
	command->rows = spawn.rows;
	command->columns = spawn.columns;

	const size_t begun = vm_frame_begin(out, VM_SPAWN, command->first_stream);

	buf_add(out, &spawn, sizeof spawn);
	buf_add_cursor(out, body);
	vm_frame_end(out, begun);
	for (uint32_t i = 0; i < INIT_STREAMS; i++)
		if (spawn.stream_of[i] == i)
			vm_link_add(bridge->link, command->first_stream + i, fd_move(&fds[i]),
				    i != STDIN_FILENO    ? VM_WRITES | VM_BLOCKING
				    : spawn.has_terminal ? VM_TERMINAL
							 : VM_READS | VM_BLOCKING);
	return 0;
}

static err_t on_spawn(struct bridge *bridge, struct cursor body)
{
	struct init_spawn asked = { 0 };
	int fds[INIT_STREAMS];
	const err_t err = init_spawn_take(&bridge->supervisor, body, &asked, fds);
	const int error = err == ERR_NONE ? start(bridge, &asked, body, fds) : 0;

	if (error)
		tell_status(bridge, asked.id,
			    (struct vm_status){ W_EXITCODE(EXIT_CANNOT_RUN, 0), (uint32_t)error });
	init_spawn_release(&asked, fds);
	return err;
}

static void on_signal(struct bridge *bridge, struct init_note note, struct cursor body)
{
	const bool everyone = note.id == INIT_EVERYONE;

	/* A hold stops the monitor itself, and the guest's silence is then no fault. */
	if (everyone && (note.value == SIGSTOP || note.value == SIGCONT)) {
		bridge->held = note.value == SIGSTOP;
		return;
	}
	bridge->awaits_empty |= everyone && note.value == SIGTERM;
	vm_frame_put(&bridge->link->out, VM_SIGNAL, 0, body);
}

err_t bridge_serve_init_message(struct bridge *bridge, struct message message)
{
	struct init_note note;

	if (message.type == INIT_SPAWN)
		return on_spawn(bridge, message.body);
	if (message.type == INIT_REACH)
		return bridge_reach_guest(bridge, message.body);
	TRY(init_note_get(message.body, &note));
	if (message.type == INIT_MAKE && note.value == INIT_FORWARD_SOCKETS) {
		bridge_ask_to_listen(bridge, note);
		return ERR_NONE;
	}
	if (message.type == INIT_MAKE)
		return init_make(&bridge->supervisor, note, make_raw);
	if (message.type != INIT_SIGNAL)
		return ERR_SYNTAX;
	on_signal(bridge, note, message.body);
	return ERR_NONE;
}

err_t bridge_take_status(struct bridge *bridge, const struct vm_frame *frame)
{
	struct vm_command *command = vm_commands_find(&bridge->commands, frame->id);
	struct vm_status status;

	TRY(vm_status_get(frame->body, &status));
	if (frame->id == INIT_EVERYONE && bridge->awaits_empty) {
		(void)bridge_follow_commands(bridge);
		tell_status(bridge, INIT_EVERYONE, status);
		return ERR_NONE;
	}
	/* The supervisor would take any other id for the answer to a question of its own. */
	if (!command || command->ended)
		return ERR_SYNTAX;
	if (WIFSTOPPED((int)status.wait_status))
		tell_status(bridge, command->id, status);
	else
		vm_command_end(command, status, bridge->link, vm_stream_flush_writes);
	return ERR_NONE;
}

static void follow_size(struct bridge *bridge, struct vm_command *command)
{
	const struct vm_stream *stream = vm_link_find(bridge->link, command->first_stream);
	struct buf *out = &bridge->link->out;
	struct winsize size;

	if (!stream || ioctl(stream->fd, TIOCGWINSZ, &size) < 0 ||
	    (size.ws_row == command->rows && size.ws_col == command->columns))
		return;

	const size_t begun = vm_frame_begin(out, VM_RESIZE, command->first_stream);

	buf_add_u16(out, command->rows = size.ws_row);
	buf_add_u16(out, command->columns = size.ws_col);
	vm_frame_end(out, begun);
}

bool bridge_follow_commands(struct bridge *bridge)
{
	struct vm_command ended;
	bool any_terminal = false;

	while (vm_commands_take_ended(&bridge->commands, bridge->link, &ended))
		tell_status(bridge, ended.id, ended.status);
	for (size_t i = 0; i < COUNT_OF(bridge->commands.items); i++) {
		if (!bridge->commands.items[i].has_terminal)
			continue;
		follow_size(bridge, &bridge->commands.items[i]);
		any_terminal = true;
	}
	return any_terminal;
}

#include "control/command_io.h"

#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "control/client.h"
#include "record/fields.h"
#include "wall/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STREAMS = 3,
	COPY_BYTES = 65536,
	QUEUED_BYTES = 4 * COPY_BYTES,
	/* As much as the largest pipe holds. */
	LAST_COPIES = 17,
	MAX_SINKS = 128,
	MAX_COMPLAINT_BYTES = 512,
};

/* Reads and drops a stream that outlives its command, so that a background writer is not killed. */
struct sink {
	LIST_ENTRY(sink) all;
	struct control *control;
	struct command_stream stream;
};

static void close_stream(struct command_stream *stream)
{
	if (stream->fd >= 0)
		(void)event_del(&stream->event);
	fd_drop(&stream->fd);
}

static void sink_free(struct sink *sink)
{
	close_stream(&sink->stream);
	LIST_REMOVE(sink, all);
	sink->control->sink_count--;
	free(sink);
}

static void on_sink(evutil_socket_t fd, UNUSED short what, void *context)
{
	char dropped[COPY_BYTES];
	const ssize_t n = read(fd, dropped, sizeof dropped);

	if (n == 0 || (n < 0 && errno != EAGAIN))
		sink_free(context);
}

static void hand_to_sink(struct control *control, struct command_stream *stream)
{
	struct sink *sink =
		stream->fd >= 0 && control->sink_count < MAX_SINKS ? malloc(sizeof *sink) : NULL;

	if (!sink)
		return;
	(void)event_del(&stream->event);
	*sink = (struct sink){ .control = control, .stream.fd = fd_move(&stream->fd) };
	LIST_INSERT_HEAD(&control->sinks, sink, all);
	control->sink_count++;
	(void)event_assign(&sink->stream.event, control->context->loop, sink->stream.fd,
			   EV_READ | EV_PERSIST, on_sink, sink);
	(void)event_add(&sink->stream.event, NULL);
}

void command_free_sinks(struct control *control)
{
	for (struct sink *sink = LIST_FIRST(&control->sinks), *next; sink; sink = next) {
		next = LIST_NEXT(sink, all);
		sink_free(sink);
	}
}

err_t command_new(struct call *call, enum command_kind kind)
{
	call->command = malloc(sizeof *call->command);
	if (!call->command)
		return ERR_MEMORY;
	*call->command = (struct box_command){ .kind = kind,
					       .streams = { { -1 }, { -1 }, { -1 } },
					       .input_copy = -1 };
	call->control->running_commands++;
	return ERR_NONE;
}

void command_free(struct call *call)
{
	struct box_command *command = call->command;

	if (!command)
		return;
	for (size_t i = 0; i < STREAMS; i++)
		close_stream(&command->streams[i]);
	fd_drop(&command->input_copy);
	input_funnel_fini(&command->input_funnel);
	exec_request_fini(&command->request);
	buf_fini(&command->content);
	buf_fini(&command->complaint);
	free(command);
	call->command = NULL;
	call->control->running_commands--;
}

static void kill_command(struct call *call)
{
	job_signal(call->job, call->command->id, SIGKILL, true);
}

static void pass_output(struct call *call, enum control_frame frame, struct cursor bytes)
{
	struct box_command *command = call->command;

	if (command->kind != COMMAND_EXEC) {
		if (frame == FRAME_STDOUT && command->content.len <= CONTROL_MAX_BODY_BYTES)
			buf_add_cursor(&command->content, bytes);
		else if (frame == FRAME_STDOUT)
			kill_command(call);
		else if (command->complaint.len < MAX_COMPLAINT_BYTES)
			buf_add_cursor(&command->complaint, bytes);
	} else if (call->upgraded) {
		channel_put(&call->peer, (uint8_t)frame, bytes);
	} else {
		buf_add_text(&call->peer.out,
			     frame == FRAME_STDOUT ? "{\"stdout\":\"" : "{\"stderr\":\"");
		text_add_base64(&call->peer.out, bytes);
		buf_add_text(&call->peer.out, "\"}\n");
	}
}

static bool read_output(struct call *call, enum control_frame frame)
{
	struct command_stream *stream = &call->command->streams[frame];
	char bytes[COPY_BYTES];
	const ssize_t n = stream->fd < 0 ? 0 : read(stream->fd, bytes, sizeof bytes);

	if (n > 0 && !call->hung_up)
		pass_output(call, frame, cursor_of(bytes, (size_t)n));
	/* A terminal's master is also held for input, so closing this copy hangs nothing up. */
	if (n == 0 || (n < 0 && errno != EAGAIN))
		close_stream(stream);
	return n > 0;
}

/* The pipe stays open for as long as its unread bytes must be counted. */
static void write_counted_input(struct call *call)
{
	struct box_command *command = call->command;
	struct command_stream *stream = &command->streams[FRAME_INPUT];
	struct buf *input = &command->request.input;
	struct pollfd pipe = { stream->fd, POLLOUT, 0 };

	if (poll(&pipe, 1, 0) > 0 && pipe.revents != POLLOUT) {
		buf_truncate(input, 0);
		return;
	}

	const ssize_t n = input->len ? input_write_to_pipe(&command->input_funnel, stream->fd,
							   buf_view(input))
				     : 0;

	buf_consume(input, n > 0 ? (size_t)n : 0);
	command->input_written += n > 0 ? (size_t)n : 0;
	if (n != 0 || !pipe.revents) {
		(void)event_add(&stream->event, NULL);
		return;
	}
	if (command->input_written > 0) {
		channel_put(&call->peer, FRAME_TAKEN, cursor_of("", 0));
		call_flush(call);
	}
	command->input_written = 0;
	if (command->input_ended)
		close_stream(stream);
}

static void write_input(struct box_command *command)
{
	struct command_stream *stream = &command->streams[FRAME_INPUT];
	struct buf *input = &command->request.input;
	const ssize_t n =
		stream->fd >= 0 && input->len ? write(stream->fd, buf_text(input), input->len) : 0;

	if (n < 0 && errno != EAGAIN && !command->request.terminal)
		close_stream(stream);
	buf_consume(input, n > 0                                          ? (size_t)n
			   : stream->fd < 0 || (n < 0 && errno != EAGAIN) ? input->len
									  : 0);
	if (input->len > 0)
		(void)event_add(&stream->event, NULL);
	else if (command->input_ended && !command->request.terminal)
		close_stream(stream);
}

static void end_input(struct box_command *command)
{
	/* On a terminal, the end of input is a key. */
	if (command->request.terminal && !command->input_ended)
		buf_add_u8(&command->request.input, CEOF);
	command->input_ended = true;
}

static err_t take_frame(struct call *call, struct message frame)
{
	struct box_command *command = call->command;
	struct winsize size = { 0 };
	uint8_t number;

	if (frame.type == FRAME_INPUT) {
		if (frame.body.left == 0)
			end_input(command);
		else if (!command->input_ended)
			buf_add_cursor(&command->request.input, frame.body);
	} else if (frame.type == FRAME_SIGNAL && !cursor_u8(&frame.body, &number) &&
		   number < NSIG) {
		/* A signal could wake what a hold has stopped. */
		if (call->context->hold == HOLD_OFF)
			job_signal(call->job, command->id, number, true);
	} else if (frame.type == FRAME_RESIZE && !cursor_u16(&frame.body, &size.ws_row) &&
		   !cursor_u16(&frame.body, &size.ws_col)) {
		(void)ioctl(command->streams[FRAME_INPUT].fd, TIOCSWINSZ, &size);
	} else {
		return ERR_SYNTAX;
	}
	return buf_status(&command->request.input);
}

static void watch(struct event *event, bool wanted)
{
	(void)(wanted ? event_add(event, NULL) : event_del(event));
}

void command_pump(struct call *call)
{
	struct box_command *command = call->command;
	struct message frame;
	err_t err = call->upgraded ? ERR_NONE : ERR_SHORT;

	while (err == ERR_NONE && (err = channel_next(&call->peer, &frame)) == ERR_NONE)
		err = take_frame(call, frame);
	if (err != ERR_SHORT) {
		command->caller_is_done = true;
		buf_fini(&call->peer.in);
		kill_command(call);
	}
	if (command->request.count_input && command->streams[FRAME_INPUT].fd >= 0)
		write_counted_input(call);
	else
		write_input(command);
	watch(&call->readable, !call->hung_up && !command->caller_is_done &&
				       command->request.input.len < QUEUED_BYTES);
	for (size_t i = FRAME_STDOUT; i < STREAMS; i++)
		if (command->streams[i].fd >= 0)
			watch(&command->streams[i].event, call->peer.out.len < QUEUED_BYTES);
}

static void on_stream(evutil_socket_t fd, short what, void *context)
{
	struct call *call = context;

	if (what & EV_READ)
		(void)read_output(call, fd == call->command->streams[FRAME_STDOUT].fd
						? FRAME_STDOUT
						: FRAME_STDERR);
	command_pump(call);
	if (call->peer.out.len > 0)
		call_flush(call);
}

void command_caller_is_done(struct call *call)
{
	call->command->caller_is_done = true;
	end_input(call->command);
	command_pump(call);
}

void command_time_out(struct call *call)
{
	call->command->timed_out = true;
	kill_command(call);
}

void command_abandon(struct call *call)
{
	kill_command(call);
	command_pump(call);
}

static void answer_exec(struct call *call, int wait_status, const char *error)
{
	const struct box_command *command = call->command;
	const int own_code = WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
						      : WEXITSTATUS(wait_status);
	const int code = command->timed_out ? EXIT_LIMIT : own_code;
	AUTO_BUF struct buf fields = { 0 };
	AUTO_BUF struct buf json = { 0 };

	fields_number(&fields, "command", command->number);
	fields_number(&fields, "code", (uint64_t)code);
	if (WIFSIGNALED(wait_status))
		fields_number(&fields, "signal", (uint64_t)WTERMSIG(wait_status));
	if (command->timed_out)
		fields_flag(&fields, "timed_out", true);
	journal_event(call->job, "command.exit", &fields);
	journal_send(call->job);
	buf_addf(&json, "{\"code\":%d", code);
	if (command->request.count_input)
		buf_addf(&json, ",\"input_read\":%zu",
			 command->input_copy >= 0
				 ? input_read_from_copy(command->input_copy)
				 : input_read_from_pipe(command->streams[FRAME_INPUT].fd,
							command->input_written));
	if (error) {
		buf_add_text(&json, ",\"error\":");
		text_add_json(&json, error);
	}
	buf_add_text(&json, "}\n");
	if (call->upgraded)
		channel_put(&call->peer, FRAME_EXIT, buf_view(&json));
	else
		buf_add_cursor(&call->peer.out, buf_view(&json));
	call_set_timer(call, 0);
	call_close(call);
}

static void on_read_recorded(struct call *call, UNUSED struct cursor answer)
{
	call_reply(call, 200, "application/octet-stream", buf_view(&call->body));
}

static void answer_file(struct call *call, int wait_status, const char *error)
{
	struct box_command *command = call->command;
	const char *complaint = error ? error : buf_text(&command->complaint);
	AUTO_BUF struct buf fields = { 0 };

	if (command->content.len > CONTROL_MAX_BODY_BYTES || command->content.failed) {
		call_refuse(call, 413, "the file is over 16 MiB; read it in parts with exec");
	} else if (wait_status != 0) {
		call_refuse(call, !error && strcasestr(complaint, "no such file") ? 404 : 403,
			    complaint);
	} else if (command->kind == COMMAND_WRITE_FILE) {
		call_reply_json(call, "{}\n");
	} else {
		fields_number(&fields, "bytes", command->content.len);
		buf_fini(&call->body);
		call->body = command->content;
		command->content = (struct buf){ 0 };
		call_set_timer(call, 0);
		call_record(call, "file.read", &fields, on_read_recorded);
	}
}

void command_end(struct call *call, int wait_status, const char *error)
{
	struct box_command *command = call->command;

	for (enum control_frame frame = FRAME_STDOUT; frame <= FRAME_STDERR; frame++) {
		for (unsigned i = 0; i < LAST_COPIES && read_output(call, frame);)
			i++;
		hand_to_sink(call->control, &command->streams[frame]);
	}
	if (command->timed_out)
		error = "the command reached its time limit";
	if (command->kind == COMMAND_EXEC)
		answer_exec(call, wait_status, error);
	else
		answer_file(call, wait_status, error);
	command_free(call);
}

static void on_status(struct call *call, struct cursor body)
{
	const struct exec_request *request = &call->command->request;
	struct init_note note;
	struct why why;

	if (init_note_get(body, &note) != ERR_NONE || WIFSTOPPED((int)note.value))
		return;
	job_explain_start_error(call->job, request->argv.items[0], buf_text(&request->folder),
				(int)note.error, &why);
	command_end(call, (int)note.value, note.error ? why.text : NULL);
}

static err_t merge_variables(const struct strings *base, const struct strings *added,
			     struct strings *out)
{
	for (size_t i = 0; i < base->count; i++) {
		const size_t name_len = strcspn(base->items[i], "=") + 1;
		bool replaced = false;

		for (size_t j = 0; j < added->count; j++)
			replaced |= !strncmp(base->items[i], added->items[j], name_len);
		if (!replaced)
			TRY(strings_add(out, base->items[i]));
	}
	for (size_t j = 0; j < added->count; j++)
		TRY(strings_add(out, added->items[j]));
	return ERR_NONE;
}

static void begin_answer(struct call *call)
{
	call->state = CALL_RUNNING;
	if (call->command->kind == COMMAND_EXEC)
		buf_add_text(&call->peer.out,
			     call->upgraded ? "HTTP/1.1 101 Switching Protocols\r\nConnection: "
					      "Upgrade\r\nUpgrade: " CONTROL_UPGRADE "\r\n\r\n"
					    : "HTTP/1.1 200 OK\r\nContent-Type: "
					      "application/x-ndjson\r\nConnection: close\r\n\r\n");
}

/* `theirs` are the command's ends of its streams; ours are in place. */
static void spawn(struct call *call, const int theirs[STREAMS], bool streams_made)
{
	struct box_command *command = call->command;
	const struct exec_request *request = &command->request;
	AUTO_STRINGS struct strings variables = { 0 };
	bool ready = streams_made && call->context->hold == HOLD_OFF && !call->context->stopping;

	for (int i = 0; i < STREAMS; i++) {
		struct command_stream *stream = &command->streams[i];

		(void)event_assign(&stream->event, call->context->loop, stream->fd,
				   i == FRAME_INPUT ? EV_WRITE : EV_READ | EV_PERSIST, on_stream,
				   call);
		ready &= stream->fd < 0 || fcntl(stream->fd, F_SETFL, O_NONBLOCK) == 0;
	}
	command->id = call_await(call, on_status);
	begin_answer(call);
	if (!ready || merge_variables(call->context->variables, &request->variables, &variables) !=
			      ERR_NONE) {
		command_end(call, W_EXITCODE(EXIT_CANNOT_RUN, 0),
			    streams_made ? "the box is held or stopping"
					 : "cannot make the command's streams");
		return;
	}
	init_spawn_put(&call->context->wall->init,
		       &(struct init_spawn){ .id = command->id,
					     .session = INIT_OWN_SESSION,
					     .folder = buf_text(&request->folder),
					     .argv = request->argv,
					     .environment = variables });
	job_send(call->job, &call->context->wall->init, theirs, STREAMS);
	if (request->has_input || !call->upgraded)
		end_input(command);
	call_set_timer(call, request->timeout_ms);
	call_flush(call);
}

static void on_terminal_made(struct call *call, struct cursor body)
{
	struct box_command *command = call->command;
	struct channel *init = &call->context->wall->init;
	const struct winsize size = { command->request.rows, command->request.columns, 0, 0 };
	struct init_note made = { 0 };
	const int master = init_note_get(body, &made) == ERR_NONE && made.value > 0
				   ? channel_take_fd(init)
				   : -1;
	AUTO_FD int terminal = made.value > 1 ? channel_take_fd(init) : -1;

	command->streams[FRAME_INPUT].fd = master;
	command->streams[FRAME_STDOUT].fd = fcntl(master, F_DUPFD_CLOEXEC, 0);
	spawn(call, (const int[]){ terminal, terminal, terminal },
	      terminal >= 0 && command->streams[FRAME_STDOUT].fd >= 0 &&
		      !ioctl(master, TIOCSWINSZ, &size));
}

/* ends[0] is the command's. */
static err_t open_input(struct box_command *command, int ends[2])
{
	struct exec_request *request = &command->request;

	if (!request->count_input)
		return pipe2(ends, O_CLOEXEC) < 0 ? ERR_SYS : ERR_NONE;
	if (!request->has_input)
		return input_open_pipe(ends);
	command->input_copy = input_open_copy();
	TRY(fd_write_all(command->input_copy, buf_view(&request->input)));
	TRY(input_seal_copy(command->input_copy));
	ends[0] = fcntl(command->input_copy, F_DUPFD_CLOEXEC, 0);
	return ends[0] < 0 ? ERR_SYS : ERR_NONE;
}

void command_launch(struct call *call)
{
	struct box_command *command = call->command;
	struct exec_request *request = &command->request;
	struct channel *init = &call->context->wall->init;
	int input[2] = { -1, -1 }, output[2] = { -1, -1 }, errors[2] = { -1, -1 };

	if (request->terminal) {
		init_note_put(
			init, INIT_MAKE,
			(struct init_note){ call_await(call, on_terminal_made), INIT_TERMINAL, 0 });
		job_send(call->job, init, NULL, 0);
		return;
	}

	const bool made = open_input(command, input) == ERR_NONE && pipe2(output, O_CLOEXEC) == 0 &&
			  (request->merge_stderr || pipe2(errors, O_CLOEXEC) == 0);

	command->streams[FRAME_INPUT].fd = input[1];
	command->streams[FRAME_STDOUT].fd = output[0];
	command->streams[FRAME_STDERR].fd = errors[0];
	spawn(call,
	      (const int[]){ input[0], output[1], request->merge_stderr ? output[1] : errors[1] },
	      made);
	fd_drop(&input[0]);
	fd_drop(&output[1]);
	fd_drop(&errors[1]);
}

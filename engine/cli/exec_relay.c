#include "cli/exec_relay.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "control/client.h"
#include "wall/input.h"
#include "wire/json.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum { SIGNAL_WAIT_MS = 2000, SIGNAL_POLL_MS = 20 };

struct relay {
	struct channel *box;
	int signal_fd;
	struct input input;
	size_t lent_bytes; /* sent, and still in our input until the command has read them */
	bool terminal, input_ended, ended;
	int code, last_signal;
	uint64_t signal_due_ms; /* by when the box must have read that signal; or 0 */
	struct why error;
};

static int catch_signals(void)
{
	static const int passed[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH
	};
	sigset_t set;

	(void)sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(passed); i++)
		(void)sigaddset(&set, passed[i]);
	(void)signal(SIGPIPE, SIG_IGN);
	return sigprocmask(SIG_BLOCK, &set, NULL) < 0 ? -1 : signalfd(-1, &set, SFD_CLOEXEC);
}

static void pass_signal(struct relay *relay)
{
	struct signalfd_siginfo info;
	struct winsize size;

	if (read(relay->signal_fd, &info, sizeof info) != sizeof info)
		return;
	if (info.ssi_signo != SIGWINCH) {
		if (info.ssi_signo != SIGUSR1 && info.ssi_signo != SIGUSR2) {
			relay->last_signal = (int)info.ssi_signo;
			relay->signal_due_ms = clock_ms() + SIGNAL_WAIT_MS;
		}
		buf_add_u8(channel_begin(relay->box, FRAME_SIGNAL), (uint8_t)info.ssi_signo);
		channel_end(relay->box);
	} else if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) {
		buf_add_u32(channel_begin(relay->box, FRAME_RESIZE),
			    (uint32_t)size.ws_row << 16 | size.ws_col);
		channel_end(relay->box);
	}
}

static void pass_input(struct relay *relay)
{
	uint8_t bytes[INPUT_PEEK_BYTES];
	const ssize_t n = relay->terminal ? read(STDIN_FILENO, bytes, sizeof bytes)
					  : input_peek(&relay->input, bytes);

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	relay->input_ended = n <= 0;
	relay->lent_bytes = n > 0 && !relay->terminal ? (size_t)n : 0;
	channel_put(relay->box, FRAME_INPUT, cursor_of(bytes, n > 0 ? (size_t)n : 0));
}

static void take_exit(struct relay *relay, struct cursor body)
{
	AUTO_JSON cJSON *json = json_or_null(body);
	const cJSON *code = json_member(json, "code");
	const cJSON *input_read = json_member(json, "input_read");

	relay->ended = true;
	if (cJSON_IsNumber(input_read) && input_read->valueint > 0)
		input_take(&relay->input, (size_t)input_read->valueint);
	if (cJSON_IsNumber(code)) {
		relay->code = code->valueint;
		why_format(&relay->error, "%s", json_text(json, "error", ""));
	}
}

static err_t take_frames(struct relay *relay)
{
	struct message frame;
	err_t err;

	while ((err = channel_next(relay->box, &frame)) == ERR_NONE) {
		if (frame.type == FRAME_EXIT) {
			take_exit(relay, frame.body);
		} else if (frame.type == FRAME_TAKEN) {
			input_take(&relay->input, relay->lent_bytes);
			relay->lent_bytes = 0;
		} else if (fd_write_all(frame.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
					frame.body)) {
			/* Our reader has left. Hanging up ends the command, as SIGPIPE would have.
			 */
			*relay = (struct relay){ .signal_fd = relay->signal_fd,
						 .input = relay->input,
						 .ended = true,
						 .code = EXIT_SIGNAL_BASE + SIGPIPE };
			return ERR_NONE;
		}
	}
	return err == ERR_SHORT ? ERR_NONE : err;
}

/* A signal waits behind input that the command does not read. Hanging up ends the command. */
static void check_signal(struct relay *relay)
{
	int unread = 0;

	if (relay->box->out.len == 0 && ioctl(relay->box->fd, TIOCOUTQ, &unread) == 0 && !unread) {
		relay->signal_due_ms = 0;
	} else if (clock_ms() >= relay->signal_due_ms) {
		relay->ended = true;
		relay->code = EXIT_SIGNAL_BASE + relay->last_signal;
		why_format(&relay->error,
			   "the command took neither its input nor the signal, so it was killed");
	}
}

static err_t turn(struct relay *relay)
{
	struct channel *box = relay->box;
	struct pollfd watched[] = {
		{ box->fd, box->out.len ? POLLIN | POLLOUT : POLLIN, 0 },
		{ relay->signal_fd, POLLIN, 0 },
		{ relay->input_ended || relay->lent_bytes || box->out.len || relay->signal_due_ms
			  ? -1
			  : STDIN_FILENO,
		  POLLIN, 0 },
	};

	if (poll(watched, COUNT_OF(watched), relay->signal_due_ms ? SIGNAL_POLL_MS : -1) < 0)
		return errno == EINTR ? ERR_NONE : ERR_SYS;
	if (watched[1].revents)
		pass_signal(relay);
	if (watched[2].revents)
		pass_input(relay);
	/* The box may have stopped listening and still have the exit status for us. */
	if (channel_flush(box) == ERR_CLOSED) {
		buf_fini(&box->out);
		relay->input_ended = true;
	}
	if (relay->signal_due_ms)
		check_signal(relay);

	const err_t err = watched[0].revents & ~POLLOUT ? channel_fill(box) : ERR_NONE;

	return err == ERR_NONE || err == ERR_SHORT ? take_frames(relay) : err;
}

int exec_relay(struct channel *box, bool terminal, bool input_sent)
{
	struct relay relay = { .box = box,
			       .signal_fd = catch_signals(),
			       .input = INPUT_EMPTY,
			       .terminal = terminal,
			       .code = EXIT_BROKEN,
			       .error = { "the box's supervisor died before the command ended" } };
	/* Reading the terminal from the background would stop us. */
	const pid_t foreground = tcgetpgrp(STDIN_FILENO);
	const bool in_background = foreground > 0 && foreground != getpgrp();
	struct termios saved;
	const bool raw = terminal && !in_background && tcgetattr(STDIN_FILENO, &saved) == 0;

	relay.input_ended = in_background || input_sent;
	if (input_init(&relay.input) != ERR_NONE) {
		why_format_errno(&relay.error, "cannot relay standard input");
		relay.ended = true;
	}
	if (raw) {
		struct termios settings = saved;

		cfmakeraw(&settings);
		(void)tcsetattr(STDIN_FILENO, TCSADRAIN, &settings);
	}
	for (err_t err = take_frames(&relay); err == ERR_NONE && !relay.ended;)
		err = turn(&relay);
	if (raw)
		(void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
	fd_drop(&relay.signal_fd);
	input_fini(&relay.input);
	if (*relay.error.text)
		say("%s", relay.error.text);
	return relay.code;
}

#include "wall/terminal.h"

#include "base/fd.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_BYTES = 16384, DRAIN_COPIES = 16 };

static bool in_foreground(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

bool terminal_is_wanted(void)
{
	struct stat output;

	return isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) >= 0 &&
	       fstat(STDOUT_FILENO, &output) == 0 && !S_ISFIFO(output.st_mode) &&
	       !S_ISSOCK(output.st_mode);
}

/* Reads keys only while the job takes them, so the queue holds one read at most. */
static void pass_keys(struct terminal *terminal)
{
	struct buf *typed = &terminal->typed;
	const ssize_t n = typed->len ? write(terminal->master, buf_text(typed), typed->len) : 0;

	buf_consume(typed, n >= 0 ? (size_t)n : errno == EAGAIN ? 0 : typed->len);
	if (typed->len > 0)
		(void)event_add(&terminal->room, NULL);
	else if (terminal->raw && !terminal->input_ended)
		(void)event_add(&terminal->keys, NULL);
}

static void on_keys(evutil_socket_t fd, short what, void *context)
{
	struct terminal *terminal = context;
	uint8_t *room = what & EV_READ ? buf_reserve(&terminal->typed, COPY_BYTES) : NULL;

	if (room) {
		const ssize_t n = read(fd, room, COPY_BYTES);

		buf_commit(&terminal->typed, n > 0 ? (size_t)n : 0);
		terminal->input_ended = n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
	}
	pass_keys(terminal);
}

/* An editor stays on the alternate screen while it runs a command with line input restored. */
static void follow_screen(struct terminal *terminal, char byte)
{
	static const char prefix[] = "\033[?1049";
	const size_t matched = terminal->switch_matched;

	if (!prefix[matched] && (byte == 'h' || byte == 'l'))
		terminal->alternate_screen = byte == 'h';
	terminal->switch_matched =
		byte && byte == prefix[matched] ? matched + 1 : byte == prefix[0];
}

static bool show_once(struct terminal *terminal)
{
	char bytes[COPY_BYTES];
	const ssize_t n = read(terminal->master, bytes, sizeof bytes);

	if (n == 0 || (n < 0 && errno != EAGAIN))
		(void)event_del(&terminal->screen);
	for (ssize_t i = 0; i < n; i++)
		follow_screen(terminal, bytes[i]);
	return n > 0 && fd_write_all(terminal->output, cursor_of(bytes, (size_t)n)) == ERR_NONE;
}

static void on_screen(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	(void)show_once(context);
}

err_t terminal_start(struct terminal *terminal, struct event_base *loop, int master)
{
	*terminal = (struct terminal){
		.master = master,
		.output = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
			  : isatty(STDERR_FILENO) ? STDERR_FILENO
						  : STDIN_FILENO,
	};
	(void)event_assign(&terminal->keys, loop, STDIN_FILENO, EV_READ, on_keys, terminal);
	(void)event_assign(&terminal->room, loop, master, EV_WRITE, on_keys, terminal);
	(void)event_assign(&terminal->screen, loop, master, EV_READ | EV_PERSIST, on_screen,
			   terminal);
	/* In the background, the settings are those of the shell's line editor. */
	if (tcgetattr(STDIN_FILENO, &terminal->saved) < 0 ||
	    (in_foreground() && tcsetattr(master, TCSANOW, &terminal->saved) < 0) ||
	    fcntl(master, F_SETFL, O_NONBLOCK) < 0 || event_add(&terminal->screen, NULL) < 0)
		return ERR_SYS;
	terminal_resize(terminal);
	return ERR_NONE;
}

void terminal_resize(const struct terminal *terminal)
{
	struct winsize size;

	if (terminal->master >= 0 && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
		(void)ioctl(terminal->master, TIOCSWINSZ, &size);
}

void terminal_take(struct terminal *terminal)
{
	if (terminal->master < 0)
		return;
	if (!in_foreground()) {
		terminal->raw = false;
		(void)event_del(&terminal->keys);
		return;
	}
	if (!terminal->raw && tcgetattr(STDIN_FILENO, &terminal->saved) < 0)
		return;

	struct termios raw = terminal->saved;

	cfmakeraw(&raw);
	terminal->raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
	terminal_resize(terminal);
	pass_keys(terminal);
}

void terminal_release(struct terminal *terminal)
{
	if (terminal->master < 0 || !terminal->raw)
		return;
	(void)event_del(&terminal->keys);
	terminal->raw = false;
	/* Flushed, so that the terminal's answer to a query of the job's is not typed at the shell.
	 */
	(void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal->saved);
}

void terminal_drain(struct terminal *terminal)
{
	for (unsigned i = 0; terminal->master >= 0 && i < DRAIN_COPIES && show_once(terminal);)
		i++;
}

bool terminal_is_full_screen(const struct terminal *terminal)
{
	struct termios settings;

	return terminal->master >= 0 && tcgetattr(terminal->master, &settings) == 0 &&
	       (terminal->alternate_screen || !(settings.c_lflag & ICANON));
}

void terminal_fini(struct terminal *terminal)
{
	if (terminal->master < 0)
		return;
	terminal_drain(terminal);
	terminal_release(terminal);
	(void)event_del(&terminal->keys);
	(void)event_del(&terminal->room);
	(void)event_del(&terminal->screen);
	buf_fini(&terminal->typed);
	fd_drop(&terminal->master);
}

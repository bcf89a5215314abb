#include "job/display.h"

#include "base/fd.h"
#include "base/say.h"
#include "record/describe.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

enum { MAX_QUEUED_BYTES = 4 << 20 };

static bool shares_terminal(const struct display *display)
{
	return display->terminal->master >= 0 && isatty(STDERR_FILENO);
}

void display_event(struct display *display, struct cursor line)
{
	const bool shared = shares_terminal(display);
	const bool defer = shared && terminal_is_full_screen(display->terminal);
	struct buf *out = defer ? &display->deferred : &display->queued;
	AUTO_BUF struct buf phrase = { 0 };

	if (out->len > MAX_QUEUED_BYTES) {
		display->dropped++;
		return;
	}
	if (display->json)
		buf_addf(out, "%.*s\n", CURSOR_ARGS(line));
	else if (record_describe(line, &phrase) == ERR_NONE && phrase.len > 0)
		say_add_line(out, buf_text(&phrase));
	else
		return;
	if (shared && !defer && display->terminal->raw)
		buf_add_u8(out, '\r');
}

void display_flush(struct display *display)
{
	struct buf *queued = &display->queued;

	if (queued->len > 0 && shares_terminal(display))
		terminal_drain(display->terminal);
	/* A pipe that polls as writable takes PIPE_BUF bytes, and takes them whole. */
	while (queued->len > 0 && fd_wait(STDERR_FILENO, POLLOUT, 0) == ERR_NONE) {
		const char *text = buf_text(queued);
		const char *end = queued->len > PIPE_BUF ? memrchr(text, '\n', PIPE_BUF) : NULL;
		const size_t len = end                      ? (size_t)(end - text) + 1
				   : queued->len > PIPE_BUF ? PIPE_BUF
							    : queued->len;
		const ssize_t n = write(STDERR_FILENO, text, len);

		if (n < 0 && errno == EAGAIN)
			return;
		buf_consume(queued, n < 0 ? queued->len : (size_t)n);
	}
}

void display_fini(struct display *display)
{
	if (fd_write_all(STDERR_FILENO, buf_view(&display->deferred)) != ERR_NONE ||
	    fd_write_all(STDERR_FILENO, buf_view(&display->queued)) != ERR_NONE)
		display->dropped++;
	buf_fini(&display->queued);
	buf_fini(&display->deferred);
}

/* The relay. It runs in the supervisor's loop, so it never waits for either side. */
#include "wall/streams.h"

#include "base/fd.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	COPY_BYTES = 65536,
	COPIES_PER_TURN = 4,
	LAST_COPIES = 17, /* more than the largest pipe holds */
};

void streams_init(struct streams *streams)
{
	*streams = (struct streams){ .inlet = { .source = INPUT_EMPTY, .copy = -1, .pipe = -1 },
				     .outlets = { { .pipe = -1 }, { .pipe = -1 } } };
}

static void forget(struct event *event)
{
	if (event_initialized(event))
		(void)event_del(event);
}

/* Also when the other end has gone, which the next read or write then shows. */
static bool is_ready(int fd, short events)
{
	return poll(&(struct pollfd){ fd, events, 0 }, 1, 0) > 0;
}

static void close_inlet(struct inlet *inlet)
{
	forget(&inlet->readable);
	forget(&inlet->drained);
	if (inlet->pipe >= 0)
		input_take(&inlet->source, input_read_from_pipe(inlet->pipe, inlet->written));
	if (inlet->copy >= 0)
		input_take(&inlet->source, input_read_from_copy(inlet->copy));
	fd_drop(&inlet->pipe);
	fd_drop(&inlet->copy);
	input_fini(&inlet->source);
	input_funnel_fini(&inlet->funnel);
	buf_fini(&inlet->peeked);
}

/* ERR_SHORT if there is nothing yet. */
static MUST_USE err_t peek(struct inlet *inlet)
{
	input_take(&inlet->source, inlet->written);
	inlet->written = 0;
	buf_truncate(&inlet->peeked, 0);
	if (!is_ready(STDIN_FILENO, POLLIN))
		return ERR_SHORT;

	uint8_t *room = buf_reserve(&inlet->peeked, INPUT_PEEK_BYTES);
	const ssize_t n = room ? input_peek(&inlet->source, room) : 0;

	if (n <= 0)
		return n < 0 && errno == EAGAIN ? ERR_SHORT : ERR_CLOSED;
	buf_commit(&inlet->peeked, (size_t)n);
	return ERR_NONE;
}

static MUST_USE err_t feed(struct inlet *inlet)
{
	/* With no events asked for, only a job that has closed its end makes it ready. */
	if (is_ready(inlet->pipe, 0))
		return ERR_CLOSED;
	if (inlet->written == inlet->peeked.len)
		TRY(peek(inlet));

	const ssize_t n = input_write_to_pipe(&inlet->funnel, inlet->pipe,
					      cursor_of(buf_text(&inlet->peeked) + inlet->written,
							inlet->peeked.len - inlet->written));

	if (n < 0)
		return errno == EAGAIN ? ERR_NONE : ERR_CLOSED;
	inlet->written += (size_t)n;
	return ERR_NONE;
}

static void on_inlet(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct inlet *inlet = context;
	const err_t err = feed(inlet);

	if (err == ERR_SHORT)
		(void)event_del(&inlet->drained);
	if (err == ERR_CLOSED ||
	    event_add(err == ERR_SHORT ? &inlet->readable : &inlet->drained, NULL) < 0)
		close_inlet(inlet);
}

/* A copy can be sought in, so `head -n 1` leaves the rest as it does in the file itself. */
static MUST_USE err_t copy_input(struct inlet *inlet, off_t from, off_t to, int *theirs)
{
	uint8_t bytes[COPY_BYTES];
	ssize_t n = 0;

	inlet->copy = input_open_copy();
	if (inlet->copy < 0)
		return ERR_SYS;
	for (; from < to && (n = pread(STDIN_FILENO, bytes, sizeof bytes, from)) > 0; from += n)
		TRY(fd_write_all(inlet->copy, cursor_of(bytes, (size_t)n)));
	if (n < 0)
		return ERR_SYS;
	TRY(input_seal_copy(inlet->copy));
	*theirs = fcntl(inlet->copy, F_DUPFD_CLOEXEC, 0);
	return *theirs < 0 ? ERR_SYS : ERR_NONE;
}

static MUST_USE err_t open_inlet(struct inlet *inlet, struct event_base *loop, int *theirs)
{
	const off_t position = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct stat status;
	int ends[2] = { -1, -1 };

	TRY(input_init(&inlet->source));
	if (fstat(STDIN_FILENO, &status) < 0)
		return ERR_SYS;
	/* The files in /proc claim to be empty. */
	if (S_ISREG(status.st_mode) && status.st_size > 0 &&
	    status.st_size - position <= STREAM_MAX_COPY_BYTES)
		return copy_input(inlet, position, status.st_size, theirs);

	const err_t err = input_open_pipe(ends);

	*theirs = ends[0];
	inlet->pipe = ends[1];
	TRY(err);
	(void)event_assign(&inlet->readable, loop, STDIN_FILENO, EV_READ, on_inlet, inlet);
	(void)event_assign(&inlet->drained, loop, inlet->pipe, EV_WRITE | EV_PERSIST, on_inlet,
			   inlet);
	return event_add(&inlet->drained, NULL) < 0 ? ERR_SYS : ERR_NONE;
}

/* The job's next write then fails, as it would have without us. */
static void close_outlet(struct outlet *outlet)
{
	forget(&outlet->readable);
	forget(&outlet->writable);
	forget(&outlet->abandoned);
	fd_drop(&outlet->pipe);
	buf_fini(&outlet->held);
}

/* A pipe that polls as writable takes PIPE_BUF bytes whole, so other writers split no line. */
static MUST_USE err_t write_held(struct outlet *outlet)
{
	while (outlet->held.len > 0) {
		const char *text = buf_text(&outlet->held);
		size_t len = outlet->held.len;

		if (!outlet->is_file && !is_ready(outlet->to, POLLOUT))
			return ERR_SHORT;
		if (!outlet->is_file && len > PIPE_BUF) {
			const char *line_end = memrchr(text, '\n', PIPE_BUF);

			len = line_end ? (size_t)(line_end - text) + 1 : PIPE_BUF;
		}

		const ssize_t n = write(outlet->to, text, len);

		if (n < 0)
			return errno == EAGAIN ? ERR_SHORT : ERR_SYS;
		buf_consume(&outlet->held, (size_t)n);
	}
	return ERR_NONE;
}

static void pump(struct outlet *outlet, unsigned copies)
{
	ssize_t n = 1;
	err_t err;

	while ((err = write_held(outlet)) == ERR_NONE && copies-- > 0) {
		uint8_t *room = buf_reserve(&outlet->held, COPY_BYTES);

		n = room ? read(outlet->pipe, room, COPY_BYTES) : -1;
		if (n <= 0) {
			err = n == 0 ? ERR_CLOSED : errno == EAGAIN ? ERR_NONE : ERR_SYS;
			break;
		}
		buf_commit(&outlet->held, (size_t)n);
	}
	if (err == ERR_SHORT)
		(void)event_del(&outlet->readable);
	if ((err == ERR_NONE || err == ERR_SHORT) &&
	    event_add(err == ERR_SHORT ? &outlet->writable : &outlet->readable, NULL) == 0)
		return;
	if (err != ERR_CLOSED && errno != EPIPE && errno != ECONNRESET)
		outlet->error = errno;
	close_outlet(outlet);
}

static void on_outlet(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	pump(context, COPIES_PER_TURN);
}

static void on_abandoned(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	close_outlet(context);
}

static MUST_USE err_t open_outlet(struct outlet *outlet, int to, struct event_base *loop,
				  int *theirs)
{
	struct stat status;
	int ends[2];

	if (fstat(to, &status) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return ERR_SYS;
	*theirs = ends[1];
	*outlet = (struct outlet){ .pipe = ends[0], .to = to, .is_file = S_ISREG(status.st_mode) };
	(void)event_assign(&outlet->readable, loop, outlet->pipe, EV_READ | EV_PERSIST, on_outlet,
			   outlet);
	(void)event_assign(&outlet->writable, loop, to, EV_WRITE, on_outlet, outlet);
	/* A pipe's writing end is reported as readable once it has no reader. */
	(void)event_assign(&outlet->abandoned, loop, to, EV_READ, on_abandoned, outlet);
	if (fcntl(outlet->pipe, F_SETFL, O_NONBLOCK) < 0 || event_add(&outlet->readable, NULL) < 0)
		return ERR_SYS;
	if (S_ISFIFO(status.st_mode) && (fcntl(to, F_GETFL) & O_ACCMODE) == O_WRONLY)
		(void)event_add(&outlet->abandoned, NULL);
	return ERR_NONE;
}

err_t streams_start(struct streams *streams, struct event_base *loop, int theirs[STREAM_COUNT])
{
	const enum stream_way *ways = streams->ways;

	if (ways[STDIN_FILENO] == STREAM_RELAYED)
		TRY(open_inlet(&streams->inlet, loop, &theirs[STDIN_FILENO]));
	if (ways[STDOUT_FILENO] == STREAM_RELAYED)
		TRY(open_outlet(&streams->outlets[0], STDOUT_FILENO, loop, &theirs[STDOUT_FILENO]));
	if (ways[STDERR_FILENO] != STREAM_RELAYED)
		return ERR_NONE;
	if (ways[STDOUT_FILENO] != STREAM_RELAYED || !streams_share_output())
		return open_outlet(&streams->outlets[1], STDERR_FILENO, loop,
				   &theirs[STDERR_FILENO]);
	/* One pipe for both keeps their order. */
	theirs[STDERR_FILENO] = fcntl(theirs[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
	return theirs[STDERR_FILENO] < 0 ? ERR_SYS : ERR_NONE;
}

bool streams_share_output(void)
{
	struct stat output, errors;

	return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
	       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

bool streams_flush(struct streams *streams)
{
	bool is_all = true;

	for (size_t i = 0; i < COUNT_OF(streams->outlets); i++) {
		if (streams->outlets[i].pipe >= 0)
			pump(&streams->outlets[i], LAST_COPIES);
		is_all &= streams->outlets[i].held.len == 0;
	}
	return is_all;
}

void streams_fini(struct streams *streams)
{
	close_inlet(&streams->inlet);
	for (size_t i = 0; i < COUNT_OF(streams->outlets); i++)
		close_outlet(&streams->outlets[i]);
}

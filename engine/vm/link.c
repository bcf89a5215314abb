#include "vm/link.h"

#include "base/fd.h"
#include "path/socket_address.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	FIRST_WINDOW_BYTES = 32 << 10,
	MAX_WINDOW_BYTES = 2 << 20,
	SPARE_WINDOW_BYTES = 64 << 20,
	COPY_BYTES = 256 << 10,
	/* Room for many frames, so that a half-read one is seldom moved to the front. */
	INBOX_BYTES = 4 << 20,
	/* With this much queued we read no stream, and with the next, nothing of the peer's. */
	BUSY_BYTES = 512 << 10,
	STUCK_BYTES = 16 << 20,
	/* As much as the largest pipe holds. */
	FLUSH_BYTES = 1 << 20,
};

static bool is(const struct vm_stream *stream, unsigned flags)
{
	return (stream->flags & flags) == flags;
}

struct vm_link *vm_link_new(void)
{
	struct vm_link *link = calloc(1, sizeof *link);

	if (link) {
		link->fd = -1;
		link->spare_window = SPARE_WINDOW_BYTES;
	}
	return link;
}

static void remove_stream(struct vm_link *link, struct vm_stream *stream)
{
	const struct linger abort = { .l_onoff = 1 };

	/* One that is cut short must not seem to have ended. */
	if ((stream->reset || stream->writing) && is(stream, VM_SOCKET))
		(void)setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
	fd_drop(&stream->fd);
	buf_fini(&stream->pending);
	link->spare_window += stream->window - FIRST_WINDOW_BYTES;
	*stream = link->streams[--link->count];
}

void vm_link_free(struct vm_link *link)
{
	if (!link)
		return;
	while (link->count > 0)
		remove_stream(link, &link->streams[0]);
	fd_drop(&link->fd);
	buf_fini(&link->in);
	buf_fini(&link->out);
	free(link);
}

static void tell(struct vm_link *link, enum vm_frame_type type, uint32_t id)
{
	vm_frame_put(&link->out, type, id, cursor_of("", 0));
}

void vm_link_add(struct vm_link *link, uint32_t id, int fd, unsigned flags)
{
	if (fd < 0 || link->count == VM_MAX_STREAMS) {
		fd_drop(&fd);
		tell(link, VM_RESET, id);
		return;
	}
	link->streams[link->count++] = (struct vm_stream){
		.id = id,
		.fd = fd,
		.flags = flags,
		.reading = flags & VM_READS,
		.writing = flags & VM_WRITES,
		.credit = FIRST_WINDOW_BYTES,
		.window = FIRST_WINDOW_BYTES,
		.allowed = FIRST_WINDOW_BYTES,
	};
}

int vm_dial(const struct address *address, uint16_t port)
{
	const struct socket_address to = socket_address_of(address, port);
	int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const int on = 1;

	if (fd >= 0 && (setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
			(connect(fd, &to.any, to.len) < 0 && errno != EINPROGRESS)))
		fd_drop(&fd);
	return fd;
}

struct vm_stream *vm_link_find(struct vm_link *link, uint32_t id)
{
	for (size_t i = 0; i < link->count; i++)
		if (link->streams[i].id == id)
			return &link->streams[i];
	return NULL;
}

bool vm_link_has_pending(const struct vm_link *link)
{
	for (size_t i = 0; i < link->count; i++)
		if (link->streams[i].pending.len > 0)
			return true;
	return false;
}

void vm_stream_flush_reads(struct vm_stream *stream)
{
	stream->to_read = FLUSH_BYTES;
}

void vm_stream_flush_writes(struct vm_stream *stream)
{
	stream->to_write = stream->pending.len;
}

bool vm_stream_is_flushed(const struct vm_stream *stream)
{
	return !(stream->reading && stream->to_read) && !(stream->writing && stream->to_write);
}

/* A stream whose reader keeps up gets a larger window, for as long as there is some to spare. */
static void give_credit(struct vm_link *link, struct vm_stream *stream)
{
	const size_t owed = stream->window - stream->allowed - stream->pending.len;
	const bool grows = stream->pending.len == 0 && stream->window < MAX_WINDOW_BYTES &&
			   link->spare_window >= stream->window;
	const size_t growth = grows ? stream->window : 0;

	if (owed < stream->window / 2)
		return;

	const size_t begun = vm_frame_begin(&link->out, VM_CREDIT, stream->id);

	buf_add_u32(&link->out, (uint32_t)(owed + growth));
	vm_frame_end(&link->out, begun);
	link->spare_window -= growth;
	stream->window += growth;
	stream->allowed += owed + growth;
}

static void stop_writing(struct vm_link *link, struct vm_stream *stream)
{
	tell(link, VM_STOP, stream->id);
	stream->writing = false;
	stream->broken = true;
	buf_fini(&stream->pending);
}

/* Once poll() finds room, PIPE_BUF bytes go in without blocking. */
static ssize_t write_without_blocking(int fd, struct cursor bytes)
{
	size_t done = 0;

	while (done < bytes.left && poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0) > 0) {
		const ssize_t n = write(fd, bytes.at + done, MIN(bytes.left - done, PIPE_BUF));

		if (n <= 0)
			return done > 0 ? (ssize_t)done : -1;
		done += (size_t)n;
	}
	return (ssize_t)done;
}

/* Gives how many were written. */
static size_t write_stream(struct vm_link *link, struct vm_stream *stream, struct cursor bytes)
{
	const ssize_t n = is(stream, VM_BLOCKING) ? write_without_blocking(stream->fd, bytes)
						  : write(stream->fd, bytes.at, bytes.left);

	if (n < 0 && errno != EAGAIN && errno != EINTR)
		stop_writing(link, stream);
	if (n <= 0)
		return 0;
	stream->to_write -= MIN(stream->to_write, (size_t)n);
	return (size_t)n;
}

static void settle_writes(struct vm_link *link, struct vm_stream *stream)
{
	if (stream->writing && !stream->ended)
		give_credit(link, stream);
	if (!stream->writing || !stream->ended || stream->pending.len > 0)
		return;
	stream->writing = false;
	if (is(stream, VM_SOCKET) && !stream->reset)
		(void)shutdown(stream->fd, SHUT_WR);
}

static void read_stream(struct vm_link *link, struct vm_stream *stream)
{
	const size_t begun = vm_frame_begin(&link->out, VM_DATA, stream->id);
	const size_t most = MIN(stream->credit, COPY_BYTES);
	uint8_t *room = buf_reserve(&link->out, most);

	if (!room)
		return;

	const ssize_t n = read(stream->fd, room, most);

	if (n > 0) {
		buf_commit(&link->out, (size_t)n);
		vm_frame_end(&link->out, begun);
		stream->credit -= (size_t)n;
		stream->to_read -= MIN(stream->to_read, (size_t)n);
		return;
	}
	buf_truncate(&link->out, begun);
	stream->to_read = 0;
	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;

	const bool both =
		is(stream, VM_TERMINAL) || ((n < 0 || stream->broken) && is(stream, VM_SOCKET));

	tell(link, both ? VM_RESET : VM_END, stream->id);
	stream->reading = false;
	stream->writing &= !both;
}

static bool wants_to_read(const struct vm_link *link, const struct vm_stream *stream)
{
	return stream->reading && stream->credit > 0 && link->out.len < BUSY_BYTES;
}

static void serve_stream(struct vm_link *link, struct vm_stream *stream, short events)
{
	if (stream->writing && stream->pending.len > 0 && events & ~POLLIN) {
		const size_t n = write_stream(link, stream, buf_view(&stream->pending));

		buf_consume(&stream->pending, n);
		settle_writes(link, stream);
	} else if (stream->writing && !is(stream, VM_READS) && events & (POLLERR | POLLHUP)) {
		stop_writing(link, stream);
	}
	if (wants_to_read(link, stream) && (events & ~POLLOUT || stream->to_read > 0))
		read_stream(link, stream);
}

/* A descriptor that has hung up is always ready, so one that we cannot serve is left out. */
static struct pollfd interest_of(const struct vm_link *link, const struct vm_stream *stream)
{
	const short events = (short)((wants_to_read(link, stream) ? POLLIN : 0) |
				     (stream->writing && stream->pending.len > 0 ? POLLOUT : 0));

	return (struct pollfd){ events || !is(stream, VM_READS) ? stream->fd : -1, events, 0 };
}

static void send_queued(struct vm_link *link)
{
	const size_t queued = link->out.len;
	ssize_t n = 1;

	while (link->fd >= 0 && link->out.len > 0 && n > 0) {
		n = write(link->fd, buf_text(&link->out), link->out.len);
		if (n > 0)
			buf_consume(&link->out, (size_t)n);
		else if (errno != EAGAIN && errno != EINTR)
			buf_truncate(&link->out, 0); /* reading finds that the peer has gone */
	}
	link->sent_bytes += queued - link->out.len;
}

/* Again and again, since a virtio port gives one page at a time. */
static void receive(struct vm_link *link)
{
	uint8_t *room = buf_reserve(&link->in, link->in.capacity ? COPY_BYTES : INBOX_BYTES);
	size_t len = 0;
	ssize_t n = 1;

	if (!room)
		return;
	while (len < COPY_BYTES && (n = read(link->fd, room + len, COPY_BYTES - len)) > 0)
		len += (size_t)n;
	link->closed = n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
	buf_commit(&link->in, len);
}

static void remove_closed(struct vm_link *link)
{
	for (size_t i = link->count; i-- > 0;)
		if (!link->streams[i].reading && !link->streams[i].writing)
			remove_stream(link, &link->streams[i]);
}

static err_t wait_for_any(struct vm_link *link, struct pollfd *watched, size_t count,
			  int timeout_ms)
{
	struct pollfd *own = &link->polled[link->count];

	REQUIRE(count <= VM_MAX_WATCHED);
	for (size_t i = 0; i < link->count; i++) {
		link->polled[i] = interest_of(link, &link->streams[i]);
		if (link->polled[i].events & POLLIN && link->streams[i].to_read > 0)
			timeout_ms = 0;
	}
	*own = (struct pollfd){ link->fd,
				(short)((link->out.len < STUCK_BYTES ? POLLIN : 0) |
					(link->out.len > 0 ? POLLOUT : 0)),
				0 };
	for (size_t i = 0; i < count; i++)
		own[1 + i] = (struct pollfd){ watched[i].fd, watched[i].events, 0 };
	if (poll(link->polled, link->count + 1 + count, timeout_ms) < 0 && errno != EINTR)
		return ERR_SYS;
	for (size_t i = 0; i < count; i++)
		watched[i].revents = own[1 + i].revents;
	return ERR_NONE;
}

err_t vm_link_turn(struct vm_link *link, struct pollfd *watched, size_t count, int timeout_ms)
{
	if (link->closed)
		return ERR_CLOSED;
	buf_consume(&link->in, link->taken);
	link->taken = 0;
	remove_closed(link);

	const bool had_queue = link->out.len > 0;

	send_queued(link);
	/* The caller may be waiting for just that. */
	TRY(wait_for_any(link, watched, count, had_queue && link->out.len == 0 ? 0 : timeout_ms));
	link->first++;
	for (size_t turn = 0; turn < link->count; turn++) {
		const size_t i = (link->first + turn) % link->count;

		serve_stream(link, &link->streams[i], link->polled[i].revents);
	}
	if (link->polled[link->count].revents & ~POLLOUT)
		receive(link);
	send_queued(link);
	TRY(buf_status(&link->in));
	return buf_status(&link->out);
}

static err_t take_data(struct vm_link *link, struct vm_stream *stream, struct cursor bytes)
{
	if (bytes.left > stream->allowed || stream->ended)
		return ERR_LIMIT;
	stream->allowed -= bytes.left;
	if (stream->writing && stream->pending.len == 0)
		TRY(cursor_skip(&bytes, write_stream(link, stream, bytes)));
	if (stream->writing)
		buf_add_cursor(&stream->pending, bytes);
	return buf_status(&stream->pending);
}

static err_t take_credit(struct vm_stream *stream, struct cursor body)
{
	uint32_t more;

	if (cursor_u32(&body, &more) != ERR_NONE || body.left > 0)
		return ERR_SYNTAX;
	if (more > MAX_WINDOW_BYTES - stream->credit)
		return ERR_LIMIT;
	stream->credit += more;
	return ERR_NONE;
}

/* A frame for a stream that is not there crossed with its end. */
static err_t take_stream_frame(struct vm_link *link, const struct vm_frame *frame)
{
	struct vm_stream *stream = vm_link_find(link, frame->id);

	if (!stream)
		return ERR_NONE;
	if (frame->type == VM_CREDIT)
		return take_credit(stream, frame->body);
	if (frame->type == VM_DATA)
		TRY(take_data(link, stream, frame->body));
	else if (frame->body.left > 0)
		return ERR_SYNTAX;
	stream->reset |= frame->type == VM_RESET;
	stream->ended |= frame->type == VM_RESET || frame->type == VM_END;
	stream->reading &= frame->type != VM_RESET && frame->type != VM_STOP;
	settle_writes(link, stream);
	return ERR_NONE;
}

err_t vm_link_next(struct vm_link *link, struct vm_frame *out)
{
	for (;;) {
		struct cursor rest = buf_view(&link->in);
		struct vm_frame frame;

		TRY(cursor_skip(&rest, link->taken));
		TRY(vm_frame_read(&rest, &frame));
		link->taken = link->in.len - rest.left;
		if (frame.type < VM_DATA || frame.type > VM_STOP) {
			*out = frame;
			return ERR_NONE;
		}
		TRY(take_stream_frame(link, &frame));
	}
}

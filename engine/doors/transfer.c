/* All reads and writes of a connection. Nothing is read that could not soon be written. */
#include "base/fd.h"
#include "doors/conn.h"
#include "doors/report.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 20, BULK_BYTES = 16384, TRICKLE_BYTES = 2048, KEPT_BUFFER_BYTES = 4096 };

static struct relay_pipe *take_pipe(struct doors *doors)
{
	for (size_t i = 0; i < RELAY_PIPES; i++) {
		struct relay_pipe *pipe = &doors->pipes[i];

		if (pipe->in_use)
			continue;
		if (!pipe->made) {
			if (pipe2(pipe->fds, O_NONBLOCK | O_CLOEXEC) < 0)
				return NULL;
			(void)fcntl(pipe->fds[1], F_SETPIPE_SZ, PIPE_BYTES);
		}
		pipe->made = pipe->in_use = true;
		return pipe;
	}
	return NULL;
}

void transfer_release_pipe(struct side *side)
{
	struct relay_pipe *pipe = side->pipe;

	if (!pipe)
		return;
	/* One connection's bytes must never reach another. */
	if (pipe->held > 0) {
		fd_drop(&pipe->fds[0]);
		fd_drop(&pipe->fds[1]);
		*pipe = (struct relay_pipe){ .made = false };
	}
	pipe->in_use = false;
	side->pipe = NULL;
}

bool transfer_is_drained(const struct side *from, const struct side *to)
{
	return from->io->in.len == 0 && !from->pipe && to->io->out.len == 0;
}

/* Gives the bytes read, or 0 with the side's state brought up to date. */
static size_t count_read(struct conn *conn, struct side *side, ssize_t n)
{
	if (n > 0) {
		if (side == &conn->server)
			conn->attempt.bytes_down += (size_t)n;
		return (size_t)n;
	}
	side->readable = false;
	side->io->ended = n == 0 || errno != EAGAIN;
	side->broken |= n < 0 && errno != EAGAIN;
	return 0;
}

static size_t count_written(struct conn *conn, struct side *side, ssize_t n)
{
	if (n < 0) {
		side->writable = false;
		side->broken |= errno != EAGAIN;
		/* What it sent before it broke is still there to be read. */
		side->readable |= side->broken;
		return 0;
	}
	if (side != &conn->server)
		return (size_t)n;
	conn->attempt.bytes_up += (size_t)n;
	for (uint64_t rest = conn->attempt.answer.upload_limits; rest; rest &= rest - 1)
		conn->doors->uploaded[__builtin_ctzll(rest)] += (size_t)n;
	return (size_t)n;
}

/* Shortens *len to what the upload limits leave. If that is nothing, the upload is cut. */
static err_t apply_upload_limits(struct conn *conn, size_t *len)
{
	struct doors *doors = conn->doors;

	for (uint64_t rest = conn->attempt.answer.upload_limits; rest; rest &= rest - 1) {
		const int index = __builtin_ctzll(rest);
		const struct upload_limit *limit = &doors->setup.upload_limits[index];
		const uint64_t used = doors->uploaded[index];

		*len = used < limit->bytes ? MIN(limit->bytes - used, *len) : 0;
		if (*len == 0) {
			report_upload_cut(doors, conn->attempt.id, limit);
			/* The server's side closes in good order, so that the last allowed byte
			 * arrives. */
			attempt_end(conn, "the upload limit is used up");
			return ERR_LIMIT;
		}
	}
	return ERR_NONE;
}

void transfer_shut_if_sent(struct side *to)
{
	if (to->io->out.len > 0 || to->shut_done)
		return;
	(void)shutdown(to->fd, SHUT_WR);
	to->shut_done = true;
}

static err_t write_out(struct conn *conn, struct side *from, struct side *to, bool *progress)
{
	struct buf *out = &to->io->out;
	size_t len = out->len;

	if (to->fd < 0 || !to->writable || to->broken)
		return ERR_NONE;
	if (from->pipe) {
		from->pipe->held -= count_written(conn, to,
						  splice(from->pipe->fds[0], NULL, to->fd, NULL,
							 from->pipe->held, SPLICE_F_NONBLOCK));
		if (from->pipe->held == 0)
			transfer_release_pipe(from);
		*progress = true;
	} else if (len > 0) {
		if (to == &conn->server)
			TRY(apply_upload_limits(conn, &len));
		buf_consume(out, count_written(conn, to,
					       send(to->fd, buf_text(out), len, MSG_NOSIGNAL)));
		if (out->len == 0 && out->capacity > KEPT_BUFFER_BYTES && !conn->attempt.inspection)
			buf_fini(out);
		*progress = true;
	} else if (to->io->shut) {
		transfer_shut_if_sent(to);
	}
	return ERR_NONE;
}

static size_t splice_in(struct conn *conn, struct side *from)
{
	const ssize_t n = splice(from->fd, NULL, from->pipe->fds[1], NULL,
				 MIN(from->opaque, PIPE_BYTES), SPLICE_F_NONBLOCK);
	/* Urgent data ahead looks like the end, or like nothing yet. A plain read tells which. */
	const size_t len = n == 0 || (n < 0 && errno == EAGAIN) ? 0 : count_read(conn, from, n);

	from->pipe->held = len;
	if (len == 0)
		transfer_release_pipe(from);
	else
		from->bulk = len >= TRICKLE_BYTES;
	return len;
}

/* A few bytes are cheaper to copy than to splice. */
static size_t copy_in(struct conn *conn, struct side *from, struct side *to, bool seen_first)
{
	uint8_t *scratch = conn->doors->scratch;
	const size_t len = count_read(
		conn, from, recv(from->fd, scratch, MIN(from->opaque, RELAY_COPY_BYTES), 0));
	const size_t sent =
		len == 0 || seen_first
			? 0
			: count_written(conn, to, send(to->fd, scratch, len, MSG_NOSIGNAL));

	buf_add(&to->io->out, scratch + sent, len - sent);
	if (len > 0)
		from->bulk = len >= BULK_BYTES;
	return len;
}

/* Nothing of a clear response goes by unseen, so it takes the way through `in`. */
static void read_redacted(struct conn *conn, bool *progress)
{
	struct side *server = &conn->server;
	struct inspect_end *io = server->io;
	uint8_t *scratch = conn->doors->scratch;

	if (server->opaque > 0 ? !transfer_is_drained(server, &conn->job)
			       : io->in.len >= server->want)
		return;

	const size_t len = count_read(conn, server, recv(server->fd, scratch, RELAY_COPY_BYTES, 0));

	io->ended |=
		conn->doors->inspector->redact(conn->attempt.watch, cursor_of(scratch, len),
					       io->ended && !server->broken, &io->in) != ERR_NONE;
	*progress = true;
}

static void read_in(struct conn *conn, struct side *from, struct side *to, bool *progress)
{
	struct buf *in = &from->io->in;

	if (from->fd < 0 || !from->readable || from->io->ended)
		return;
	if (from == &conn->server && conn->attempt.watch &&
	    conn->doors->inspector->redacts(conn->attempt.watch)) {
		read_redacted(conn, progress);
	} else if (from->opaque > 0) {
		const bool seen_first = to == &conn->server &&
					(conn->attempt.watch || conn->attempt.answer.upload_limits);

		if (!transfer_is_drained(from, to) || !to->writable || to->broken)
			return;
		/* `bulk` may date from an earlier request, to a host with no limit. */
		from->pipe = from->bulk && !seen_first ? take_pipe(conn->doors) : NULL;

		size_t len = from->pipe ? splice_in(conn, from) : 0;

		if (len == 0 && from->readable)
			len = copy_in(conn, from, to, seen_first);
		from->opaque -= len;
		from->moved += len;
		*progress = true;
	} else if (conn->attempt.inspection && in->len < from->want) {
		/* Its buffers stay large, so reading straight into them saves a copy. */
		const size_t room = from->want - in->len;
		uint8_t *at = buf_reserve(in, room);

		if (at)
			buf_commit(in, count_read(conn, from, recv(from->fd, at, room, 0)));
		*progress = true;
	} else if (in->len < from->want) {
		uint8_t *scratch = conn->doors->scratch;
		const size_t room = MIN(from->want - in->len, RELAY_COPY_BYTES);

		buf_add(in, scratch, count_read(conn, from, recv(from->fd, scratch, room, 0)));
		*progress = true;
	}
}

err_t transfer(struct conn *conn)
{
	struct inspect_ends *ends = &conn->ends;
	bool progress = false;

	if (ends->job.in.failed || ends->job.out.failed || ends->server.in.failed ||
	    ends->server.out.failed)
		return ERR_MEMORY;
	if (inspection_watch(conn) != ERR_NONE)
		return conn->stage == stage_flush_and_close ? ERR_NONE : ERR_REFUSED;
	TRY(write_out(conn, &conn->job, &conn->server, &progress));
	conn->attempt.watched = ends->server.out.len;
	TRY(write_out(conn, &conn->server, &conn->job, &progress));
	read_in(conn, &conn->job, &conn->server, &progress);
	read_in(conn, &conn->server, &conn->job, &progress);
	return progress ? ERR_NONE : ERR_SHORT;
}

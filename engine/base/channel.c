#include "base/channel.h"

#include "base/fd.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LENGTH_BYTES = 4, HEADER_BYTES = 5, FILL_BYTES = 32768 };

union rights {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

void channel_init(struct channel *ch, int fd, size_t max_body_bytes)
{
	*ch = (struct channel){ .fd = fd, .max_body_bytes = max_body_bytes };
}

void channel_fini(struct channel *ch)
{
	fd_drop(&ch->fd);
	while (ch->fd_count > 0)
		fd_drop(&ch->fds[--ch->fd_count]);
	buf_fini(&ch->in);
	buf_fini(&ch->out);
}

struct buf *channel_begin(struct channel *ch, uint8_t type)
{
	const uint8_t header[HEADER_BYTES] = { [LENGTH_BYTES] = type };

	ch->frame_at = ch->out.len;
	buf_add(&ch->out, header, sizeof header);
	return &ch->out;
}

void channel_end(struct channel *ch)
{
	if (ch->out.failed)
		return;

	const size_t len = ch->out.len - ch->frame_at - HEADER_BYTES;
	uint8_t *header = ch->out.store + ch->out.start + ch->frame_at;

	REQUIRE(len <= UINT32_MAX);
	for (size_t i = 0; i < LENGTH_BYTES; i++)
		header[i] = (uint8_t)(len >> 8 * (LENGTH_BYTES - 1 - i));
}

void channel_put(struct channel *ch, uint8_t type, struct cursor body)
{
	buf_add_cursor(channel_begin(ch, type), body);
	channel_end(ch);
}

static err_t socket_error(void)
{
	if (errno == EAGAIN || errno == EINTR)
		return ERR_SHORT;
	return errno == EPIPE || errno == ECONNRESET ? ERR_CLOSED : ERR_SYS;
}

static err_t send_once(struct channel *ch, const int *fds, size_t fd_count)
{
	struct iovec bytes = { .iov_base = ch->out.store + ch->out.start, .iov_len = ch->out.len };
	struct msghdr header = { .msg_iov = &bytes, .msg_iovlen = 1 };
	union rights rights;

	if (fd_count > 0) {
		REQUIRE(fd_count <= CHANNEL_MAX_FDS);
		memset(&rights, 0, sizeof rights);
		header.msg_control = &rights;
		header.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
		rights.aligned.cmsg_level = SOL_SOCKET;
		rights.aligned.cmsg_type = SCM_RIGHTS;
		rights.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
		memcpy(CMSG_DATA(&rights.aligned), fds, fd_count * sizeof *fds);
	}

	const ssize_t n = sendmsg(ch->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (n < 0)
		return socket_error();
	buf_consume(&ch->out, (size_t)n);
	return ERR_NONE;
}

err_t channel_flush(struct channel *ch)
{
	TRY(buf_status(&ch->out));
	if (ch->out.len > 0)
		TRY(send_once(ch, NULL, 0));
	return ch->out.len > 0 ? ERR_SHORT : ERR_NONE;
}

err_t channel_drain(struct channel *ch, const int *fds, size_t fd_count, uint64_t deadline_ms)
{
	TRY(buf_status(&ch->out));
	while (ch->out.len > 0) {
		const err_t err = send_once(ch, fds, fd_count);

		if (err == ERR_NONE)
			fd_count = 0;
		else
			TRY(err == ERR_SHORT ? fd_wait(ch->fd, POLLOUT, deadline_ms) : err);
	}
	return ERR_NONE;
}

/* The control buffer has room for no more descriptors than the queue does. */
static err_t keep_fds(struct channel *ch, struct msghdr *header)
{
	const struct cmsghdr *rights = CMSG_FIRSTHDR(header);

	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		const size_t bytes = rights->cmsg_len - CMSG_LEN(0);

		memcpy(ch->fds + ch->fd_count, CMSG_DATA(rights), bytes);
		ch->fd_count += bytes / sizeof(int);
	}
	return header->msg_flags & MSG_CTRUNC ? ERR_LIMIT : ERR_NONE;
}

err_t channel_fill(struct channel *ch)
{
	struct iovec room = { .iov_base = buf_reserve(&ch->in, FILL_BYTES), .iov_len = FILL_BYTES };
	union rights rights;
	struct msghdr header = {
		.msg_iov = &room,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN((CHANNEL_MAX_FDS - ch->fd_count) * sizeof(int)),
	};

	TRY(buf_status(&ch->in));

	const ssize_t n = recvmsg(ch->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (n <= 0)
		return n == 0 ? ERR_CLOSED : socket_error();
	buf_commit(&ch->in, (size_t)n);
	return keep_fds(ch, &header);
}

err_t channel_next(struct channel *ch, struct message *out)
{
	struct cursor in = buf_view(&ch->in);
	struct message message;
	uint32_t len;

	TRY(cursor_u32(&in, &len));
	if (len > ch->max_body_bytes)
		return ERR_LIMIT;
	TRY(cursor_u8(&in, &message.type));
	TRY(cursor_take(&in, len, &message.body));
	/* An emptied buffer overwrites only its first byte, which is part of a header. */
	buf_consume(&ch->in, HEADER_BYTES + (size_t)len);
	*out = message;
	return ERR_NONE;
}

err_t channel_await(struct channel *ch, uint64_t deadline_ms, struct message *out)
{
	for (;;) {
		err_t err = channel_next(ch, out);

		if (err != ERR_SHORT)
			return err;
		TRY(fd_wait(ch->fd, POLLIN, deadline_ms));
		err = channel_fill(ch);
		if (err != ERR_NONE && err != ERR_SHORT)
			return err;
	}
}

int channel_take_fd(struct channel *ch)
{
	if (ch->fd_count == 0)
		return -1;

	const int fd = ch->fds[0];

	memmove(ch->fds, ch->fds + 1, --ch->fd_count * sizeof *ch->fds);
	return fd;
}

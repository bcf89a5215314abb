#include "path/handover.h"

#include "base/fd.h"

#include <endian.h>
#include <errno.h>
#include <sys/socket.h>

enum { MAX_REASON_BYTES = sizeof(struct why) - 1 };

union one_right {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(sizeof(int))];
};

err_t handover_open(int ends[2])
{
	/* Packets, so that a socket which cannot be received is lost to its own attempt alone. */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return ERR_SYS;
	if (shutdown(ends[1], SHUT_WR) == 0)
		return ERR_NONE;
	fd_drop(&ends[0]);
	fd_drop(&ends[1]);
	return ERR_SYS;
}

err_t handover_send(int end, const struct handover *handover)
{
	uint64_t conn = htobe64(handover->conn);
	uint8_t connected = handover->connected;
	struct iovec parts[] = { { &conn, sizeof conn },
				 { &connected, sizeof connected },
				 { (void *)handover->bytes.at, handover->bytes.left } };
	union one_right right = { .bytes = { 0 } };
	const struct msghdr header = { .msg_iov = parts,
				       .msg_iovlen = COUNT_OF(parts),
				       .msg_control = &right,
				       .msg_controllen = connected ? sizeof right : 0 };

	right.aligned.cmsg_level = SOL_SOCKET;
	right.aligned.cmsg_type = SCM_RIGHTS;
	right.aligned.cmsg_len = CMSG_LEN(sizeof handover->fd);
	memcpy(CMSG_DATA(&right.aligned), &handover->fd, sizeof handover->fd);
	if (sendmsg(end, &header, MSG_NOSIGNAL) >= 0)
		return ERR_NONE;
	return errno == EAGAIN || errno == EINTR ? ERR_SHORT : ERR_SYS;
}

err_t handover_get(struct cursor packet, struct handover *out)
{
	uint8_t connected;
	uint64_t conn;

	if (cursor_u64(&packet, &conn) || cursor_u8(&packet, &connected) || connected > 1)
		return ERR_SYNTAX;
	if (!connected && (packet.left > MAX_REASON_BYTES || memchr(packet.at, '\0', packet.left)))
		return ERR_SYNTAX;
	*out = (struct handover){ conn, connected, packet, -1 };
	return ERR_NONE;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes it. */
err_t handover_receive(int end, uint8_t room[HANDOVER_MAX_BYTES], struct handover *out)
{
	struct iovec bytes = { room, HANDOVER_MAX_BYTES };
	union one_right right;
	/* Without the padding, where a second descriptor would fit. */
	struct msghdr header = { .msg_iov = &bytes,
				 .msg_iovlen = 1,
				 .msg_control = &right,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	const ssize_t n = recvmsg(end, &header, MSG_CMSG_CLOEXEC);
	AUTO_FD int fd = -1;

	if (n <= 0)
		return n == 0                              ? ERR_CLOSED
		       : errno == EAGAIN || errno == EINTR ? ERR_SHORT
							   : ERR_SYS;
	if (header.msg_controllen >= CMSG_LEN(sizeof fd) && right.aligned.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&right.aligned), sizeof fd);
	if (header.msg_flags & MSG_TRUNC)
		return ERR_LIMIT;
	TRY(handover_get(cursor_of(room, (size_t)n), out));
	out->fd = out->connected ? fd_move(&fd) : -1;
	return ERR_NONE;
}

#include "wall/listeners.h"

#include "base/fd.h"
#include "path/socket_address.h"

#include <errno.h>
#include <netinet/tcp.h>

void listeners_fini(struct listeners *listeners)
{
	while (listeners->count > 0)
		fd_drop(&listeners->fds[--listeners->count]);
}

static bool enable(int fd, int level, int option)
{
	const int on = 1;

	return setsockopt(fd, level, option, &on, sizeof on) == 0;
}

static bool set_options(int fd, enum listener_kind kind, int family)
{
	const bool v6 = family == AF_INET6;

	if (v6 && !enable(fd, SOL_IPV6, IPV6_V6ONLY))
		return false;
	/* A reply must come from the address that was asked, which no interface has. */
	if (kind == LISTENER_DNS_UDP)
		return enable(fd, SOL_IP, IP_FREEBIND) &&
		       (v6 ? enable(fd, SOL_IPV6, IPV6_RECVPKTINFO)
			   : enable(fd, SOL_IP, IP_PKTINFO));
	if (kind == LISTENER_CAPTURE &&
	    !(v6 ? enable(fd, SOL_IPV6, IPV6_TRANSPARENT) : enable(fd, SOL_IP, IP_TRANSPARENT)))
		return false;
	/* Accepted sockets inherit these, which saves calls for each. */
	socket_limit_unsent(fd);
	return enable(fd, SOL_TCP, TCP_NODELAY) && enable(fd, SOL_SOCKET, SO_REUSEADDR);
}

err_t listeners_adopt(struct listeners *listeners, struct listener listener, int family,
		      int socket_fd, struct why *why)
{
	const enum listener_kind kind = listener.kind;
	uint16_t port = listener.port;
	AUTO_FD int fd = socket_fd;
	struct address address = socket_address_loopback(family);

	if (kind == LISTENER_DNS_UDP || kind == LISTENER_DNS_TCP)
		memset(address.bytes, 0, sizeof address.bytes);

	const struct socket_address where = socket_address_of(&address, port);

	REQUIRE(listeners->count < LISTENERS_MAX);
	if (fd < 0 || !set_options(fd, kind, family) || bind(fd, &where.any, where.len) < 0 ||
	    (kind != LISTENER_DNS_UDP && listen(fd, SOMAXCONN) < 0) ||
	    (port == 0 && socket_address_local(fd, &address, &port) != ERR_NONE))
		return FAIL_SYS(why, "cannot listen on port %u", port);
	listeners->items[listeners->count] = (struct listener){ kind, port };
	listeners->fds[listeners->count++] = fd_move(&fd);
	return ERR_NONE;
}

const char *listeners_remedy(int error, bool is_the_jobs)
{
	if (error == EACCES)
		return "a low port needs privilege, so choose one from 1024 up";
	return is_the_jobs ? "free that port of the job's, or choose another"
			   : "free that port of the host's, or choose another";
}

err_t listeners_add(struct listeners *listeners, enum listener_kind kind, int family, uint16_t port,
		    struct why *why)
{
	const int type = kind == LISTENER_DNS_UDP ? SOCK_DGRAM : SOCK_STREAM;

	return listeners_adopt(listeners, (struct listener){ kind, port }, family,
			       socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), why);
}

err_t listeners_add_doors(struct listeners *listeners, int family, const struct port_map *forward,
			  bool captures, struct why *why)
{
	if (family == AF_INET) {
		TRY(listeners_add(listeners, LISTENER_HTTP, family, HTTP_PROXY_PORT, why));
		TRY(listeners_add(listeners, LISTENER_SOCKS, family, SOCKS_PROXY_PORT, why));
	}
	TRY(listeners_add(listeners, LISTENER_DNS_UDP, family, DNS_PORT, why));
	TRY(listeners_add(listeners, LISTENER_DNS_TCP, family, DNS_PORT, why));
	for (size_t i = 0; i < forward->count; i++)
		TRY(listeners_add(listeners, LISTENER_FORWARD, family, forward->items[i].from,
				  why));
	return captures ? listeners_add(listeners, LISTENER_CAPTURE, family, CAPTURE_PORT, why)
			: ERR_NONE;
}

uint16_t listeners_port(const struct listeners *listeners, enum listener_kind kind)
{
	for (size_t i = 0; i < listeners->count; i++)
		if (listeners->items[i].kind == kind)
			return listeners->items[i].port;
	return 0;
}

void listeners_put(const struct listeners *listeners, struct buf *out)
{
	buf_add_u8(out, (uint8_t)listeners->count);
	for (size_t i = 0; i < listeners->count; i++) {
		buf_add_u8(out, (uint8_t)listeners->items[i].kind);
		buf_add_u16(out, listeners->items[i].port);
	}
}

err_t listeners_get(struct cursor *in, struct channel *from, struct listeners *listeners)
{
	uint8_t count, kind;
	uint16_t port;

	TRY(cursor_u8(in, &count));
	for (; count > 0; count--) {
		TRY(cursor_u8(in, &kind));
		TRY(cursor_u16(in, &port));
		if (kind >= LISTENER_KINDS || listeners->count == LISTENERS_MAX || !from->fd_count)
			return ERR_SYNTAX;
		listeners->items[listeners->count] = (struct listener){ kind, port };
		listeners->fds[listeners->count++] = channel_take_fd(from);
	}
	return ERR_NONE;
}

#include "path/socket_address.h"

#include <netinet/tcp.h>

enum { MAX_UNSENT_BYTES = 128 << 10 };

struct socket_address socket_address_of(const struct address *address, uint16_t port)
{
	struct socket_address out;

	memset(&out, 0, sizeof out);
	if (address->len == sizeof out.v4.sin_addr) {
		out.v4.sin_family = AF_INET;
		out.v4.sin_port = htons(port);
		memcpy(&out.v4.sin_addr, address->bytes, sizeof out.v4.sin_addr);
		out.len = sizeof out.v4;
	} else {
		out.v6.sin6_family = AF_INET6;
		out.v6.sin6_port = htons(port);
		memcpy(&out.v6.sin6_addr, address->bytes, sizeof out.v6.sin6_addr);
		out.len = sizeof out.v6;
	}
	return out;
}

err_t socket_address_read(const struct sockaddr *raw, size_t len, struct address *address,
			  uint16_t *port)
{
	struct socket_address copy = { .len = 0 };

	if (len != sizeof copy.v4 && len != sizeof copy.v6)
		return ERR_SYNTAX;
	memcpy(&copy.v6, raw, len);
	if (copy.any.sa_family == AF_INET) {
		*port = ntohs(copy.v4.sin_port);
		return address_from_bytes(cursor_of(&copy.v4.sin_addr, 4), address);
	}
	*port = ntohs(copy.v6.sin6_port);
	return address_from_bytes(cursor_of(&copy.v6.sin6_addr, 16), address);
}

err_t socket_address_local(int fd, struct address *address, uint16_t *port)
{
	struct socket_address local = { .len = sizeof local.v6 };

	if (getsockname(fd, &local.any, &local.len) < 0)
		return ERR_SYS;
	return socket_address_read(&local.any, local.len, address, port);
}

struct address socket_address_loopback(int family)
{
	if (family == AF_INET)
		return (struct address){ .len = 4, .bytes = { 127, 0, 0, 1 } };
	return (struct address){ .len = 16, .bytes = { [15] = 1 } };
}

void socket_limit_unsent(int fd)
{
	const int bytes = MAX_UNSENT_BYTES;

	(void)setsockopt(fd, SOL_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

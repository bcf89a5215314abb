/* Between the policy's addresses and the kernel's. */
#pragma once

#include "policy/address.h"

#include <netinet/in.h>
#include <sys/socket.h>

struct socket_address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t len;
};

struct socket_address socket_address_of(const struct address *address, uint16_t port);
MUST_USE err_t socket_address_read(const struct sockaddr *raw, size_t len, struct address *address,
				   uint16_t *port);
/* This end of a socket. For a captured connection, that is where the job wanted to go. */
MUST_USE err_t socket_address_local(int fd, struct address *address, uint16_t *port);
struct address socket_address_loopback(int family);
/*
 * Keeps the kernel from queueing megabytes for a peer that does not read; what is in flight is not
 * limited. A listener's connections inherit it. Best effort.
 */
void socket_limit_unsent(int fd);

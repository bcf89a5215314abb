/* The nftables rules that bring outbound TCP to the doors, and fail all else at once. */
#pragma once

#include "base/buf.h"

enum { CAPTURE_MAX_CLOSED_PORTS = 256 };

struct closed_ports {
	size_t count;
	uint16_t items[CAPTURE_MAX_CLOSED_PORTS];
};

/* In the caller's network namespace. The caller owns *fd, which speaks to that namespace. */
MUST_USE err_t capture_install(bool ipv6, int *fd);
/* How many UDP datagrams have been refused so far. */
MUST_USE err_t capture_count_udp(int fd, uint64_t *out);
/* Adds the ports of the job's loopback on which a connection has found nobody listening. */
MUST_USE err_t capture_list_closed_ports(int fd, struct closed_ports *out);
/* What the first two send, for a guest to send in its own kernel. */
MUST_USE err_t capture_write_requests(bool ipv6, struct buf *installing, struct buf *counting);

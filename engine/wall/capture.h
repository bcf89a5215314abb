/* The nftables rules that bring outbound TCP to the doors, and fail all else at once. */
#pragma once

#include "base/buf.h"

/* In the caller's network namespace. The caller owns *fd, which speaks to that namespace. */
MUST_USE err_t capture_install(bool ipv6, int *fd);
/* How many UDP datagrams have been refused so far. */
MUST_USE err_t capture_count_udp(int fd, uint64_t *out);
/* What those two send, for a guest to send in its own kernel. */
MUST_USE err_t capture_write_requests(bool ipv6, struct buf *installing, struct buf *counting);

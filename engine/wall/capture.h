/* The nftables rules that bring outbound TCP to the doors, and fail all else at once. */
#pragma once

#include "base/err.h"

/* In the caller's network namespace. The caller owns *fd, which speaks to that namespace. */
MUST_USE err_t capture_install(bool ipv6, int *fd);
/* How many UDP datagrams have been refused so far. */
MUST_USE err_t capture_count_udp(int fd, uint64_t *out);

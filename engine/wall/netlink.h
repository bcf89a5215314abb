/* Requests to the kernel over netlink, whose answers are ready as soon as they are sent. */
#pragma once

#include "base/err.h"

#include <libmnl/libmnl.h>

enum { NETLINK_BUFFER_BYTES = 16384 };

/* Sends the messages and reads every reply, giving data to `each`. ERR_SYS for the first error. */
MUST_USE err_t netlink_talk(int fd, const void *messages, size_t len, mnl_cb_t each, void *context);

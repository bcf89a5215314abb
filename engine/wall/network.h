/* The job's network namespace: loopback, capture and the doors' listening sockets. */
#pragma once

#include "wall/listeners.h"

struct network {
	struct listeners listeners;
	bool ipv6;
	int capture_fd; /* for capture_count_udp(); -1 if the kernel cannot capture */
	struct why no_capture;
};

/* Runs inside the new namespace. Refuses one that has any interface but loopback. */
MUST_USE err_t network_build(const struct port_list *forward, struct why *why, struct network *out);

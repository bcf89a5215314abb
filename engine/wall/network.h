/* The job's network namespace: loopback, capture and the doors' listening sockets. */
#pragma once

#include "wall/listeners.h"

/* The one address of the job's that is not a loopback address. */
#define NETWORK_SECOND_IPV6 ((struct address){ 16, { 0xfd, 'p', 'o', 's', 't', 0xff, [15] = 1 } })

struct network {
	struct listeners listeners;
	bool ipv6;
	int capture_fd; /* for capture_count_udp(); -1 if the kernel cannot capture */
	struct why no_capture;
};

/* Runs inside the new namespace. Refuses one that has any interface but loopback. */
MUST_USE err_t network_build(const struct port_map *forward, struct why *why, struct network *out);

/* What a netlink request in a script is for. */
enum network_step {
	NETWORK_LOOPBACK,
	NETWORK_IPV6,
	NETWORK_RULES,
	NETWORK_COUNTING, /* to be sent later: its answer holds the count of UDP datagrams */
	NETWORK_ROUTE,    /* only if the rules were taken */
};

/*
 * The requests that make a guest's network like this one, since its init has no library for them.
 * Each is its step as a byte, a 32-bit length and the bytes to send.
 */
MUST_USE err_t network_write_script(const struct network *like, struct buf *script);

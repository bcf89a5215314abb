/* The tunnel's network, from outside: the path process's side of the broker. */
#pragma once

#include "wireguard/broker.h"

struct tunnel_network {
	pid_t pid;
	struct channel broker; /* unasked, it becomes readable only when the tunnel has ended */
	enum carrier carrier;
	size_t table_count;
	int tables[BROKER_MAX_TABLES];
};

/*
 * Tries the kernel's link first, of the `carriers`. Afterwards, the inner ends of the relay wait in
 * `broker`, in the order of the peers. After a failure, nothing is left running.
 */
MUST_USE err_t tunnel_network_start(struct wireguard *config, unsigned carriers, struct why *why,
				    struct tunnel_network *out);
/* As socket(), non-blocking. */
int tunnel_network_socket(struct tunnel_network *network, int family, int type);
/* Whether a TCP connection there is open, or is closed with bytes that its peer has yet to take. */
bool tunnel_network_is_busy(const struct tunnel_network *network);
const char *carrier_name(enum carrier carrier);

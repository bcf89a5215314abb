/* The tunnel's link, as the broker makes it in the tunnel's own namespaces. */
#pragma once

#include "wall/netlink.h"
#include "wireguard/config.h"

#include <sys/types.h>

#define LINK_NAME "wg0"

/* On that network's loopback. The link takes the relay's port for each peer as its endpoint. */
enum { LINK_PORT = 20000, LINK_FIRST_PEER_PORT = 20001, LINK_SET_UP_MS = 20000 };

/* A keepalive is what makes WireGuard shake hands before there is traffic, so none is the longest.
 */
static inline uint16_t link_keepalive_seconds(const struct peer *peer)
{
	return peer->keepalive_seconds ?: (peer->endpoint.port ? UINT16_MAX : 0);
}

/* link.c */
struct link_request {
	_Alignas(struct nlmsghdr) char bytes[512];
};

struct nlmsghdr *link_request_begin(struct link_request *request, uint16_t type, uint16_t flags,
				    struct cursor body);
/* Sends it, and wipes it. */
MUST_USE err_t link_request_send(int netlink, struct nlmsghdr *header);
MUST_USE err_t link_bring_loopback_up(struct why *why);
/* Gives the link its MTU, addresses and routes, and brings it up. */
MUST_USE err_t link_bring_up(const struct wireguard *config, struct why *why);

/* Each of these makes the link, and gives it the keys and peers. */

/* kernel.c. ERR_REFUSED if this kernel makes no such link for us. */
MUST_USE err_t kernel_link_make(const struct wireguard *config, struct why *why);
/* go.c. The child must be left running. */
MUST_USE err_t go_link_make(const struct wireguard *config, struct why *why, pid_t *child);

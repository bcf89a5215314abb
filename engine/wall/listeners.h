/* The listening sockets through which a job reaches the doors. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

enum {
	HTTP_PROXY_PORT = 3128,
	SOCKS_PROXY_PORT = 1080,
	CAPTURE_PORT = 3129,
	DNS_PORT = 53,
	LISTENERS_MAX = 8 + 4 * POLICY_MAX_PORTS,
};

enum listener_kind {
	LISTENER_HTTP,
	LISTENER_SOCKS,
	LISTENER_CAPTURE,
	LISTENER_DNS_UDP,
	LISTENER_DNS_TCP,
	LISTENER_FORWARD,
	LISTENER_PUBLISH,
	LISTENER_KINDS,
};

struct listener {
	enum listener_kind kind;
	uint16_t port;
};

/* Owns the sockets, which are non-blocking. */
struct listeners {
	size_t count;
	struct listener items[LISTENERS_MAX];
	int fds[LISTENERS_MAX];
};

void listeners_fini(struct listeners *listeners);
/* What to do about a port of the host's or the job's that failed with this errno. */
const char *listeners_remedy(int error, bool is_the_jobs);
/* In the caller's network namespace: on loopback, or for DNS on every address. Port 0 picks one. */
MUST_USE err_t listeners_add(struct listeners *listeners, enum listener_kind kind, int family,
			     uint16_t port, struct why *why);
/* The same with a socket that was made elsewhere, which it takes. With -1, errno says why not. */
MUST_USE err_t listeners_adopt(struct listeners *listeners, struct listener listener, int family,
			       int socket_fd, struct why *why);
/* All that the doors have in one family. The proxies are IPv4 only. */
MUST_USE err_t listeners_add_doors(struct listeners *listeners, int family,
				   const struct port_map *forward, bool captures, struct why *why);
/* The port of the first of that kind. */
uint16_t listeners_port(const struct listeners *listeners, enum listener_kind kind);

/* As part of a message, beside which `fds` must travel. Get adds to the list. */
void listeners_put(const struct listeners *listeners, struct buf *out);
MUST_USE err_t listeners_get(struct cursor *in, struct channel *from, struct listeners *listeners);

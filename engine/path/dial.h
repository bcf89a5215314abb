/* One connection to a destination that was allowed, direct or through the path's proxy. */
#pragma once

#include "path/wake.h"
#include "policy/policy.h"

struct event_base;
struct dial;

/* The chosen path, with its proxy already resolved. */
struct route {
	struct event_base *loop;
	struct path path;
	struct addresses proxy_addresses;
};

struct dial_request {
	const struct destination *destination; /* NULL: only check the proxy */
	const struct addresses *addresses;     /* those judged; none where the exit resolves */
	bool direct;
	const int *sockets; /* as race_use_sockets(), or NULL */
	struct wake wake;
};

struct dialled {
	int fd;
	struct host reached; /* an address, or the name that the exit was given */
};

/* NULL if memory ran out. It sends nothing before the first step. */
struct dial *dial_new(const struct route *route, const struct dial_request *request);
/* ERR_SHORT until it ends. Adds to `early` what the server has sent already. */
MUST_USE err_t dial_step(struct dial *dial, struct why *why, struct buf *early,
			 struct dialled *out);
/* Takes NULL. */
void dial_free(struct dial *dial);

struct resolver;
/* Resolves the proxy and logs in to it, running the loop until `seconds` have passed at most. */
MUST_USE err_t route_check(struct route *route, struct resolver *resolver, uint64_t seconds,
			   struct why *why);

/* One connection to a destination that was allowed. The route's `dial` steps it to its end. */
#pragma once

#include "path/race.h"
#include "path/tunnel.h"

enum { DIAL_MAX_EARLY_BYTES = 4096 };

struct dial {
	const struct route *route;
	struct destination destination;
	struct addresses addresses; /* those judged; none where the exit resolves */
	bool only_check;            /* log in to the proxy, and ask for no destination */
	struct race race;

	size_t tried; /* of `addresses`, through the proxy */
	int proxy_fd;
	struct event *proxy_event;
	struct tunnel tunnel;
};

struct dialled {
	int fd;
	struct host reached; /* an address, or the name that the exit was given */
};

/* It sends nothing before the first step. A NULL destination only checks the proxy. */
void dial_init(struct dial *dial, const struct route *route, const struct destination *destination,
	       const struct addresses *addresses, struct wake wake);
void dial_fini(struct dial *dial);

MUST_USE err_t dial_direct(struct dial *dial, struct why *why, struct buf *early,
			   struct dialled *out);
MUST_USE err_t dial_through_proxy(struct dial *dial, struct why *why, struct buf *early,
				  struct dialled *out);

/* A way out. Each kind of path is one table of operations, and nothing else tells them apart. */
#pragma once

#include "policy/policy.h"

struct dial;
struct dialled;
struct event_base;
struct resolver;
struct route;

struct path_ops {
	/* Before the process is confined, so it may read files. It sets route->resolver. */
	err_t (*open)(struct route *route, struct why *why);
	/* Before the job starts: whether the path works. It may run the loop. NULL if it must. */
	err_t (*check)(struct route *route, struct why *why);
	/* As socket(), non-blocking. Every socket of the route comes from here, for lookups too. */
	int (*socket)(const struct route *route, int family, int type);
	/* ERR_SHORT until it ends. Adds to `early` what the server has sent already. */
	err_t (*dial)(struct dial *dial, struct why *why, struct buf *early, struct dialled *out);
};

struct route {
	const struct path_ops *ops;
	struct event_base *loop;
	const struct path *path; /* NULL for the direct route */
	struct resolver *resolver;
	struct addresses proxy_addresses;
};

const struct path_ops *path_ops_of(enum path_kind kind);

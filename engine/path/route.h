/* A way out. Each kind of path is one table of operations, and nothing else tells them apart. */
#pragma once

#include "policy/policy.h"

struct dial;
struct dialled;
struct event_base;
struct resolver;
struct route;

enum { NAME_SERVICE_MAX_SEARCH = 16 };

/* What a route that brings its own servers has in place of resolv.conf. */
struct name_service {
	size_t search_count;
	char search[NAME_SERVICE_MAX_SEARCH][HOST_TEXT_SIZE];
	struct addresses servers;
};

struct path_ops {
	/* Before the process is confined, so it may read files. It sets route->resolver. */
	err_t (*open)(struct route *route, struct why *why);
	/* Before the job starts: whether the path works. It may run the loop. NULL if it must. */
	err_t (*check)(struct route *route, struct why *why);
	/* As socket(), non-blocking. Every socket of the route comes from here, for lookups too. */
	int (*socket)(const struct route *route, int family, int type);
	/* ERR_SHORT until it ends. Adds to `early` what the server has sent already. */
	err_t (*dial)(struct dial *dial, struct why *why, struct buf *early, struct dialled *out);
	/* Once the job has ended: runs the loop until its last bytes have left. May be NULL. */
	void (*linger)(struct route *route);
};

struct route {
	const struct path_ops *ops;
	struct event_base *loop;
	const struct path *path; /* NULL for the direct route */
	const struct route *direct;
	struct cursor setup; /* from a part of the supervisor; wiped after `open` */

	/* `open` and `check` may set these. */
	void *self;
	const char *means;                /* how the path is carried, for the record */
	const struct name_service *names; /* NULL for the machine's */
	struct resolver *resolver;
	struct addresses proxy_addresses;
};

/* NULL for a kind that a feature brings. */
const struct path_ops *path_ops_of(enum path_kind kind);

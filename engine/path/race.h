/* One TCP connection to the first of some addresses that answers (RFC 8305). */
#pragma once

#include "path/route.h"
#include "path/wake.h"

struct event;

struct race {
	const struct route *route;
	struct wake wake;
	struct addresses addresses;
	uint16_t port;
	int given[2]; /* sockets to use for IPv4 and IPv6, if `use_given` */
	bool use_given;
	size_t started, running;
	bool next_is_due;
	int error;
	struct event *timer, *attempts[ADDRESSES_MAX];
};

void race_init(struct race *race, const struct route *route, struct wake wake);
/* Before the first step. */
void race_aim(struct race *race, const struct addresses *addresses, uint16_t port);
/* Takes two sockets (or -1) of another network namespace, to use in place of new ones. */
void race_use_sockets(struct race *race, const int sockets[2]);
/* ERR_SHORT until one has answered. ERR_SYS, with errno, once all have failed. */
MUST_USE err_t race_step(struct race *race, int *fd, struct address *winner);
void race_fini(struct race *race);

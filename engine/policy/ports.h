/* Ports that lead from one side of the wall to the other: --forward and --publish. */
#pragma once

#include "base/cursor.h"

enum { POLICY_MAX_PORTS = 16, PORT_PAIR_TEXT_SIZE = 12 };

enum port_way { PORT_FORWARD, PORT_PUBLISH };

/* A connection arrives at `from`, the job's port for a forward and the host's for a publish. */
struct port_pair {
	uint16_t from, to;
};

struct port_map {
	size_t count;
	struct port_pair items[POLICY_MAX_PORTS];
};

/* "forward" or "publish". */
const char *port_way_name(enum port_way way);
static inline uint16_t port_pair_host(enum port_way way, struct port_pair pair)
{
	return way == PORT_FORWARD ? pair.to : pair.from;
}
static inline uint16_t port_pair_job(enum port_way way, struct port_pair pair)
{
	return way == PORT_FORWARD ? pair.from : pair.to;
}

/* [FROM:]TO, and back. */
MUST_USE err_t port_pair_parse(enum port_way way, struct cursor text, struct why *why,
			       struct port_pair *out);
void port_pair_format(struct port_pair pair, char out[PORT_PAIR_TEXT_SIZE]);

/* Where that port leads, or 0. */
uint16_t port_map_find(const struct port_map *map, uint16_t from);
bool port_map_leads_to(const struct port_map *map, uint16_t to);
/* A pair that is there already is left out. */
MUST_USE err_t port_map_add(struct port_map *map, enum port_way way, struct port_pair pair,
			    struct why *why);
MUST_USE err_t port_maps_check(const struct port_map *forward, const struct port_map *publish,
			       struct why *why);
/* An administrator's list is of the host's ports, whichever the job uses for them. */
MUST_USE err_t port_map_admit(const struct port_map *run, const struct port_map *admin,
			      enum port_way way, struct why *why);

/* Lookups, by /etc/hosts and c-ares. The signer applies the search list: names here are full. */
#pragma once

#include "path/route.h"
#include "path/wake.h"
#include "record/lookups.h"

struct lookup;

/* Reads the machine's configuration now, and opens no file later. Its sockets are the route's. */
MUST_USE err_t resolver_new(const struct route *route, struct why *why, struct resolver **out);

/* The bodies of PATH_HOSTS and PATH_SERVERS. Lookups under way go to the new servers,
 * unless the route has its own. */
MUST_USE err_t resolver_take_hosts(struct resolver *resolver, struct cursor body);
MUST_USE err_t resolver_take_servers(struct resolver *resolver, struct cursor body);

/* NULL if memory ran out or too many are under way. */
struct lookup *lookup_start(struct resolver *resolver, const struct host *host, struct wake wake);
/* The same for the records of one type. */
struct lookup *lookup_start_records(struct resolver *resolver, const struct host *host,
				    uint16_t type, struct wake wake);
/* False until it has ended. It leaves the id, and lends the bytes. */
bool lookup_records(const struct lookup *lookup, struct finding *out);
/*
 * ERR_SHORT until it has ended, which may be at once. The addresses hold for *seconds, which after
 * a failure is not 0 if the name has none.
 */
MUST_USE err_t lookup_result(const struct lookup *lookup, struct why *why, struct addresses *out,
			     uint32_t *seconds);
/* At any time. Takes NULL. */
void lookup_free(struct lookup *lookup);

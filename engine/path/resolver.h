/* Names to addresses, by /etc/hosts and c-ares. No search list: the name judged is the name asked.
 */
#pragma once

#include "path/route.h"
#include "path/wake.h"

struct lookup;

/* Reads the machine's configuration now, and opens no file later. Its sockets are the route's. */
MUST_USE err_t resolver_new(const struct route *route, struct why *why, struct resolver **out);

/* NULL if memory ran out or too many are under way. */
struct lookup *lookup_start(struct resolver *resolver, const struct host *host, struct wake wake);
/* ERR_SHORT until it has ended, which may be at once. The addresses hold for *seconds. */
MUST_USE err_t lookup_result(const struct lookup *lookup, struct why *why, struct addresses *out,
			     uint32_t *seconds);
/* At any time. Takes NULL. */
void lookup_free(struct lookup *lookup);

/* Names to addresses, by /etc/hosts and c-ares. No search list: the name judged is the name asked.
 */
#pragma once

#include "path/wake.h"
#include "policy/host.h"

struct event_base;
struct resolver;
struct lookup;

/* Reads the machine's configuration now, and opens no file later. */
MUST_USE err_t resolver_new(struct event_base *loop, struct why *why, struct resolver **out);

/* Sends nothing: the addresses in /etc/hosts or from a lookup that is still fresh, or none. */
void resolver_known(struct resolver *resolver, const struct host *host, struct addresses *out);

/* NULL if memory ran out or too many are under way. */
struct lookup *lookup_start(struct resolver *resolver, const struct host *host, struct wake wake);
/* ERR_SHORT until it has ended. */
MUST_USE err_t lookup_result(const struct lookup *lookup, struct why *why, struct addresses *out);
/* At any time. Takes NULL. */
void lookup_free(struct lookup *lookup);

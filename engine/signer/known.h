/* What recent lookups found. Kept here, it saves most connections a turn with the path. */
#pragma once

#include "record/orders.h"

enum { KNOWN_SLOTS = 256 };

/* `{ 0 }` has none. Names looked up directly and by the chosen path are kept apart. */
struct known {
	struct known_name *slots[KNOWN_SLOTS];
};

void known_fini(struct known *known);
/* Best effort. It may push another name out. */
void known_add(struct known *known, const struct host *host, bool direct,
	       const struct order_resolved *resolved);
/* NULL unless they are still fresh. Valid until the next known_add(). */
const struct addresses *known_find(const struct known *known, const struct host *host, bool direct);

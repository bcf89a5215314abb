/* Clear text on its way out. Nothing is swapped or changed there; it either passes or is blocked.
 */
#pragma once

#include "secrets/inspect/connection.h"

/* NULL if memory ran out. */
struct watch *watch_new(const struct connection *connection);
/* See the inspector's watch(). */
MUST_USE err_t watch_show(struct watch *watch, struct cursor bytes, struct why *why);
void watch_free(struct watch *watch);

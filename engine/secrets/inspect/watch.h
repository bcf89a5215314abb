/* Clear text. On its way out it passes unchanged or is blocked; on its way in it is redacted. */
#pragma once

#include "secrets/inspect/connection.h"

/* NULL if memory ran out. */
struct watch *watch_new(const struct connection *connection);
/* See the inspector's watch(), redacts() and redact(). */
MUST_USE err_t watch_show(struct watch *watch, struct cursor bytes, struct why *why);
bool watch_redacts(const struct watch *watch);
MUST_USE err_t watch_redact(struct watch *watch, struct cursor bytes, bool last, struct buf *out);
void watch_free(struct watch *watch);

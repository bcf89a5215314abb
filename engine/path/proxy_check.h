/* Finds a dead or wrong proxy before the job starts. */
#pragma once

#include "path/route.h"

/* Resolves the proxy and logs in to it, running the loop for ten seconds at most. */
MUST_USE err_t proxy_check(struct route *route, struct why *why);

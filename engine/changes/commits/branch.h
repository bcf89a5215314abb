/* Brings a stopped box's commits to a branch of the user's, and touches nothing else. */
#pragma once

#include "changes/apply/apply.h"

/*
 * As apply_snapshot(), for a request with a `branch`. ERR_REFUSED means "no", and ERR_SYNTAX that
 * the request names nothing; no branch has moved after either.
 */
MUST_USE err_t branch_apply(const struct record_place *place, const struct snapshot *snapshot,
			    const struct apply_request *request, struct why *why);

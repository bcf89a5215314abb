/* The job's own lookups. As for a connection, the path hears only of a name that is allowed. */
#pragma once

#include "signer/run.h"

/* Each takes the body of the message of that name. */
MUST_USE err_t lookups_take_lookup(struct run *run, struct cursor body);
MUST_USE err_t lookups_take_finding(struct run *run, struct cursor body);
/* For a report whose `conn` has LOOKUP_ID_BIT. */
MUST_USE err_t lookups_take_resolved(struct run *run, const struct order_resolved *resolved);

void lookups_fini(struct run *run);

/* The signer's decision: the run's policy, within the administrator's if there is one. */
#pragma once

#include "record/own_addresses.h"
#include "record/protocol.h"

struct judge {
	struct policy *policy;      /* owned */
	const struct policy *admin; /* or NULL */
	struct own_addresses own;
};

void judge_fini(struct judge *judge);

/* ERR_REFUSED if the run's settings would let out more than the administrator's do. */
MUST_USE err_t judge_admit(const struct judge *judge, struct why *why);
/* `resolved` is NULL until the name has been resolved. */
void judge_decide(struct judge *judge, enum door door, const struct destination *destination,
		  const struct addresses *resolved, struct decision *out);

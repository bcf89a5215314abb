/* One more allow rule for a policy that is already in use. */
#pragma once

#include "policy/policy.h"

/* ERR_REFUSED if a deny rule covers it. *spelling lives as long as the policy. */
MUST_USE err_t policy_widen(struct policy *policy, const char *text, struct why *why,
			    const char **spelling);

/* Rules that a policy accepts, but that cannot do what their author meant. */
#pragma once

#include "policy/policy.h"

/* Adds a warning, with its remedy, for each of the first few. The policy is finished. */
MUST_USE err_t policy_list_inert(const struct policy *policy, struct strings *out);

/* The job's proxy variables, and keeping the caller's own from it. */
#pragma once

#include "policy/policy.h"
#include "wall/listeners.h"

/* Takes the proxy password out of our own environment, and into the policy's path. */
MUST_USE err_t variables_take_password(struct policy *policy, struct why *why);
/* The caller's variables, less those that hold a proxy's password. */
MUST_USE err_t variables_inherit(const struct policy *policy, struct strings *out);
/* In place of any proxy settings that are there. `token` may be empty. */
MUST_USE err_t variables_add_proxy(const struct listeners *listeners, const char *token,
				   struct strings *variables);
/* A proxy variable that the caller has set, as NAME=VALUE, or NULL. */
const char *variables_find_proxy(void);
void variables_wipe_proxy_logins(void);

/* What the policy says of a name that the job looks up, and of where its names may lead. */
#pragma once

#include "policy/decide.h"

/* Whether some name could be allowed although its address is private, or cannot be seen. */
bool policy_may_reach_private(const struct policy *policy);

/* Adds ports on which the name may be allowed, since a lookup has none. At least one is there. */
void policy_add_likely_ports(const struct policy *policy, const struct host *name,
			     struct port_list *ports);
/* Whether a deny rule covers the name on every port. */
bool policy_denies_name(const struct policy *policy, const struct host *name);

/*
 * The host that a well-known prefix such as "_mongodb._tcp." asks about. Any other prefix makes
 * another name, or the job could send what it liked in it.
 */
bool host_without_service(const struct host *name, struct host *out);

/* Whether there are some, and all mean "this machine": loopback, or the unspecified address. */
bool addresses_are_local(const struct addresses *addresses);
/* Whether one of them is under the floor, whatever exempts it. */
bool addresses_hold_private(const struct addresses *addresses);

/* Whether a decision on local addresses is the user's own word, rather than a lax default. */
bool decision_is_deliberate(const struct policy *policy, const struct decision *decision);

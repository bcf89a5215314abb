/* A policy's secrets, inspected hosts and request rules, parsed and checked together. No values. */
#pragma once

#include "policy/policy.h"
#include "policy/secrets/binding.h"
#include "policy/secrets/request_rule.h"

enum { PLAN_MAX_SECRETS = 32, PLAN_MAX_HOSTS = 256, PLAN_MAX_RULES = 1024 };

/* The lists as they were typed. */
struct secret_settings {
	struct strings secrets, inspect, allow_requests, deny_requests, presets;
	bool placeholders_in_bodies;
};

/* `{ 0 }` is an empty one. */
struct secret_plan {
	size_t secret_count, host_count, rule_count;
	struct secret_binding *secrets; /* each with its hosts and its header */
	struct destination *hosts;      /* each that a secret, --inspect or a rule names */
	struct request_rule *rules;     /* deny rules first */
	bool inspect_all;               /* every host on port 443 too */
	bool placeholders_in_bodies;
};

/* The lists stay the policy's. */
struct secret_settings secret_settings_of(const struct policy *policy);

/* Finish `out` whether or not this succeeds. */
MUST_USE err_t secret_plan_init(const struct secret_settings *settings, struct why *why,
				struct secret_plan *out);
void secret_plan_fini(struct secret_plan *plan);
/* Refuses settings that do not parse, and a host of theirs that the policy never allows. */
MUST_USE err_t secret_plan_check(const struct policy *policy, struct why *why);

bool secret_plan_inspects(const struct secret_plan *plan, const struct destination *destination);
/* Whether a secret goes to any port of this host. */
bool secret_plan_binds(const struct secret_plan *plan, const struct host *host);
/* Port 0 stands for plain HTTP, which the rules for all of the host's ports cover. */
bool secret_plan_has_rules(const struct secret_plan *plan, const struct destination *destination);
/*
 * NULL if the rules let a request through; else the deny rule that covers it, or "default" where
 * its host has allow rules and none does. `path` is normalised.
 */
const char *secret_plan_refusing_rule(const struct secret_plan *plan,
				      const struct destination *destination, struct cursor method,
				      struct cursor path);

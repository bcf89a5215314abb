/*
 * A list of rules; `{ 0 }` is an empty one, and it must not move. A search costs one hash look-up
 * for each part of a name, or for each prefix length in use, however many rules there are.
 */
#pragma once

#include "base/map.h"
#include "policy/rule_index.h"

struct rule_set {
	struct rule *first, *last;  /* in the order added */
	struct rule_index patterns; /* the first rule with each pattern */
	struct map ports;           /* any others, by that first rule and their port */
	struct prefix_lengths {
		size_t count;
		uint8_t bits[129]; /* longest first */
	} ipv4, ipv6;
};

/* The narrowest rule of each sort, or NULL. */
struct rule_match {
	const struct rule *with_port; /* it names the port, or has ":*" */
	const struct rule *without_port;
};

void rule_set_fini(struct rule_set *set);
/* Borrows the rule. One that is already there is left out. */
MUST_USE err_t rule_set_add(struct rule_set *set, struct rule *rule);
/* Lets the wait for memory pass during other work, before a search for this name. */
const struct rule_slot *rule_set_prefetch(const struct rule_set *set,
					  const struct pattern *pattern);
/* The rules that cover all of `pattern` on `port`, which may be PORT_ANY. */
struct rule_match rule_set_match(const struct rule_set *set, const struct pattern *pattern,
				 uint32_t port);
/* One such rule, where a rule with no port covers all ports. */
const struct rule *rule_set_find(const struct rule_set *set, const struct pattern *pattern,
				 uint32_t port);

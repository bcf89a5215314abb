/*
 * The first rule with each pattern; `{ 0 }` is an empty index. Most searches find nothing, and a
 * Bloom filter answers those. At two bytes a pattern it stays in the processor's cache when the
 * table no longer does, so a search costs little more in a large set than in a small one.
 */
#pragma once

#include "policy/rule.h"

struct rule_index {
	uint64_t *filter;
	struct rule_slot *slots;
	size_t count, slot_count;
};

void rule_index_fini(struct rule_index *index);

/* Borrows the rule. Its pattern must not be there already. */
MUST_USE err_t rule_index_add(struct rule_index *index, const struct rule *rule);
/* NULL if no rule has just this pattern. */
const struct rule *rule_index_get(const struct rule_index *index, const struct pattern *pattern);
/* Starts to fetch the slot that such a search will read, and gives it. NULL if it needs none. */
const struct rule_slot *rule_index_prefetch(const struct rule_index *index,
					    const struct pattern *pattern);
/* Then, once the slot has had time to arrive, its rule. Takes NULL. */
void rule_slot_prefetch(const struct rule_slot *slot);
/*
 * Passes over the prefix lengths under which no rule can hold the address, and gives how many
 * those were.
 */
size_t rule_index_skip_lengths(const struct rule_index *index, const struct address *address,
			       const uint8_t *lengths, size_t count);

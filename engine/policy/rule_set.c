#include "policy/rule_set.h"

void rule_set_fini(struct rule_set *set)
{
	rule_index_fini(&set->patterns);
	map_fini(&set->ports);
}

static const struct rule *sibling(const struct rule_set *set, const struct rule *first,
				  uint32_t port)
{
	if (first->port == port)
		return first;
	return map_get(&set->ports, (uintptr_t)first, cursor_of(&port, sizeof port));
}

static void note_length(struct prefix_lengths *lengths, unsigned bits)
{
	size_t at = 0;

	while (at < lengths->count && lengths->bits[at] > bits)
		at++;
	if (at < lengths->count && lengths->bits[at] == bits)
		return;
	memmove(lengths->bits + at + 1, lengths->bits + at, lengths->count++ - at);
	lengths->bits[at] = (uint8_t)bits;
}

err_t rule_set_add(struct rule_set *set, struct rule *rule)
{
	const struct pattern *pattern = &rule->pattern;
	const struct rule *first = rule_index_get(&set->patterns, pattern);

	if (!first)
		TRY(rule_index_add(&set->patterns, rule));
	else if (sibling(set, first, rule->port))
		return ERR_NONE;
	else
		TRY(map_add(&set->ports, (uintptr_t)first,
			    cursor_of(&rule->port, sizeof rule->port), rule));
	if (pattern->kind == PATTERN_NETWORK)
		note_length(pattern->network.len == 4 ? &set->ipv4 : &set->ipv6,
			    pattern->prefix_bits);
	*(set->last ? &set->last->next : &set->first) = rule;
	set->last = rule;
	return ERR_NONE;
}

static void try_pattern(const struct rule_set *set, const struct pattern *pattern, uint32_t port,
			struct rule_match *match)
{
	const struct rule *first = rule_index_get(&set->patterns, pattern);

	if (!first)
		return;
	if (!match->with_port)
		match->with_port = sibling(set, first, port);
	if (!match->with_port)
		match->with_port = sibling(set, first, PORT_ANY);
	if (!match->without_port)
		match->without_port = sibling(set, first, PORT_UNSTATED);
}

const struct rule_slot *rule_set_prefetch(const struct rule_set *set, const struct pattern *pattern)
{
	struct pattern wider = { .kind = PATTERN_BELOW, .name = pattern->name };
	struct cursor label;
	const struct rule_slot *slot = rule_index_prefetch(&set->patterns, pattern);

	while (!slot && cursor_until(&wider.name, '.', &label) == ERR_NONE)
		slot = rule_index_prefetch(&set->patterns, &wider);
	return slot;
}

static void match_name(const struct rule_set *set, const struct pattern *pattern, uint32_t port,
		       struct rule_match *match)
{
	struct pattern wider = { .kind = PATTERN_BELOW, .name = pattern->name };
	struct cursor label;

	try_pattern(set, pattern, port, match);
	while (cursor_until(&wider.name, '.', &label) == ERR_NONE)
		try_pattern(set, &wider, port, match);
}

static void match_network(const struct rule_set *set, const struct pattern *pattern, uint32_t port,
			  struct rule_match *match)
{
	const struct prefix_lengths *lengths = pattern->network.len == 4 ? &set->ipv4 : &set->ipv6;
	struct pattern wider = *pattern;

	for (size_t i = 0; i < lengths->count; i++) {
		i += rule_index_skip_lengths(&set->patterns, &pattern->network, lengths->bits + i,
					     lengths->count - i);
		if (i == lengths->count)
			return;
		wider.prefix_bits = lengths->bits[i];
		if (wider.prefix_bits > pattern->prefix_bits)
			continue;
		wider.network = address_masked(&pattern->network, wider.prefix_bits);
		try_pattern(set, &wider, port, match);
	}
}

struct rule_match rule_set_match(const struct rule_set *set, const struct pattern *pattern,
				 uint32_t port)
{
	struct rule_match match = { 0 };

	if (!set->first)
		return match;
	if (pattern->kind == PATTERN_NETWORK)
		match_network(set, pattern, port, &match);
	else
		match_name(set, pattern, port, &match);
	return match;
}

const struct rule *rule_set_find(const struct rule_set *set, const struct pattern *pattern,
				 uint32_t port)
{
	const struct rule_match match = rule_set_match(set, pattern, port);

	return match.with_port ? match.with_port : match.without_port;
}

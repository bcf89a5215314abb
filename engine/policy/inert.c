#include "policy/inert.h"

#include "policy/decide.h"
#include "policy/floor.h"
#include "policy/rules.h"

enum { MAX_WARNINGS = 5, MAX_COMPARISONS = 1 << 20 };

struct review {
	const struct policy_rules *rules;
	size_t comparisons_left, found;
	struct strings *out;
};

static bool names_one_port(const struct rule *rule)
{
	return rule->port != PORT_UNSTATED && rule->port != PORT_ANY;
}

static bool overlap(const struct rule *a, const struct rule *b)
{
	return (!names_one_port(a) || !names_one_port(b) || a->port == b->port) &&
	       (pattern_covers(&a->pattern, &b->pattern) ||
		pattern_covers(&b->pattern, &a->pattern));
}

/* Where the policy is too long to tell, the rule has the benefit of the doubt. */
static bool meets(struct review *review, const struct rule_set *set, const struct rule *rule)
{
	for (const struct rule *other = set->first; other; other = other->next) {
		if (review->comparisons_left == 0 || overlap(rule, other))
			return true;
		review->comparisons_left--;
	}
	return false;
}

static bool is_network(const struct rule *rule)
{
	return rule->pattern.kind == PATTERN_NETWORK;
}

static struct floor floor_of_rule(const struct rule *rule)
{
	return is_network(rule)
		       ? floor_of_network(&rule->pattern.network, rule->pattern.prefix_bits)
		       : (struct floor){ FLOOR_NONE, NULL };
}

static bool is_loopback(const struct rule *rule)
{
	return is_network(rule) ? floor_is_loopback(floor_of_rule(rule))
				: rule->pattern.kind == PATTERN_NAME &&
					  cursor_is(rule->pattern.name, "localhost");
}

/* Each of these says in `why` what is wrong with a rule, if anything is. */

static bool misses_own_loopback(const struct review *review, const struct rule *rule,
				struct why *why)
{
	const struct policy *policy = &review->rules->policy;

	if (policy->wall == WALL_NONE || !is_loopback(rule))
		return false;
	why_format(why,
		   "serves only a program that asks the proxy for it, since the job has its own "
		   "localhost; to reach this machine's, use --forward");
	if (names_one_port(rule))
		why_format(why, "%s %u", why->text, rule->port);
	else
		why_format(why, "%s PORT", why->text);
	return true;
}

static bool allows_nothing(struct review *review, const struct rule *rule, struct why *why)
{
	const struct policy_rules *rules = review->rules;
	const struct floor floor = floor_of_rule(rule);

	if (misses_own_loopback(review, rule, why))
		return !names_one_port(rule) ||
		       !port_map_leads_to(&rules->policy.forward, (uint16_t)rule->port);
	if (!policy_floor_applies(&rules->policy, floor.level) ||
	    meets(review, &rules->allow_private, rule))
		return false;
	why_format(why, "allows nothing, since it is for %s; add --allow-private %s", floor.what,
		   floor.level == FLOOR_ALWAYS ? "with the exact address" : rule->text);
	return true;
}

/* A rule for addresses also meets those that an allowed name resolves to. */
static bool is_never_reached(struct review *review, const struct rule *rule, struct why *why)
{
	const struct policy_rules *rules = review->rules;

	if (rules->default_verdict != DEFAULT_DENY ||
	    (is_network(rule) && (rules->allow.first || rules->preset_rules.first)) ||
	    meets(review, &rules->allow, rule) || meets(review, &rules->preset_rules, rule))
		return false;
	why_format(why,
		   "does nothing, since no allow rule lets the job get there; check its "
		   "spelling, or add --allow %s",
		   rule->text);
	return true;
}

static bool exempts_nothing(struct review *review, const struct rule *rule, struct why *why)
{
	const bool is_metadata = floor_of_rule(rule).level == FLOOR_ALWAYS;
	const bool is_one_address = is_network(rule) && pattern_is_one_host(&rule->pattern);

	if (!policy_floor_applies(&review->rules->policy,
				  is_one_address ? FLOOR_ALWAYS : FLOOR_PRIVATE))
		why_format(
			why,
			"does nothing while deny_private is off; remove it, or add --deny-private");
	else if (is_metadata && !is_one_address)
		why_format(why,
			   "exempts nothing, since a link-local address must be named exactly");
	else
		return is_never_reached(review, rule, why);
	return true;
}

static err_t check(struct review *review, const char *kind, const struct rule *rule,
		   bool (*is_inert)(struct review *, const struct rule *, struct why *))
{
	struct why why;

	if (!is_inert(review, rule, &why) || review->found++ >= MAX_WARNINGS)
		return ERR_NONE;
	why_format(&why, "the %s rule \"%s\" %s", kind, rule->text, why.text);
	TRY(policy_blame(rule->origin, ERR_NONE, &why));
	return strings_add(review->out, why.text);
}

err_t policy_list_inert(const struct policy *policy, struct strings *out)
{
	const struct policy_rules *rules = policy->rules;
	struct review review = { rules, MAX_COMPARISONS, 0, out };
	const struct rule *rule;

	for (rule = rules->allow.first; rule; rule = rule->next)
		TRY(check(&review, "allow", rule, allows_nothing));
	for (rule = rules->allow_private.first; rule; rule = rule->next)
		TRY(check(&review, "allow_private", rule, exempts_nothing));
	for (rule = rules->chosen ? rules->chosen->direct.first : NULL; rule; rule = rule->next)
		TRY(check(&review, "direct", rule, is_never_reached));
	for (size_t i = 0; i < policy->upload_limit_count; i++)
		TRY(check(&review, "upload_limits", rules->upload_rules[i], is_never_reached));
	if (review.found <= MAX_WARNINGS)
		return ERR_NONE;
	return strings_addf(out, "and %zu more like these", review.found - MAX_WARNINGS);
}

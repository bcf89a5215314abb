#include "policy/widen.h"

#include "policy/rules.h"

err_t policy_widen(struct policy *policy, const char *text, struct why *why, const char **spelling)
{
	struct policy_rules *rules = policy->rules;
	struct rule *rule;

	TRY(rule_parse(cursor_of_text(text), &rules->arena, why, &rule));

	const struct rule *denial = rule_set_find(
		&rules->deny, &rule->pattern, rule->port == PORT_UNSTATED ? PORT_ANY : rule->port);

	if (denial)
		return FAIL(why, ERR_REFUSED,
			    "the deny rule \"%s\" covers it, and deny rules come first",
			    denial->text);
	if (rule_set_add(&rules->allow, rule) != ERR_NONE)
		return FAIL_MEMORY(why);
	*spelling = rule->text;
	return ERR_NONE;
}

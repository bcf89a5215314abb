#include "policy/decide.h"

#include "policy/floor.h"
#include "policy/settings/setting.h"

#include <stdio.h>

enum step { STEP_DENY_NAME = 1, STEP_DENY_ADDRESS, STEP_FLOOR, STEP_ALLOW, STEP_DEFAULT };

/* A question, and what all the steps need to know about it. */
struct hearing {
	const struct policy_rules *rules;
	const struct question *question;
	const struct host *host;
	uint16_t port;
	struct pattern pattern;
	const struct address *addresses; /* the typed one, or those resolved so far */
	size_t address_count;
	bool direct, exit_resolves;
	const struct rule *allowed_by;
	bool port_named; /* by a rule of the user's, which turns the name check off */
};

static void conclude(struct decision *out, enum verdict verdict, enum step step,
		     const struct rule *rule)
{
	const char *otherwise = step == STEP_FLOOR ? "deny_private" : "default";

	out->by = rule;
	out->verdict = verdict;
	out->step = step;
	(void)snprintf(out->rule, sizeof out->rule, "%s", rule ? rule->text : otherwise);
}

/* Brackets are the only characters of a host and port that a shell would act on. */
static void add_hint(struct decision *out, const char *flag, const char *value)
{
	const char *mark = value[0] == '[' ? "'" : "";
	const size_t used = strlen(out->hint), room = sizeof out->hint - used;
	char words[sizeof out->hint];
	const int length = snprintf(words, sizeof words, " --%s %s%s%s", flag, mark, value, mark);

	if ((size_t)length < room)
		(void)snprintf(out->hint + used, room, "%s", words + (used == 0));
}

bool port_list_has(const struct port_list *list, uint16_t port)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] == port)
			return true;
	return false;
}

static bool is_usual_port(const struct hearing *h)
{
	return h->rules->ports.any || port_list_has(&h->rules->ports.list, h->port);
}

static void hint_allow(const struct hearing *h, struct decision *out)
{
	char destination[DESTINATION_TEXT_SIZE];

	destination_format(h->question->destination, destination);
	add_hint(out, "allow", is_usual_port(h) ? h->host->text : destination);
}

static void find_allow_rule(struct hearing *h, const struct pattern *pattern)
{
	const struct rule_match match = rule_set_match(&h->rules->allow, pattern, h->port);

	h->port_named = match.with_port != NULL;
	h->allowed_by = match.with_port;
	if (!h->allowed_by && is_usual_port(h))
		h->allowed_by = match.without_port;
	if (!h->allowed_by)
		h->allowed_by = rule_set_find(&h->rules->preset_rules, pattern, h->port);
}

static void open_hearing(const struct policy *policy, const struct question *question,
			 struct hearing *h)
{
	const struct policy_rules *rules = policy->rules;
	const struct host *host = &question->destination->host;

	*h = (struct hearing){ .rules = rules,
			       .question = question,
			       .host = host,
			       .port = question->destination->port,
			       .pattern = pattern_of_host(host) };
	if (host->is_address) {
		h->addresses = &host->address;
		h->address_count = 1;
	} else if (question->resolved) {
		h->addresses = question->resolved->items;
		h->address_count = question->resolved->count;
	}
	h->direct = !rules->chosen || rule_set_find(&rules->chosen->direct, &h->pattern, h->port);
	h->exit_resolves = !host->is_address && !h->direct && policy->path.remote_dns;
}

static bool is_wanted(struct hearing *h)
{
	const struct host *host = h->host;
	struct address target;

	find_allow_rule(h, &h->pattern);
	/* Other embeddings never allow: anyone can put an IPv4 address under an ISATAP prefix. */
	if (!h->allowed_by && host->is_address && floor_nat64_target(&host->address, &target)) {
		const struct pattern pattern = pattern_of_address(&target);

		find_allow_rule(h, &pattern);
	}
	return h->allowed_by || h->rules->default_verdict == DEFAULT_ALLOW ||
	       (h->rules->default_verdict == DEFAULT_ASK && h->question->approved);
}

static bool denies_name(const struct hearing *h, struct decision *out)
{
	const struct rule *rule =
		h->host->is_address ? NULL : rule_set_find(&h->rules->deny, &h->pattern, h->port);

	if (!rule)
		return false;
	conclude(out, VERDICT_DENY, STEP_DENY_NAME, rule);
	(void)snprintf(out->reason, sizeof out->reason, "the name matches a deny rule");
	return true;
}

/* "it resolves to 64:ff9b::a00:1, which carries 10.0.0.1, which is WHAT". */
static void explain_address(const struct hearing *h, const struct address_forms *forms, size_t form,
			    const char *what, struct decision *out)
{
	char outer[ADDRESS_TEXT_SIZE], inner[ADDRESS_TEXT_SIZE] = "";
	const bool typed = h->host->is_address;

	address_format(&forms->items[0], outer);
	if (form > 0)
		address_format(&forms->items[form], inner);
	(void)snprintf(out->reason, sizeof out->reason, "%s%s%s%s%s%s is %s",
		       typed ? "" : "it resolves to ", outer, typed ? "" : ", which",
		       form > 0 ? " carries " : "", inner, form > 0 ? ", which" : "", what);
}

static bool denies_address(const struct hearing *h, struct decision *out)
{
	struct address_forms forms;

	for (size_t i = 0; i < h->address_count; i++) {
		floor_forms(&h->addresses[i], &forms);
		for (size_t form = 0; form < forms.count; form++) {
			const struct pattern pattern = pattern_of_address(&forms.items[form]);
			const struct rule *rule = rule_set_find(&h->rules->deny, &pattern, h->port);

			if (!rule)
				continue;
			conclude(out, VERDICT_DENY, STEP_DENY_ADDRESS, rule);
			explain_address(h, &forms, form, "covered by a deny rule", out);
			return true;
		}
	}
	return false;
}

static struct floor floor_here(const struct hearing *h, const struct address *address)
{
	const struct pattern pattern = pattern_of_address(address);
	const struct floor floor = floor_of_address(address);

	if (floor.level != FLOOR_NONE)
		return floor;

	bool own = rule_set_find(&h->rules->host_addresses, &pattern, h->port) != NULL;

	for (size_t i = 0; i < h->question->own_count && !own; i++)
		own = address_equal(&h->question->own[i], address);
	return own ? floor_own_address : floor;
}

static bool floor_applies(const struct policy_rules *rules, enum floor_level level)
{
	if (level == FLOOR_ALWAYS && rules->mode == POLICY_GUARDED)
		return true;
	return level != FLOOR_NONE && rules->deny_private;
}

bool policy_floor_applies(const struct policy *policy, enum floor_level level)
{
	return floor_applies(policy->rules, level);
}

static bool is_narrow_enough(const struct rule *rule, enum floor_level level)
{
	return rule && (level != FLOOR_ALWAYS || pattern_is_one_host(&rule->pattern));
}

static bool exempts(const struct hearing *h, const struct pattern *pattern, enum floor_level level)
{
	const struct rule_match match = rule_set_match(&h->rules->allow_private, pattern, h->port);

	return is_narrow_enough(match.with_port, level) ||
	       is_narrow_enough(match.without_port, level);
}

static bool is_exempt(const struct hearing *h, const struct address_forms *forms, size_t form,
		      enum floor_level level)
{
	const struct pattern outer = pattern_of_address(&forms->items[0]);
	const struct pattern inner = pattern_of_address(&forms->items[form]);

	/* Whoever controls a name can point it anywhere, so a name never opens metadata. */
	if (level != FLOOR_ALWAYS && exempts(h, &h->pattern, level))
		return true;
	return exempts(h, &outer, level) || exempts(h, &inner, level);
}

/* The gravest reason to refuse one address. *form says which of its forms gave it. */
static struct floor judge_forms(const struct hearing *h, const struct address_forms *forms,
				size_t *form)
{
	struct floor gravest = { FLOOR_NONE, NULL };

	for (size_t i = 0; i < forms->count; i++) {
		const struct floor floor = floor_here(h, &forms->items[i]);

		if (floor.level > gravest.level && floor_applies(h->rules, floor.level) &&
		    !is_exempt(h, forms, i, floor.level)) {
			gravest = floor;
			*form = i;
		}
	}
	return gravest;
}

/* It goes on past the first refusal, so that the hint covers every address. */
static void judge_addresses(const struct hearing *h, struct decision *out)
{
	struct address_forms forms;
	char text[ADDRESS_TEXT_SIZE];
	bool host_hinted = false;
	size_t form = 0;

	for (size_t i = 0; i < h->address_count; i++) {
		floor_forms(&h->addresses[i], &forms);

		const struct floor floor = judge_forms(h, &forms, &form);

		if (floor.level == FLOOR_NONE)
			continue;
		if (!out->reason[0])
			explain_address(h, &forms, form, floor.what, out);
		if (floor.level == FLOOR_ALWAYS) {
			address_format(&h->addresses[i], text);
			add_hint(out, "allow-private", text);
		} else if (!host_hinted) {
			add_hint(out, "allow-private", h->host->text);
			host_hinted = true;
		}
	}
}

static void judge_name(const struct hearing *h, struct decision *out)
{
	const struct floor floor = floor_of_name(h->host->text);

	if (!floor_applies(h->rules, floor.level) || exempts(h, &h->pattern, floor.level))
		return;
	(void)snprintf(out->reason, sizeof out->reason, "it is %s", floor.what);
	add_hint(out, "allow-private", h->host->text);
}

static bool denies_floor(const struct hearing *h, struct decision *out)
{
	if (h->exit_resolves && h->address_count == 0)
		judge_name(h, out);
	judge_addresses(h, out);
	if (!out->reason[0])
		return false;
	conclude(out, VERDICT_DENY, STEP_FLOOR, NULL);
	return true;
}

static bool limit_applies(const struct hearing *h, const struct rule *rule)
{
	struct address_forms forms;

	if (rule->port != PORT_UNSTATED && rule->port != PORT_ANY && rule->port != h->port)
		return false;
	for (size_t i = 0; i < h->address_count; i++) {
		floor_forms(&h->addresses[i], &forms);
		for (size_t form = 0; form < forms.count; form++) {
			const struct pattern pattern = pattern_of_address(&forms.items[form]);

			if (pattern_covers(&rule->pattern, &pattern))
				return true;
		}
	}
	return pattern_covers(&rule->pattern, &h->pattern);
}

static void allow(const struct hearing *h, struct decision *out)
{
	const struct policy_rules *rules = h->rules;
	const struct rule *rule = h->allowed_by;
	const bool judged = h->address_count > 0 || h->exit_resolves;

	conclude(out, judged ? VERDICT_ALLOW : VERDICT_RESOLVE, rule ? STEP_ALLOW : STEP_DEFAULT,
		 rule);
	if (rule && rule->preset)
		(void)snprintf(out->reason, sizeof out->reason, "it is in the preset %s",
			       rule->preset);
	else
		(void)snprintf(out->reason, sizeof out->reason, "%s",
			       rule                                    ? "it matches an allow rule"
			       : rules->default_verdict == DEFAULT_ASK ? "it was approved"
								       : "the default is allow");
	out->direct = h->direct;
	if (!h->port_named && h->port == 443)
		out->check = NAME_CHECK_TLS;
	if (!h->port_named && h->port == 80)
		out->check = NAME_CHECK_HTTP;
	out->check_enforced =
		out->check != NAME_CHECK_NONE && rules->default_verdict != DEFAULT_ALLOW;
	for (size_t i = 0; i < rules->policy.upload_limit_count; i++)
		if (limit_applies(h, rules->upload_rules[i]))
			out->upload_limits |= (uint64_t)1 << i;
}

static void deny_by_default(const struct hearing *h, struct decision *out)
{
	const struct rule *other_ports =
		rule_set_match(&h->rules->allow, &h->pattern, h->port).without_port;

	conclude(out, VERDICT_DENY, STEP_DEFAULT, NULL);
	out->askable = h->rules->default_verdict == DEFAULT_ASK;
	if (other_ports)
		(void)snprintf(out->reason, sizeof out->reason,
			       "the allow rule %s does not cover port %u", other_ports->text,
			       h->port);
	else
		(void)snprintf(out->reason, sizeof out->reason, "no allow rule matches");
}

struct origin decision_origin(const struct policy *policy, const struct decision *decision)
{
	const struct policy_rules *rules = policy->rules;

	if (decision->by)
		return decision->by->origin;
	if (decision->step == STEP_FLOOR)
		return setting_origin(rules, &rules->deny_private);
	return setting_origin(rules, &rules->default_verdict);
}

void policy_decide(const struct policy *policy, const struct question *question,
		   struct decision *out)
{
	struct hearing h;

	*out = (struct decision){ .verdict = VERDICT_DENY };
	open_hearing(policy, question, &h);

	const struct rule_slot *likely = rule_set_prefetch(&h.rules->allow, &h.pattern);

	if (denies_name(&h, out) || denies_address(&h, out))
		return;
	rule_slot_prefetch(likely);

	const bool below_floor = denies_floor(&h, out);
	const bool wanted = is_wanted(&h);

	if (!below_floor)
		(wanted ? allow : deny_by_default)(&h, out);
	if (!wanted)
		hint_allow(&h, out);
}

/* What can be settled or refused only once the file and all the flags are in. */
#include "policy/decide.h"
#include "policy/presets.h"
#include "policy/quote.h"
#include "policy/secrets/plan.h"
#include "policy/settings/box.h"
#include "policy/settings/setting.h"

#define REFUSE(origin, why, ...) \
	policy_blame((origin), FAIL((why), ERR_REFUSED, __VA_ARGS__), (why))

static bool is_stated(const struct policy_rules *rules, const void *field)
{
	const struct origin origin = setting_origin(rules, field);

	return origin.line || origin.flag;
}

/* Found files are read first, so the last origin tells whether anything else stated it. */
static bool is_asked_for(const struct policy_rules *rules, const void *field)
{
	return is_stated(rules, field) && !setting_origin(rules, field).found;
}

/* A team's standing allow list must not turn `trace` into a deny. */
static void settle_default(struct policy_rules *rules)
{
	if (rules->mode != POLICY_OPEN || is_asked_for(rules, &rules->default_verdict))
		return;
	rules->default_verdict =
		is_asked_for(rules, &rules->allow) || is_asked_for(rules, &rules->policy.presets)
			? DEFAULT_DENY
			: DEFAULT_ALLOW;
}

static const struct named_path *find_path(const struct policy_rules *rules)
{
	for (size_t i = rules->path_count; i-- > 0;)
		if (strcmp(rules->paths[i]->path.name, rules->via) == 0)
			return rules->paths[i];
	return NULL;
}

static MUST_USE err_t refuse_via(const struct policy_rules *rules, struct why *why)
{
	const struct origin origin = setting_origin(rules, rules->via);
	struct guess guess = { .typed = cursor_of_text(rules->via) };

	for (size_t i = 0; i < rules->path_count; i++)
		guess_consider(&guess, rules->paths[i]->path.name);
	if (guess.best)
		return REFUSE(origin, why, "unknown path \"%s\"; did you mean \"%s\"?", rules->via,
			      guess.best);
	return REFUSE(origin, why, "unknown path \"%s\"; add [paths.%s] to the policy file",
		      rules->via, rules->via);
}

static MUST_USE err_t choose_path(struct policy_rules *rules, struct why *why)
{
	rules->chosen = find_path(rules);
	if (!rules->chosen && rules->via[0] && strcmp(rules->via, "direct") != 0)
		return refuse_via(rules, why);
	if (is_stated(rules, &rules->proxy)) {
		if (setting_origin(rules, rules->via).flag)
			return FAIL(why, ERR_REFUSED,
				    "--%s and --via each choose the path; keep one",
				    rules->proxy.origin.flag);
		rules->chosen = &rules->proxy;
		memcpy(rules->via, rules->proxy.path.name, sizeof rules->via);
	}
	if (rules->chosen)
		rules->policy.path = rules->chosen->path;
	/* The caller wipes the password in policy->path, so that must be the only one. */
	for (size_t i = 0; i < rules->path_count; i++)
		explicit_bzero(rules->paths[i]->path.password, sizeof rules->policy.path.password);
	explicit_bzero(rules->proxy.path.password, sizeof rules->proxy.path.password);
	return ERR_NONE;
}

static MUST_USE err_t check_remote_dns(const struct policy_rules *rules, struct why *why)
{
	static const char remedy[] =
		"resolve names here (socks5:// after --proxy, or dns = \"local\" "
		"in the path)";
	const struct path *path = &rules->policy.path;

	if (!path->remote_dns)
		return ERR_NONE;
	if (rules->deny_private && rules->default_verdict == DEFAULT_ALLOW)
		return REFUSE(rules->chosen->origin, why,
			      "this path resolves names at its exit (remote DNS), so deny_private "
			      "cannot see their addresses, and the default allows every name; %s, "
			      "use --default deny, or add --no-deny-private",
			      remedy);
	for (const struct rule *rule = rules->deny.first; rule; rule = rule->next)
		if (rule->pattern.kind == PATTERN_NETWORK)
			return REFUSE(
				rule->origin, why,
				"the deny rule \"%s\" needs the addresses of names, but the path "
				"\"%s\" resolves them at its exit (remote DNS); %s, or remove "
				"the rule",
				rule->text, path->name, remedy);
	return ERR_NONE;
}

static MUST_USE err_t check_wall(const struct policy_rules *rules, struct why *why)
{
	const struct policy *policy = &rules->policy;

	if (policy->wall == WALL_NONE)
		TRY(policy_refuse_inert(
			policy, WALL_NET,
			"does nothing with the wall \"none\", where the job already "
			"shares the host's ports and sockets; remove it, or use --wall net",
			why));
	if (rules->default_verdict == DEFAULT_ASK && policy->wall == WALL_NONE)
		return REFUSE(
			setting_origin(rules, &rules->default_verdict), why,
			"the default \"ask\" needs a wall: with the wall \"none\" the job can "
			"approve its own requests; use --wall net");
	if (port_maps_check(&policy->forward, &policy->publish, why) != ERR_NONE)
		return policy_blame(setting_origin(rules, &policy->publish), ERR_REFUSED, why);
	return policy->wall == WALL_UNSTATED ? ERR_NONE : policy_check_box(policy, why);
}

/* A flag or another file may narrow what a file allows, so neither counts against its rules. */
static bool counts_against(const struct rule *denial, const struct rule *rule)
{
	return denial && (rule->origin.flag || rule->origin.file == denial->origin.file);
}

static const struct rule *denial_on(const struct policy_rules *rules, const struct rule *rule,
				    uint32_t port)
{
	const struct rule_match match = rule_set_match(&rules->deny, &rule->pattern, port);

	if (counts_against(match.without_port, rule))
		return match.without_port;
	return counts_against(match.with_port, rule) ? match.with_port : NULL;
}

/* `usual` gives the ports of a rule that names none; NULL means all. */
static MUST_USE err_t check_not_denied(const struct policy_rules *rules, const struct rule *rule,
				       const struct port_list *usual, struct why *why)
{
	const struct rule *denial = NULL;

	if (rule->port != PORT_UNSTATED || !usual) {
		denial =
			denial_on(rules, rule, rule->port == PORT_UNSTATED ? PORT_ANY : rule->port);
	} else {
		for (size_t i = 0; i < usual->count && (i == 0 || denial); i++)
			denial = denial_on(rules, rule, usual->items[i]);
	}
	if (!denial)
		return ERR_NONE;
	if (denial->origin.found && rule->origin.flag)
		return REFUSE(rule->origin, why,
			      "the rule \"%s\" can never apply: %s:%u denies \"%s\", and a deny "
			      "anywhere wins; narrow that rule, or add --no-config",
			      rule->text, denial->origin.file, denial->origin.line, denial->text);
	return REFUSE(rule->origin, why,
		      "the rule \"%s\" can never apply: the deny rule \"%s\" covers it, and deny "
		      "rules come first; remove one, or narrow the deny rule",
		      rule->text, denial->text);
}

static MUST_USE err_t check_shadows(const struct policy_rules *rules, struct why *why)
{
	const struct port_list *usual = rules->ports.any ? NULL : &rules->ports.list;
	const struct rule *rule;

	for (rule = rules->allow.first; rule; rule = rule->next)
		TRY(check_not_denied(rules, rule, usual, why));
	for (rule = rules->allow_private.first; rule; rule = rule->next)
		TRY(check_not_denied(rules, rule, NULL, why));
	for (rule = rules->chosen ? rules->chosen->direct.first : NULL; rule; rule = rule->next)
		TRY(check_not_denied(rules, rule, NULL, why));
	for (size_t i = 0; i < rules->policy.upload_limit_count; i++)
		TRY(check_not_denied(rules, rules->upload_rules[i], NULL, why));
	return ERR_NONE;
}

err_t policy_add_preset_rule(struct policy_rules *rules, const char *preset, struct origin origin,
			     struct cursor text, struct why *why)
{
	struct rule *rule;

	TRY(rule_parse(text, &rules->arena, why, &rule));
	rule->preset = preset;
	rule->origin = origin;
	if (rule_set_add(&rules->preset_rules, rule) != ERR_NONE ||
	    strings_addf(&rules->preset_listing, "%s=%s", preset, rule->text) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

static MUST_USE err_t add_preset(struct policy_rules *rules, size_t place, preset_source_fn source,
				 struct why *why)
{
	AUTO_STRINGS struct strings texts = { 0 };
	const struct preset *preset;

	TRY(preset_find(cursor_of_text(rules->policy.presets.items[place]), why, &preset));
	if (preset->is_agent && !is_stated(rules, &rules->policy.placeholders_in_bodies))
		rules->policy.placeholders_in_bodies = true;
	TRY(preset_expand(preset, source, why, &texts));
	for (size_t i = 0; i < texts.count; i++)
		TRY(policy_add_preset_rule(rules, preset->name, rules->preset_origins[place],
					   cursor_of_text(texts.items[i]), why));
	return ERR_NONE;
}

err_t policy_finish(struct policy *policy, preset_source_fn source, struct why *why)
{
	struct policy_rules *rules = policy->rules;

	settle_default(rules);
	TRY(choose_path(rules, why));
	TRY(check_remote_dns(rules, why));
	TRY(check_wall(rules, why));
	/* Its presets are expanded, and it no longer tells a flag from a line of the file. */
	if (rules->effective)
		return ERR_NONE;
	TRY(check_shadows(rules, why));
	for (size_t i = 0; i < policy->presets.count; i++)
		TRY(add_preset(rules, i, source, why));
	return secret_plan_check(policy, why);
}

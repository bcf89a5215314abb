#include "policy/secrets/plan.h"

#include "base/text.h"
#include "policy/decide.h"
#include "policy/secrets/presets.h"

#include <stdio.h>

struct secret_settings secret_settings_of(const struct policy *policy)
{
	return (struct secret_settings){
		.secrets = policy->secrets,
		.inspect = policy->inspect,
		.allow_requests = policy->allow_requests,
		.deny_requests = policy->deny_requests,
		.presets = policy->presets,
		.placeholders_in_bodies = policy->placeholders_in_bodies,
	};
}

static bool names_host(const struct secret_plan *plan, const struct destination *destination)
{
	for (size_t i = 0; i < plan->host_count; i++)
		if (destination_equal(&plan->hosts[i], destination))
			return true;
	return false;
}

static MUST_USE err_t add_host(struct secret_plan *plan, const struct destination *destination,
			       struct why *why)
{
	if (names_host(plan, destination))
		return ERR_NONE;
	if (plan->host_count == PLAN_MAX_HOSTS)
		return FAIL(why, ERR_LIMIT, "at most %d hosts can be named for inspection",
			    PLAN_MAX_HOSTS);
	plan->hosts[plan->host_count++] = *destination;
	return ERR_NONE;
}

static MUST_USE err_t bind_by_preset(const char *text, const struct strings *presets,
				     struct why *why, struct secret_binding *binding)
{
	AUTO_BUF struct buf whole = { 0 };
	const struct preset_key *key = secret_preset_key(presets, binding->name);
	const struct preset_key *elsewhere = secret_preset_key(NULL, binding->name);

	if (!key && elsewhere)
		return FAIL(why, ERR_SYNTAX, "the secret %s has no host: add --preset %s, or @HOST",
			    binding->name, elsewhere->preset);
	if (!key)
		return FAIL(why, ERR_SYNTAX,
			    "the secret %s has no host: write NAME=env:VAR@HOST[,HOST][#Header]",
			    secret_shown(binding->name));
	buf_addf(&whole, "%s@%s", text, key->binding);
	if (buf_status(&whole) != ERR_NONE)
		return FAIL_MEMORY(why);
	return secret_binding_parse(buf_view(&whole), why, binding);
}

/* A key that a preset knows keeps its header when the user spells out that preset's host. */
static void choose_header(struct secret_binding *binding)
{
	const struct preset_key *key = secret_preset_key(NULL, binding->name);
	struct cursor header = cursor_of_text(key ? key->binding : ""), host;
	bool is_its_host = false;

	if (cursor_until(&header, '#', &host) == ERR_NONE)
		for (size_t i = 0; i < binding->host_count; i++)
			is_its_host |= cursor_is(host, binding->hosts[i].host.text);
	(void)snprintf(binding->header, sizeof binding->header, "%s",
		       is_its_host ? (const char *)header.at : "authorization");
}

static MUST_USE err_t add_secret(struct secret_plan *plan, const char *text,
				 const struct strings *presets, struct why *why)
{
	struct secret_binding *binding = &plan->secrets[plan->secret_count];

	TRY(secret_binding_parse(cursor_of_text(text), why, binding));
	if (binding->host_count == 0)
		TRY(bind_by_preset(text, presets, why, binding));
	if (!binding->header[0])
		choose_header(binding);
	for (size_t i = 0; i < plan->secret_count; i++)
		if (strcmp(plan->secrets[i].name, binding->name) == 0)
			return FAIL(
				why, ERR_SYNTAX,
				"the secret %s is given twice: list its hosts in one, with commas",
				secret_shown(binding->name));
	for (size_t i = 0; i < binding->host_count; i++)
		TRY(add_host(plan, &binding->hosts[i], why));
	plan->secret_count++;
	return ERR_NONE;
}

static MUST_USE err_t add_inspected(struct secret_plan *plan, const char *text, struct why *why)
{
	struct destination destination;

	if (strcmp(text, "all") == 0) {
		plan->inspect_all = true;
		return ERR_NONE;
	}
	TRY(secret_inspect_check(text, why));
	TRY(destination_parse(cursor_of_text(text), SECRET_DEFAULT_PORT, why, &destination));
	return add_host(plan, &destination, why);
}

static MUST_USE err_t add_rules(struct secret_plan *plan, const struct strings *texts, bool deny,
				struct why *why)
{
	for (size_t i = 0; i < texts->count; i++) {
		struct request_rule *rule = &plan->rules[plan->rule_count];

		TRY(request_rule_parse(cursor_of_text(texts->items[i]), deny, why, rule));
		TRY(add_host(plan, &rule->destination, why));
		plan->rule_count++;
	}
	return ERR_NONE;
}

err_t secret_plan_init(const struct secret_settings *settings, struct why *why,
		       struct secret_plan *out)
{
	const size_t rule_count = settings->allow_requests.count + settings->deny_requests.count;

	*out = (struct secret_plan){ .placeholders_in_bodies = settings->placeholders_in_bodies };
	if (settings->secrets.count + settings->inspect.count + rule_count == 0)
		return ERR_NONE;
	if (settings->secrets.count > PLAN_MAX_SECRETS || rule_count > PLAN_MAX_RULES)
		return FAIL(why, ERR_LIMIT,
			    "a run can have at most %d secrets and %d request rules",
			    PLAN_MAX_SECRETS, PLAN_MAX_RULES);
	out->secrets = calloc(settings->secrets.count + 1, sizeof *out->secrets);
	out->hosts = calloc(PLAN_MAX_HOSTS, sizeof *out->hosts);
	out->rules = calloc(rule_count + 1, sizeof *out->rules);
	if (!out->secrets || !out->hosts || !out->rules)
		return FAIL_MEMORY(why);
	for (size_t i = 0; i < settings->secrets.count; i++)
		TRY(add_secret(out, settings->secrets.items[i], &settings->presets, why));
	for (size_t i = 0; i < settings->inspect.count; i++)
		TRY(add_inspected(out, settings->inspect.items[i], why));
	TRY(add_rules(out, &settings->deny_requests, true, why));
	return add_rules(out, &settings->allow_requests, false, why);
}

void secret_plan_fini(struct secret_plan *plan)
{
	free(plan->secrets);
	free(plan->hosts);
	free(plan->rules);
	*plan = (struct secret_plan){ 0 };
}

err_t secret_plan_check(const struct policy *policy, struct why *why)
{
	__attribute__((cleanup(secret_plan_fini))) struct secret_plan plan = { 0 };
	const struct secret_settings settings = secret_settings_of(policy);

	TRY(secret_plan_init(&settings, why, &plan));
	for (size_t i = 0; i < plan.host_count; i++) {
		const struct question question = { .destination = &plan.hosts[i] };
		struct decision decision;
		char host[DESTINATION_TEXT_SIZE];

		policy_decide(policy, &question, &decision);
		if (decision.verdict != VERDICT_DENY)
			continue;
		destination_format(&plan.hosts[i], host);
		return FAIL(why, ERR_REFUSED,
			    "the policy denies %s (%s), and naming it in a secret, --inspect or a "
			    "request rule does not allow it%s%s",
			    host, decision.reason, *decision.hint ? "; add " : "", decision.hint);
	}
	return ERR_NONE;
}

bool secret_plan_inspects(const struct secret_plan *plan, const struct destination *destination)
{
	return (plan->inspect_all && destination->port == SECRET_DEFAULT_PORT) ||
	       names_host(plan, destination);
}

bool secret_plan_binds(const struct secret_plan *plan, const struct host *host)
{
	for (size_t i = 0; i < plan->secret_count; i++)
		for (size_t j = 0; j < plan->secrets[i].host_count; j++)
			if (host_equal(&plan->secrets[i].hosts[j].host, host))
				return true;
	return false;
}

static bool rule_applies(const struct request_rule *rule, const struct destination *destination)
{
	return host_equal(&rule->destination.host, &destination->host) &&
	       (destination->port == 0 || destination->port == rule->destination.port);
}

bool secret_plan_has_rules(const struct secret_plan *plan, const struct destination *destination)
{
	for (size_t i = 0; i < plan->rule_count; i++)
		if (rule_applies(&plan->rules[i], destination))
			return true;
	return false;
}

const char *secret_plan_refusing_rule(const struct secret_plan *plan,
				      const struct destination *destination, struct cursor method,
				      struct cursor path)
{
	const char *refusal = NULL;

	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct request_rule *rule = &plan->rules[i];

		if (!rule_applies(rule, destination))
			continue;
		if (request_rule_matches(rule, method, path))
			return rule->deny ? rule->text : NULL;
		if (!rule->deny)
			refusal = "default";
	}
	return refusal;
}

/* What a profile adds to the policy. */
#include "agent/parts.h"
#include "policy/decide.h"
#include "policy/presets.h"
#include "policy/secrets/request_rule.h"

#include <unistd.h>

err_t agent_set_flag(struct policy *policy, const char *flag_name, const char *value,
		     struct why *why)
{
	const struct policy_flag *flag;

	for (size_t i = 0; strcmp((flag = policy_flag_at(i))->name, flag_name) != 0; i++)
		continue;
	return policy_set_flag(policy, flag, value, why);
}

/* The presets have not become rules yet. */
static bool is_in_preset(const struct policy *policy, const char *destination)
{
	const struct preset *preset;
	struct why unsaid;

	for (size_t i = 0; i < policy->presets.count; i++) {
		if (preset_find(cursor_of_text(policy->presets.items[i]), &unsaid, &preset) ||
		    !preset->rules)
			continue;
		for (struct cursor rest = cursor_of_text(preset->rules); rest.left > 0;)
			if (cursor_is(cursor_field(&rest, ' '), destination))
				return true;
	}
	return false;
}

/* Only where the user's rules are silent: a request rule would narrow a host that they allow. */
static err_t allow_side_request(struct policy *policy, struct cursor text, struct why *why)
{
	char destination[DESTINATION_TEXT_SIZE];
	struct request_rule rule;
	struct decision decision;

	TRY(request_rule_parse(text, false, why, &rule));
	destination_format(&rule.destination, destination);
	policy_decide(policy, &(struct question){ .destination = &rule.destination }, &decision);
	if (decision.verdict == VERDICT_ALLOW || strcmp(decision.rule, "default") != 0 ||
	    is_in_preset(policy, destination))
		return ERR_NONE;
	TRY(agent_set_flag(policy, "allow", destination, why));
	return agent_set_flag(policy, "allow-request", (const char *)text.at, why);
}

err_t agent_begin_policy(struct agent *agent, struct policy *policy, struct why *why)
{
	const struct profile *profile = &agent->profile;
	const struct policy_file file = { .name = buf_text(&profile->file_name),
					  .own_table = PROFILE_TABLE };

	return policy_read_file(policy, file, buf_view(&profile->text), why);
}

err_t agent_end_policy(struct agent *agent, struct policy *policy, bool resumes, struct why *why)
{
	char here[PATH_MAX];

	if (!policy->box.workspace[0] && !resumes && getcwd(here, sizeof here))
		agent_find_repository(here, policy->box.workspace);
	PROFILE_EACH(request, agent->profile.agent, "side_requests")
		TRY(allow_side_request(policy, request->text, why));
	return agent_choose_login(agent, policy, why);
}

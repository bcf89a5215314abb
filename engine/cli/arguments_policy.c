/* From the policy's files and flags to a finished policy. */
#include "agent/agent.h"
#include "base/say.h"
#include "box/tools/mirrors.h"
#include "changes/workspace/workspace.h"
#include "cli/command.h"
#include "config/config.h"
#include "job/mirrors/source.h"
#include "policy/inert.h"
#include "policy/settings/box.h"

/* The project is the one that the job will work on. A bad --resume is reported by the box. */
static void find_project(const struct arguments *arguments, struct buf *out)
{
	const char *workspace = arguments_value(arguments, "workspace");
	const char *resume = arguments_value(arguments, "resume");
	AUTO_RUN_FOLDER struct run_folder earlier = { .fd = -1 };
	struct why unsaid;

	if (workspace || !resume || run_folder_open(resume, &unsaid, &earlier) != ERR_NONE ||
	    workspace_path_of(earlier.fd, &unsaid, out) != ERR_NONE)
		buf_add_text(out, workspace ? workspace : ".");
}

static err_t read_files(struct policy *policy, const struct arguments *arguments, bool find,
			struct why *why)
{
	AUTO_STRINGS struct strings named = { 0 };
	AUTO_BUF struct buf project = { 0 };

	for (size_t i = 0; i < arguments->flag_count; i++)
		if (!strcmp(arguments->flags[i].name, "policy") &&
		    strings_add(&named, arguments->flags[i].value) != ERR_NONE)
			return FAIL_MEMORY(why);
	if (find) {
		find_project(arguments, &project);
		if (project.failed)
			return FAIL_MEMORY(why);
		TRY(config_read_user(policy, why));
		TRY(config_read_project(policy, buf_text(&project), &named, why));
	}
	for (size_t i = 0; i < named.count; i++)
		TRY(config_read_named(policy, named.items[i], why));
	return ERR_NONE;
}

/* Anyone on the machine can read a process's arguments from /proc. */
static void blot_out_login(char *url)
{
	char *scheme_end = strstr(url, "://"), *at = strrchr(url, '@');
	char *login = scheme_end ? scheme_end + strlen("://") : url;

	if (at && at > login)
		memset(login, '*', (size_t)(at - login));
}

static err_t build(struct policy *policy, const struct arguments *arguments, enum wall_kind wall,
		   struct why *why)
{
	if (arguments->agent)
		TRY(agent_begin_policy(arguments->agent, policy, why));
	TRY(read_files(policy, arguments,
		       wall != WALL_UNSTATED && !arguments_has(arguments, "no-config"), why));
	for (size_t i = 0; i < arguments->flag_count; i++) {
		const struct given_flag *flag = &arguments->flags[i];

		if (flag->policy_flag)
			TRY(policy_set_flag(policy, flag->policy_flag, flag->value, why));
		if (!strcmp(flag->name, "proxy"))
			blot_out_login(flag->value);
	}
	if (wall != WALL_UNSTATED)
		policy_fit_wall(policy, wall);
	if (arguments->agent)
		TRY(agent_end_policy(arguments->agent, policy, arguments_has(arguments, "resume"),
				     why));

	const bool is_box = wall_is_box(policy->wall == WALL_UNSTATED ? wall : policy->wall);

	return policy_finish(policy, is_box ? box_preset_rules : preset_source_rules, why);
}

err_t arguments_policy(const struct arguments *arguments, enum policy_mode mode,
		       enum wall_kind wall, struct why *why, struct policy **out)
{
	AUTO_POLICY struct policy *policy = policy_new(mode);

	if (!policy)
		return FAIL_MEMORY(why);
	TRY(build(policy, arguments, wall, why));
	*out = policy;
	policy = NULL;
	return ERR_NONE;
}

void arguments_warn_of_inert_rules(const struct policy *policy)
{
	AUTO_STRINGS struct strings warnings = { 0 };

	if (policy_list_inert(policy, &warnings) != ERR_NONE)
		say("cannot check all rules for sense: out of memory");
	for (size_t i = 0; i < warnings.count; i++)
		say("%s", warnings.items[i]);
}

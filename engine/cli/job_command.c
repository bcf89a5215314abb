#include "cli/job_command.h"

#include "base/say.h"
#include "changes/checkout.h"
#include "cli/saved_flags.h"
#include "config/config.h"
#include "control/control.h"
#include "live/part.h"
#include "mediator/mediator.h"
#include "policy/settings/box.h"
#include "secrets/secrets.h"
#include "ssh/ssh.h"
#include "vm/host/vm.h"
#include "wireguard/wireguard.h"

static const struct wall_ops *const walls[] = {
	[WALL_NONE] = &no_wall,
	[WALL_NET] = &net_wall,
	[WALL_FILES] = &files_wall,
	[WALL_VM] = &vm_wall,
};

const struct flag job_flags[] = {
	{ "resume", "NAME", "In a box, go on with an earlier one's home and unapplied work", 0 },
	JOB_FLAGS,
	{ 0 },
};

static err_t settle_wall(struct job_request *request, struct job_defaults defaults, struct why *why)
{
	struct policy *policy = request->policy;

	if (policy->wall == WALL_UNSTATED)
		policy->wall = defaults.wall;
	request->wall = walls[policy->wall];
	if (policy->wall == WALL_NONE && defaults.mode == POLICY_GUARDED)
		return FAIL(why, ERR_REFUSED,
			    "%s refuses --wall none, which enforces nothing; use `postern "
			    "run` or `postern trace` for that",
			    request->command);
	if (!wall_is_box(policy->wall) && defaults.wall == WALL_FILES)
		return FAIL(why, ERR_REFUSED,
			    "a box needs the files wall; for the net wall use `postern guard`");
	if (wall_is_box(policy->wall) && !request->save)
		return FAIL(why, ERR_REFUSED,
			    "a box keeps its changes with its record; leave out --no-save");
	if (!wall_is_box(policy->wall) && request->resume)
		return FAIL(why, ERR_REFUSED, "--resume needs the files wall; use `postern box`");
	if (request->ready_fd && request->json)
		return FAIL(why, ERR_REFUSED,
			    "a started box has no standard error for --json; use --out FILE");
	TRY(policy_check_box(policy, why));
	if (!request->json)
		arguments_warn_of_inert_rules(policy);
	return ERR_NONE;
}

static err_t settle_agent(struct job_request *request, const struct arguments *arguments,
			  struct agent *agent, struct why *why)
{
	if (!wall_is_box(request->policy->wall))
		return ERR_NONE;
	request->for_wall = &agent->tenant;
	TRY(agent_settle(agent, request->policy, request->argv ? request->argv[0] : NULL, why));
	return agent->runs_agent ? flags_save(arguments, agent, why) : ERR_NONE;
}

int job_command_run(const struct arguments *arguments, struct job_defaults defaults)
{
	struct job_request request = {
		.command = arguments->command,
		.parts = { &config_part, &secrets_part, &mediator_part, &control_part,
			   &wireguard_part, &ssh_part, &live_part, &checkout_part },
		.argv = arguments->job,
		.ready_fd = defaults.ready_fd,
		.name = arguments_value(arguments, "name"),
		.out_file = arguments_value(arguments, "out"),
		.signer_socket = arguments_value(arguments, "signer"),
		.resume = arguments_value(arguments, "resume"),
		.show_all = defaults.show_all,
		.json = arguments_has(arguments, "json"),
		.save = !arguments_has(arguments, "no-save"),
		.deny_exit = !arguments_has(arguments, "no-deny-exit"),
	};
	AUTO_AGENT struct agent plain = { 0 };
	struct why why;

	if (arguments_policy(arguments, defaults.mode, defaults.wall, &why, &request.policy) !=
	    ERR_NONE)
		return say_why(&why, EXIT_USAGE);

	const bool is_settled =
		settle_wall(&request, defaults, &why) == ERR_NONE &&
		settle_agent(&request, arguments, arguments->agent ?: &plain, &why) == ERR_NONE;
	const int code = is_settled ? job_run(&request) : say_why(&why, EXIT_USAGE);

	policy_free(request.policy);
	return code;
}

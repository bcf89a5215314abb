#include "cli/job_command.h"

static int run(const struct arguments *arguments)
{
	return job_command_run(
		arguments,
		(struct job_defaults){ .mode = POLICY_OPEN, .wall = WALL_NET, .show_all = true });
}

const struct command command_trace = {
	.usage = JOB_USAGE,
	.description =
		"As run, and shows each connection as it happens. `postern learn` then drafts a\n"
		"policy from it.\n",
	.examples = "  postern trace -- npm install\n"
		    "  postern trace --json -- curl https://example.com/\n",
	.flags = job_flags,
	.policy_groups = JOB_POLICY_GROUPS,
	.takes_job = true,
	.run = run,
};

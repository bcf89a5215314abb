#include "cli/job_command.h"

static int run(const struct arguments *arguments)
{
	return job_command_run(arguments,
			       (struct job_defaults){ .mode = POLICY_GUARDED, .wall = WALL_FILES });
}

const struct command command_box = {
	.usage = JOB_USAGE,
	.description =
		"Guards COMMAND, and shows it a read-only system, a private home and a private\n"
		"copy of the workspace. Its changes reach the real one only by `postern apply`.\n",
	.examples = "  postern box --name job --preset npm --cache ~/.npm -- npm update\n"
		    "  postern box --resume job --read ~/data --env CI=1 -- make test\n",
	.flags = job_flags,
	.policy_groups = JOB_POLICY_GROUPS,
	.takes_job = true,
	.run = run,
};

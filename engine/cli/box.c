#include "base/say.h"
#include "cli/job_command.h"
#include "cli/saved_flags.h"

static int run(const struct arguments *arguments)
{
	AUTO_AGENT struct agent agent = { 0 };
	AUTO_RECALLED struct recalled recalled = { .arguments = *arguments };
	struct why why;

	if (flags_recall_for_box(&recalled, &agent, &why) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	return job_command_run(&recalled.arguments,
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

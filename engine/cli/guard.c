#include "cli/job_command.h"

static int run(const struct arguments *arguments)
{
	return job_command_run(arguments,
			       (struct job_defaults){ .mode = POLICY_GUARDED, .wall = WALL_NET });
}

const struct command command_guard = {
	.usage = JOB_USAGE,
	.description =
		"Runs COMMAND behind the wall, and denies every connection that no rule allows,\n"
		"private addresses included. Exits 120 if the job succeeded despite a denial.\n",
	.examples = "  postern guard --allow example.com -- curl https://example.com/\n"
		    "  postern guard --preset pypi --allow github.com:22 -- ./setup.sh\n"
		    "  postern guard --policy policy.toml -- npm install\n",
	.flags = job_flags,
	.policy_groups = JOB_POLICY_GROUPS,
	.takes_job = true,
	.run = run,
};

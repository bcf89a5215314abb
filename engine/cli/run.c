#include "cli/job_command.h"

static int run(const struct arguments *arguments)
{
	return job_command_run(arguments,
			       (struct job_defaults){ .mode = POLICY_OPEN, .wall = WALL_NET });
}

const struct command command_run = {
	.usage = JOB_USAGE,
	.description =
		"Runs COMMAND behind the wall and records each connection. All are allowed,\n"
		"unless rules say otherwise: with an allow list or a preset, the rest is denied.\n",
	.examples = "  postern run --out events.jsonl -- make test\n"
		    "  postern run --proxy socks5h://gateway.example:1080 -- git fetch\n",
	.flags = job_flags,
	.policy_groups = JOB_POLICY_GROUPS,
	.takes_job = true,
	.run = run,
};

#include "cli/steer.h"

const struct command command_resume = {
	.usage = "[NAME]",
	.description = "Lets a held job and its doors go on. (To go on with a stopped box, see\n"
		       "`postern box --resume`.)\n",
	.examples = "  postern resume job\n",
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_RUNNING,
	.run = steer_job,
};

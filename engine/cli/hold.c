#include "cli/steer.h"

const struct command command_hold = {
	.usage = "[NAME]",
	.description =
		"Pauses every door of a running job, open connections included, and freezes it.\n",
	.examples = "  postern hold job\n",
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_RUNNING,
	.run = steer_job,
};

#include "cli/steer.h"

const struct command command_stop = {
	.usage = "[NAME]",
	.description =
		"Closes the network of a running job, sends its processes SIGTERM, kills what is\n"
		"left after a second, and returns once its record and patch are saved.\n",
	.examples = "  postern stop job\n",
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_RUNNING,
	.run = steer_job,
};

#include "cli/steer.h"

const struct command command_quarantine = {
	.usage = "NAME",
	.description =
		"Cuts every connection of a running job and kills it at once. Its record and\n"
		"changes are kept.\n",
	.examples = "  postern quarantine job\n",
	.min_operands = 1,
	.max_operands = 1,
	.run = steer_job,
};

#include "cli/add_port.h"

static int run(const struct arguments *arguments)
{
	return add_port(arguments, PORT_FORWARD);
}

const struct command command_forward = {
	.usage = "[NAME] [PORT:]HOST_PORT",
	.description =
		"Lets a running job's localhost:PORT lead to a loopback port of this machine, on\n"
		"the record. Exit 1 if a policy refuses it.\n",
	.examples = "  postern forward job 5432\n"
		    "  postern forward job 5432:15432\n",
	.min_operands = 2,
	.max_operands = 2,
	.default_run = LATEST_RUNNING,
	.run = run,
};

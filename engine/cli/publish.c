#include "cli/add_port.h"

static int run(const struct arguments *arguments)
{
	return add_port(arguments, PORT_PUBLISH);
}

const struct command command_publish = {
	.usage = "[NAME] [HOST_PORT:]PORT",
	.description =
		"Lets this machine's 127.0.0.1:HOST_PORT lead to a running job's port, on the\n"
		"record. Any user of the machine can connect. Exit 1 if a policy refuses it.\n",
	.examples = "  postern publish job 3000\n"
		    "  postern publish job 8080:3000\n",
	.min_operands = 2,
	.max_operands = 2,
	.default_run = LATEST_RUNNING,
	.run = run,
};

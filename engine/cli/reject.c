#include "cli/answer.h"

static int run(const struct arguments *arguments)
{
	return answer_send(arguments->operands[0], "reject", arguments_has(arguments, "run"));
}

const struct command command_reject = {
	.usage = "ID [--run]",
	.description = "Refuses the connections that wait under this id. Exit 1 if none waits.\n",
	.examples = "  postern reject job:1\n"
		    "  postern reject job:1 --run\n",
	.flags = answer_flags,
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};

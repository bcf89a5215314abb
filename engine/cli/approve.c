#include "cli/answer.h"

static int run(const struct arguments *arguments)
{
	return answer_send(arguments->operands[0], "approve", arguments_has(arguments, "run"));
}

const struct command command_approve = {
	.usage = "ID [--run]",
	.description = "Lets the connections that wait under this id go on. Deny rules and the "
		       "address floor\n"
		       "still apply to them. Exit 1 if none waits.\n",
	.examples = "  postern approve job:1\n"
		    "  postern approve job:1 --run\n",
	.flags = answer_flags,
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};

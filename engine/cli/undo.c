/* postern undo: takes a box's last apply out of the checkout again. */
#include "cli/writing.h"

static int run(const struct arguments *arguments)
{
	return writing_run(arguments, apply_undo);
}

const struct command command_undo = {
	.usage = "[NAME] [options]",
	.description =
		"Takes back the last apply of a box, and keeps what you have changed since.\n"
		"Those files are then unapplied again. A conflict means that nothing is written\n"
		"(exit 1). Run it again to finish after an interruption, or else to take back\n"
		"the apply before. For a --live box it takes back the whole run, and ends "
		"--live.\n",
	.examples = "  postern undo job\n",
	.flags = OWN_FLAGS(
		{ .name = "conflict-markers", .help = "Write conflicts as git does (exit 1)" },
		{ .name = "no-merge", .help = "Take any file that you changed too for a conflict" },
		{ "workspace", "DIR", "Where the workspace is, if it has moved", 0 }),
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_BOX,
	.run = run,
};

/* postern apply: the only way for a box's changes into the checkout. */
#include "changes/commits/branch.h"
#include "cli/writing.h"

static int run(const struct arguments *arguments)
{
	return writing_run(arguments,
			   arguments_has(arguments, "branch") ? branch_apply : apply_snapshot);
}

const struct command command_apply = {
	.usage = "[NAME] [options] [-- PATH...]",
	.description =
		"Merges a box's patch with the workspace, records a decision for each\n"
		"file, and writes the result. One refusal or conflict means that nothing is\n"
		"written (exit 1). With paths, the rest stays unapplied. If it is interrupted,\n"
		"run it again. A running box can be applied any number of times.\n"
		"With --branch, the job's commits go to that branch instead, and the files stay.\n",
	.examples = "  postern apply job\n"
		    "  postern apply job --skip-sensitive\n"
		    "  postern apply job -- src README.md\n"
		    "  postern apply job --ignored -- dist\n"
		    "  postern apply job --branch agent/fix\n",
	.flags = OWN_FLAGS(
		{ .name = "allow-sensitive",
		  .help = "Also write files that steer agents, CI or your tools" },
		{ .name = "skip-sensitive", .help = "Leave those files out, and write the rest" },
		{ .name = "conflict-markers", .help = "Write conflicts as git does (exit 1)" },
		{ .name = "no-merge", .help = "Take any file that you changed too for a conflict" },
		{ .name = "ignored", .help = "Also bring the ignored paths that are named" },
		{ "branch", "BRANCH", "Put the job's commits, and the rest as one, on this branch",
		  0 },
		{ "from", "REF", "Take another branch, tag, stash, worktree or commit of the job's",
		  0 },
		{ "workspace", "DIR", "Where the workspace is, if it has moved", 0 }),
	.min_operands = 1,
	.max_operands = 1 + PATCH_MAX_FILES,
	.default_run = LATEST_BOX,
	.run = run,
};

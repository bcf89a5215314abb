/* postern apply: the only way for a box's changes into the checkout. */
#include "changes/apply/apply.h"

#include "base/say.h"
#include "changes/changes.h"
#include "cli/command.h"
#include "job/state.h"

#include <signal.h>
#include <stdio.h>

static int apply_run(const struct run_folder *run, enum sensitive_choice choice)
{
	char state[PATH_MAX];
	const struct record_place place = { state, run->name, run->fd };
	struct why why;

	if (!changes_is_box(run->fd)) {
		say("%s is not a box, so it has no changes; `postern box` holds changes back",
		    run->name);
		return EXIT_USAGE;
	}
	if (run_folder_lock(run, &why) != ERR_NONE) {
		say("only a stopped box can be applied: %s", why.text);
		return EXIT_NO;
	}
	if (state_folder(&why, state) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);
	/* Then a limit on file size is an error like a full disk, and is cleaned up after. */
	(void)signal(SIGXFSZ, SIG_IGN);

	/* Another XDG_STATE_HOME for this run must not lay the usual one open. */
	const char *home = state_home();
	char usual[PATH_MAX];
	const bool has_usual =
		home && snprintf(usual, sizeof usual, "%s/" STATE_BELOW_HOME, home) < PATH_MAX;
	const err_t err = apply_changes(&place, has_usual ? usual : NULL, choice, &why);

	return err == ERR_NONE ? 0 : say_why(&why, err == ERR_REFUSED ? EXIT_NO : EXIT_BROKEN);
}

static int run(const struct arguments *arguments)
{
	const bool allow = arguments_has(arguments, "allow-sensitive");
	const bool skip = arguments_has(arguments, "skip-sensitive");
	AUTO_RUN_FOLDER struct run_folder folder = { .fd = -1 };
	struct why why;

	if (allow && skip) {
		say("give --allow-sensitive or --skip-sensitive, not both");
		return EXIT_USAGE;
	}
	if (run_folder_open(arguments->operands[0], &why, &folder) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	return apply_run(&folder, allow ? SENSITIVE_ALLOW : skip ? SENSITIVE_SKIP : SENSITIVE_STOP);
}

const struct command command_apply = {
	.usage = "NAME [--allow-sensitive | --skip-sensitive]",
	.description = "Checks a stopped box's patch, records a decision for each file, and writes "
		       "it to the\n"
		       "workspace that the box started from. One refusal or conflict means that "
		       "nothing is\n"
		       "written (exit 1). If it is interrupted, run it again.\n",
	.examples = "  postern apply job\n"
		    "  postern apply job --skip-sensitive\n",
	.flags = OWN_FLAGS(
		{ .name = "allow-sensitive",
		  .help = "Also write files that steer agents, CI or your tools" },
		{ .name = "skip-sensitive", .help = "Leave those files out, and write the rest" }),
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};

/* postern agent: a box whose flags, files and command come from a profile. */
#include "base/say.h"
#include "cli/closing_menu.h"
#include "cli/job_command.h"
#include "cli/saved_flags.h"

#include <signal.h>

static err_t list_command(const struct arguments *arguments, struct strings *out)
{
	const struct toml_value *table = arguments->agent->profile.agent;

	PROFILE_EACH(word, table, "command")
		TRY(strings_add(out, profile_item(word)));
	for (char **word = arguments->job; word && *word; word++)
		TRY(strings_add(out, *word));
	if (!arguments->job && arguments_has(arguments, "resume"))
		PROFILE_EACH(word, table, "continue")
			TRY(strings_add(out, profile_item(word)));
	return ERR_NONE;
}

static int run_box(const struct arguments *arguments)
{
	sigset_t blocked;

	(void)sigprocmask(SIG_BLOCK, NULL, &blocked);

	const int code = job_command_run(
		arguments, (struct job_defaults){ .mode = POLICY_GUARDED, .wall = WALL_FILES });
	const bool was_told_to_end =
		code == EXIT_SIGNAL_BASE + SIGTERM || code == EXIT_SIGNAL_BASE + SIGHUP;

	if (!arguments->agent->run_name[0] || was_told_to_end || arguments_has(arguments, "json"))
		return code;
	/* A Ctrl-C that was meant for the agent is dropped. The next one leaves the menu. */
	(void)signal(SIGINT, signal(SIGINT, SIG_IGN));
	(void)sigprocmask(SIG_SETMASK, &blocked, NULL);
	closing_menu(arguments->agent->run_name);
	return code;
}

static int run(const struct arguments *given)
{
	AUTO_AGENT struct agent agent = { .is_asked_for = true };
	AUTO_RECALLED struct recalled recalled = { .arguments = *given };
	AUTO_STRINGS struct strings command = { 0 };
	struct why why;

	recalled.arguments.agent = &agent;
	if (profile_find(given->operands[0], &why, &agent.profile) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (arguments_has(given, "show"))
		return command_print(&agent.profile.text, "the profile", 0);
	if (flags_recall(&recalled, &why) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (list_command(&recalled.arguments, &command) != ERR_NONE) {
		say("out of memory");
		return EXIT_BROKEN;
	}
	recalled.arguments.job = command.items;
	return run_box(&recalled.arguments);
}

const struct command command_agent = {
	.usage = "PROFILE [options] [-- ARGUMENT...]",
	.description =
		"Runs an agent in a box on this repository, with your instructions, skills and\n"
		"settings, and a placeholder for your key or login. PROFILE is claude, codex,\n"
		"gemini, or the name of a file in ~/.config/postern/profiles. On a terminal, it\n"
		"then asks what to do with the changes.\n",
	.examples = "  postern agent claude\n"
		    "  postern agent claude --resume\n"
		    "  postern agent codex --preset npm -- exec 'Fix the failing test'\n",
	.flags = OWN_FLAGS({ "resume", "[NAME]",
			     "Go on with an earlier box's work, flags and conversation", 0 },
			   { "show", NULL, "Print the profile, and run nothing", 0 }, JOB_FLAGS),
	.policy_groups = JOB_POLICY_GROUPS,
	.min_operands = 1,
	.max_operands = 1,
	.takes_job = true,
	.job_is_optional = true,
	.run = run,
};

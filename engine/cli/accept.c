/* postern accept: shows what a project's policy would open, and pins its bytes. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "config/config.h"
#include "job/mirrors/source.h"
#include "policy/settings/box.h"

#include <stdio.h>
#include <unistd.h>

static err_t locate(const char *given, struct why *why, struct project_file *file)
{
	const char *name = path_last_name(given);
	char folder[PATH_MAX];

	if (strcmp(name, CONFIG_PROJECT_FILE) != 0)
		return FAIL(why, ERR_REFUSED,
			    "only a file named " CONFIG_PROJECT_FILE
			    " is found by itself; rename %s, or pass it with --policy",
			    given);
	(void)snprintf(folder, sizeof folder, "%.*s.", (int)(name - given), given);
	if (!realpath(folder, file->folder))
		return FAIL_SYS(why, "cannot open the folder of %s", given);
	if (strcmp(file->folder, "/") == 0)
		file->folder[0] = '\0';
	return ERR_NONE;
}

/* The nearest one in or above the current folder, which is where runs look. */
static err_t locate_nearest(struct why *why, struct project_file *file)
{
	struct stat status;

	TRY(locate(CONFIG_PROJECT_FILE, why, file));
	for (char *end = strchr(file->folder, '\0'); end; end = strrchr(file->folder, '/')) {
		*end = '\0';
		(void)snprintf(file->path, sizeof file->path, "%s/" CONFIG_PROJECT_FILE,
			       file->folder);
		if (lstat(file->path, &status) == 0)
			return ERR_NONE;
	}
	return FAIL(why, ERR_REFUSED,
		    "there is no " CONFIG_PROJECT_FILE " in or above this folder; write one");
}

static void add_list(const char *heading, const struct strings *items, struct buf *out)
{
	for (size_t i = 0; i < items->count; i++)
		buf_addf(out, "%s#   %s\n", i == 0 ? heading : "", items->items[i]);
}

/* A policy is written without its variables' values, so NAME and NAME=VALUE look alike there. */
static void add_passed_variables(const struct strings *env, struct buf *out)
{
	for (size_t i = 0; i < env->count; i++)
		if (!strchr(env->items[i], '='))
			buf_addf(out, "# The job gets your own value of %s\n", env->items[i]);
}

/* The file's own words, and then what they come to on top of the user's configuration. */
static err_t describe(const struct project_file *file, struct why *why, struct buf *out)
{
	const struct policy_file source = { file->path, file->folder, .found = true };
	AUTO_POLICY struct policy *alone = policy_new(POLICY_GUARDED);
	AUTO_POLICY struct policy *whole = policy_new(POLICY_GUARDED);
	AUTO_STRINGS struct strings presets = { 0 };
	AUTO_STRINGS struct strings off = { 0 };

	if (!alone || !whole)
		return FAIL_MEMORY(why);
	TRY(policy_read_file(alone, source, buf_view(&file->text), why));
	TRY(config_read_user(whole, why));
	TRY(policy_read_file(whole, source, buf_view(&file->text), why));
	policy_fit_wall(whole, WALL_FILES);
	TRY(policy_finish(whole, preset_source_rules, why));
	if (policy_list_preset_rules(whole, &presets) || policy_list_off(whole, &off))
		return FAIL_MEMORY(why);
	policy_write_stated(alone, out);
	add_passed_variables(&alone->box.env, out);
	add_list("# With your configuration, presets allow:\n", &presets, out);
	add_list("# With your configuration, these protections are off:\n", &off, out);
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

static int show(const struct buf *description)
{
	AUTO_BUF struct buf safe = { 0 };
	struct cursor rest = buf_view(description), line;

	while (cursor_until(&rest, '\n', &line) == ERR_NONE) {
		text_add_safe(&safe, line);
		buf_add_text(&safe, "\n");
	}
	return command_print(&safe, "what the file opens", 0);
}

/* A script has said yes by running the command. */
static bool agrees(void)
{
	char answer[16];

	if (!isatty(STDIN_FILENO))
		return true;
	(void)fputs("Accept? [y/N] ", stderr);
	return fgets(answer, sizeof answer, stdin) && ascii_lower((uint8_t)answer[0]) == 'y';
}

static int pin(struct project_file *file)
{
	AUTO_BUF struct buf description = { 0 };
	struct why why;

	if (project_file_read(file, &why) != ERR_NONE ||
	    describe(file, &why, &description) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (show(&description) != 0)
		return EXIT_BROKEN;
	if (!agrees()) {
		say("not accepted");
		return EXIT_NO;
	}
	if (project_file_accept(file, &why) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);
	say("accepted %s; it counts in and below its folder until it changes", file->path);
	return 0;
}

static int run(const struct arguments *arguments)
{
	struct project_file file = { 0 };
	struct why why;

	if ((arguments->operand_count ? locate(arguments->operands[0], &why, &file)
				      : locate_nearest(&why, &file)) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (arguments_has(arguments, "forget")) {
		const err_t err = project_file_forget(&file, &why);

		return err ? say_why(&why, err == ERR_REFUSED ? EXIT_NO : EXIT_BROKEN) : 0;
	}

	const int code = pin(&file);

	buf_fini(&file.text);
	return code;
}

const struct command command_accept = {
	.usage = "[FILE] [--forget]",
	.description =
		"Shows what a project's postern.toml would open, and asks if there is a terminal.\n"
		"Runs in and below its folder then use it, for as long as its bytes stay the "
		"same.\n",
	.examples = "  postern accept postern.toml\n"
		    "  postern accept postern.toml --forget\n",
	.flags = OWN_FLAGS({ "forget", NULL, "Take the acceptance back", 0 }),
	.max_operands = 1,
	.run = run,
};

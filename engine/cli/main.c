/* postern: picks the command. */
#include "base/program.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define COMMAND(name, summary) extern const struct command command_##name;
#define TOOL(name, summary)
#define HEADING(text)
#include "cli/commands.def"
#undef COMMAND
#undef TOOL

static const struct entry {
	const char *name, *summary;
	const struct command *command; /* NULL if postern-tools has it */
} entries[] = {
#define COMMAND(name, summary) { #name, summary, &command_##name },
#define TOOL(name, summary) { #name, summary, NULL },
#include "cli/commands.def"
	{ NULL, NULL, NULL },
#undef COMMAND
#undef TOOL
#undef HEADING
};

static void print_commands(FILE *to)
{
#define COMMAND(name, summary) (void)fprintf(to, "  %-11s %s\n", #name, summary);
#define TOOL COMMAND
#define HEADING(text) (void)fputs("\n" text ":\n", to);
#include "cli/commands.def"
}

static void print_help(FILE *to)
{
	(void)fputs(
		"Postern runs a command behind a wall. Each way out is decided and recorded.\n\n"
		"Usage: postern COMMAND [options]\n",
		to);
	print_commands(to);
	(void)fputs(
		"\nExamples:\n"
		"  postern guard --allow example.com -- curl https://example.com/\n"
		"  postern trace -- npm install\n"
		"  postern learn -o policy.toml\n"
		"  postern guard --policy policy.toml -- npm install\n\n"
		"`postern COMMAND --help` gives its options; `postern --version` the version.\n",
		to);
}

static int run_tool(char **argv)
{
	char path[PATH_MAX];
	struct why why;

	if (program_path("postern-tools", &why, path) == ERR_NONE) {
		execv(path, argv);
		why_format_errno(&why, "cannot start %s (Postern's programs must stay together)",
				 path);
	}
	return say_why(&why, EXIT_BROKEN);
}

static int refuse_unknown(const char *name)
{
	for (const struct entry *entry = entries; entry->name; entry++) {
		if (text_distance(name, entry->name) <= (strlen(name) > 3 ? 2U : 1U)) {
			say("there is no command \"%s\"; did you mean \"%s\"?", name, entry->name);
			return EXIT_USAGE;
		}
	}
	say("there is no command \"%s\"; `postern --help` lists them", name);
	return EXIT_USAGE;
}

/* Otherwise one of our own descriptors would take a closed stream's number and reach the job. */
static bool fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return false;
	return true;
}

int main(int argc, char **argv)
{
	static char help_flag[] = "--help";

	if (!fill_closed_streams())
		return EXIT_BROKEN;
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version"))
		return puts("postern " POSTERN_VERSION) < 0;
	if (!strcmp(argv[1], "help") && argc == 3) {
		argv[1] = argv[2];
		argv[2] = help_flag;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help(stdout);
		return 0;
	}
	for (const struct entry *entry = entries; entry->name; entry++)
		if (!strcmp(argv[1], entry->name))
			return entry->command ? command_main(argv[1], entry->command, argv + 2)
					      : run_tool(argv);
	return refuse_unknown(argv[1]);
}

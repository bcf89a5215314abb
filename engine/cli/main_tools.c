/* postern-tools: the commands whose libraries are too slow to load for every run. */
#include "base/say.h"
#include "box/pull.h"
#include "cli/command.h"
#include "cli/image_pull.h"

#define HEADING(text)
#define COMMAND(name, summary)
#define TOOL(name, summary) extern const struct command command_##name;
#include "cli/commands.def"
#undef TOOL

int main(int argc, char **argv)
{
	const char *wanted = argc > 1 ? argv[1] : "";

#define TOOL(name, summary)         \
	if (!strcmp(wanted, #name)) \
		return command_main(wanted, &command_##name, argv + 2);
#include "cli/commands.def"

	if (!strcmp(wanted, BOX_PULL_COMMAND))
		return image_pull_for_box();
	say("postern-tools has no command \"%s\"; run `postern` instead", wanted);
	return EXIT_USAGE;
}

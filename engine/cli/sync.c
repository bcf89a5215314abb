/* postern sync: the way for the user's newer work into a running box. */
#include "live/sync.h"

#include "base/say.h"
#include "changes/changes.h"
#include "cli/command.h"

static int run(const struct arguments *arguments)
{
	AUTO_RUN_FOLDER struct run_folder folder = { .fd = -1 };
	AUTO_ATTACHMENT struct attachment attachment;
	struct why why;

	attachment_init(&attachment);
	if (run_folder_open(arguments->operands[0], &why, &folder) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);

	err_t err = attach_to_run(folder.fd, &why, &attachment);

	if (err == ERR_REFUSED) {
		if (!changes_is_box(folder.fd))
			say("%s is not a box, so it works on your own files", folder.name);
		else if (run_folder_is_live(&folder))
			say("%s is starting or stopping, or is in a VM, which cannot be synced",
			    folder.name);
		else
			say("%s is not running; `postern box --resume %s` goes on from your newer "
			    "files",
			    folder.name, folder.name);
		return EXIT_USAGE;
	}
	if (err == ERR_NONE)
		err = sync_box(&attachment, arguments_has(arguments, "conflict-markers"), &why);
	return err ? say_why(&why, err == ERR_REFUSED ? EXIT_NO : EXIT_BROKEN) : 0;
}

const struct command command_sync = {
	.usage = "[NAME] [--conflict-markers]",
	.description =
		"Merges what you have changed and committed in the workspace into a running box.\n"
		"Credentials and ignored files stay out. A file in conflict stays as the job has\n"
		"it, and the others go in (exit 1).\n",
	.examples = "  postern sync job\n",
	.flags = OWN_FLAGS(
		{ .name = "conflict-markers",
		  .help = "Write conflicts into the box, for the job to resolve (exit 1)" }),
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_RUNNING,
	.run = run,
};

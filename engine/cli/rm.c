/* postern rm: removes saved runs, but no live one and, unless forced, no unapplied work. */
#include "base/say.h"
#include "changes/changes.h"
#include "cli/command.h"
#include "job/state.h"

enum { MAX_NAMES = 100000 };

static err_t refuse(const struct run_folder *run, struct why *why)
{
	AUTO_BUF struct buf ignored = { 0 };
	const char *name = run->name;

	if (changes_hold_ignored_work(run->fd, &ignored) && ignored.len > 0)
		say("the job's work in ignored files has not come back: %s (postern apply %s "
		    "--ignored -- PATH)",
		    buf_text(&ignored), name);
	return FAIL(why, ERR_REFUSED,
		    "\"%s\" holds changes that have not been applied; see them with `postern "
		    "diff %s --stat`, or drop them with `postern rm --force %s`",
		    name, name, name);
}

static err_t remove_run(const char *name, bool force, struct why *why)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };
	AUTO_BUF struct buf leftovers = { 0 };

	TRY(run_folder_open(name, why, &run));
	TRY(run_folder_lock(&run, why));
	if (!force && changes_are_unapplied(run.fd))
		return refuse(&run, why);
	if (!force)
		changes_name_leftovers(run.fd, &leftovers);
	TRY(run_folder_remove(&run, why));
	if (leftovers.len > 0)
		say("removed %s, and with it %s", name, buf_text(&leftovers));
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	struct why why;
	uint64_t remains;
	int code = 0;

	if (state_clear_remains(false, &why, &remains) == ERR_SYS)
		say("%s", why.text);
	for (size_t i = 0; i < arguments->operand_count; i++) {
		const err_t err =
			remove_run(arguments->operands[i], arguments_has(arguments, "force"), &why);

		if (err != ERR_NONE)
			code = say_why(&why, err == ERR_REFUSED && code != EXIT_BROKEN
						     ? EXIT_USAGE
						     : EXIT_BROKEN);
	}
	return code;
}

const struct command command_rm = {
	.usage = "[--force] NAME...",
	.description = "Removes each run's record and, for a box, its private home and workspace.\n"
		       "A run that is still going is refused. Caches stay.\n",
	.examples = "  postern rm job\n"
		    "  postern rm --force job\n",
	.flags = OWN_FLAGS({ "force", NULL, "Drop unapplied changes too", 'f' }),
	.min_operands = 1,
	.max_operands = MAX_NAMES,
	.run = run,
};

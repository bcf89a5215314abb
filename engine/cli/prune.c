/* postern prune: removes what the state folder need not keep. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/changes.h"
#include "changes/saved.h"
#include "cli/command.h"
#include "job/state.h"
#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

enum { MAX_AGE_COUNT = 1000000000 };

struct pruning {
	bool dry;
	time_t latest; /* what was touched after this stays */
	uint64_t freed_bytes;
	int code;
};

static err_t read_age(const char *given, struct why *why, time_t *seconds)
{
	static const char units[] = "smhdw";
	static const time_t unit_seconds[] = { 1, 60, 3600, 86400, 604800 };
	const size_t digits = strspn(given, "0123456789");
	const char *unit = strchr(units, ascii_lower((uint8_t)given[digits]));
	uint64_t count;

	if (!unit || !*unit || given[digits + 1] ||
	    cursor_decimal(cursor_of(given, digits), MAX_AGE_COUNT, &count) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "--older-than takes a whole number and s, m, h, d or w, as in 30d, not "
			    "\"%.80s\"",
			    given);
	*seconds = (time_t)count * unit_seconds[unit - units];
	return ERR_NONE;
}

static bool is_old(const struct pruning *pruning, int dir, const char *name)
{
	struct stat status;

	return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       status.st_mtime <= pruning->latest;
}

static void tell(struct pruning *pruning, const char *verb, const char *what, uint64_t bytes,
		 const char *remark)
{
	AUTO_BUF struct buf line = { 0 };

	buf_addf(&line, "%s ", verb);
	text_add_safe(&line, cursor_of_text(what));
	buf_add_text(&line, " (");
	text_add_size(&line, bytes);
	buf_add_u8(&line, ')');
	text_add_safe(&line, cursor_of_text(remark));
	buf_add_u8(&line, '\n');
	pruning->code = command_print(&line, "the list", pruning->code);
}

static void tell_removed(struct pruning *pruning, const char *what, uint64_t bytes,
			 const char *remark)
{
	pruning->freed_bytes += bytes;
	tell(pruning, pruning->dry ? "would remove" : "removed", what, bytes, remark);
}

/* A run's age is that of its last event, which may be an apply. */
static err_t prune_run(struct pruning *pruning, const char *name, struct why *why)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };

	TRY(run_folder_open(name, why, &run));
	if (!is_old(pruning, run.fd, tree_has(run.fd, RECORD_EVENTS) ? RECORD_EVENTS : ".") ||
	    run_folder_is_live(&run))
		return ERR_NONE;
	if (!pruning->dry)
		TRY(run_folder_lock(&run, why));

	const uint64_t bytes = tree_size(run.fd, ".");

	if (changes_are_unapplied(run.fd)) {
		tell(pruning, "kept", name, bytes, ": it holds unapplied work");
		return ERR_NONE;
	}

	AUTO_BUF struct buf leftovers = { 0 };
	AUTO_BUF struct buf remark = { 0 };

	changes_name_leftovers(run.fd, &leftovers);
	if (leftovers.len > 0)
		buf_addf(&remark, ", and with it %s", buf_text(&leftovers));
	if (!pruning->dry)
		TRY(run_folder_remove(&run, why));
	tell_removed(pruning, name, bytes, buf_text(&remark));
	return ERR_NONE;
}

static err_t prune_runs(struct pruning *pruning, struct why *why)
{
	AUTO_STRINGS struct strings names = { 0 };

	TRY(state_list_runs(why, &names));
	for (size_t i = 0; i < names.count; i++) {
		const err_t err = prune_run(pruning, names.items[i], why);

		/* ERR_REFUSED: another command has just taken it, or removed it. */
		if (err != ERR_NONE && err != ERR_REFUSED)
			pruning->code = say_why(why, EXIT_BROKEN);
	}
	return ERR_NONE;
}

static err_t prune_kept(struct pruning *pruning, const char *state, struct why *why)
{
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_FD int top = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (tree_list_names(top, SAVED_KEPT, &names) != ERR_NONE)
		return errno == ENOENT ? ERR_NONE
				       : FAIL_SYS(why, "cannot read %s/" SAVED_KEPT, state);
	for (size_t i = 0; i < names.count; i++) {
		char path[sizeof SAVED_KEPT + NAME_MAX + 1];

		(void)snprintf(path, sizeof path, SAVED_KEPT "/%s", names.items[i]);
		if (!is_old(pruning, top, path))
			continue;

		const uint64_t bytes = tree_size(top, path);

		if (!pruning->dry && tree_remove(top, path) != ERR_NONE)
			return FAIL_SYS(why, "cannot remove all of %s/%s", state, path);
		tell_removed(pruning, path, bytes, ": files that an apply or undo replaced");
	}
	return ERR_NONE;
}

static err_t prune(struct pruning *pruning, struct why *why)
{
	char state[PATH_MAX];
	uint64_t remains;

	TRY(state_folder(why, state));
	TRY(prune_runs(pruning, why));
	TRY(prune_kept(pruning, state, why));
	TRY(state_clear_remains(pruning->dry, why, &remains));
	if (remains > 0)
		tell_removed(pruning, "the remains of an interrupted removal", remains, "");
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	const char *given = arguments_value(arguments, "older-than");
	struct pruning pruning = { .dry = arguments_has(arguments, "dry-run"), .latest = LONG_MAX };
	AUTO_BUF struct buf total = { 0 };
	struct why why;
	time_t age;

	if (given && read_age(given, &why, &age) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (given)
		pruning.latest = time(NULL) - age;
	if (prune(&pruning, &why) != ERR_NONE)
		pruning.code = say_why(&why, EXIT_BROKEN);
	buf_add_text(&total, pruning.dry ? "would free " : "freed ");
	text_add_size(&total, pruning.freed_bytes);
	buf_add_u8(&total, '\n');
	return command_print(&total, "the list", pruning.code);
}

const struct command command_prune = {
	.usage = "[--older-than AGE] [--dry-run]",
	.description =
		"Removes the stopped runs that hold no unapplied work, records and all, and the\n"
		"files that apply kept recoverable. It says what it frees. Caches and images "
		"stay.\n",
	.examples = "  postern prune --dry-run\n"
		    "  postern prune --older-than 30d\n",
	.flags =
		OWN_FLAGS({ "older-than", "AGE", "Only what is this old, as in 12h, 30d or 2w", 0 },
			  { "dry-run", NULL, "Say what would go, and remove nothing", 0 }),
	.run = run,
};

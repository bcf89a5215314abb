/* postern diff: a box's changes, exactly for a program and safely for a person. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/commits/commits.h"
#include "changes/saved.h"
#include "changes/selection.h"
#include "changes/show.h"
#include "changes/snapshot.h"
#include "changes/workspace/workspace.h"
#include "cli/command.h"
#include "job/state.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { FLUSH_BYTES = 1 << 16 };

struct style {
	bool stat, colour, safe;
};

static err_t read_style(const struct arguments *arguments, struct why *why, struct style *out)
{
	const char *given = arguments_value(arguments, "color"), *when = given ? given : "auto";
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	const bool on_terminal = isatty(STDOUT_FILENO);

	out->stat = arguments_has(arguments, "stat");
	out->colour = strcmp(when, "always") == 0;
	if (strcmp(when, "auto") == 0)
		out->colour = on_terminal && !(no_colour && *no_colour) &&
			      !(terminal && strcmp(terminal, "dumb") == 0);
	else if (!out->colour && strcmp(when, "never") != 0)
		return FAIL(why, ERR_SYNTAX, "--color takes auto, always or never, not %s", when);
	out->safe = on_terminal || out->colour;
	return ERR_NONE;
}

static err_t load_running(const struct run_folder *run, struct why *why, struct snapshot *out)
{
	const err_t err = snapshot_take(run->fd, why, out);

	/* A box that has ended meanwhile may have shrunk while it was read. */
	if (tree_has(run->fd, SAVED_SUMMARY)) {
		snapshot_fini(out);
		return saved_read_summary(run->fd, &out->changes) != ERR_NONE
			       ? FAIL_SYS(why, "cannot read the patch's summary")
			       : snapshot_open_saved(run->fd, why, out);
	}
	if (err == ERR_NONE)
		say("%s is still running; these are its changes so far", run->name);
	return err;
}

static err_t load(const struct run_folder *run, struct why *why, struct snapshot *out)
{
	char state[PATH_MAX];
	const struct record_place place = { state, run->name, run->fd };

	if (saved_read_summary(run->fd, &out->changes) != ERR_NONE) {
		if (run_folder_lock(run, why) != ERR_NONE)
			return load_running(run, why, out);
		TRY(state_folder(why, state));
		/* A record that cannot be added to is no reason to hide the work. */
		if (changes_settle(&place, why, &out->changes) != ERR_NONE) {
			if (saved_read_summary(run->fd, &out->changes) != ERR_NONE)
				return ERR_CLOSED;
			say("%s", why->text);
		}
	}
	return snapshot_open_saved(run->fd, why, out);
}

/* ERR_SYNTAX for a path outside the workspace. */
static err_t select_paths(const struct run_folder *run, const struct arguments *arguments,
			  struct snapshot *snapshot, struct why *why, struct buf *out)
{
	AUTO_SELECTION struct selection selection = { 0 };
	AUTO_BUF struct buf workspace = { 0 };

	if (workspace_path_of(run->fd, why, &workspace) != ERR_NONE)
		return ERR_CLOSED;
	TRY(selection_read(arguments->operands + 1, arguments->operand_count - 1,
			   buf_text(&workspace), why, &selection));
	TRY(snapshot_read(snapshot, why));
	for (size_t i = 0; i < snapshot->patch.count; i++)
		if (selection_takes(&selection, snapshot->patch.files[i].path))
			buf_add_cursor(out, snapshot->patch.files[i].text);
	if (selection_unused(&selection))
		say("%s has no change at %.300s", run->name, selection_unused(&selection));
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

static err_t flush(struct buf *out)
{
	TRY(buf_status(out));
	TRY(fd_write_all(STDOUT_FILENO, buf_view(out)));
	buf_truncate(out, 0);
	return ERR_NONE;
}

static err_t print_safely(struct cursor text, bool colour)
{
	AUTO_BUF struct buf out = { 0 };
	struct shown_patch state = { .colour = colour };

	while (text.left > 0) {
		show_next(&state, &text, &out);
		if (out.len >= FLUSH_BYTES)
			TRY(flush(&out));
	}
	return flush(&out);
}

static err_t print(struct cursor text, struct style style, struct why *why)
{
	AUTO_PATCH struct patch patch = { 0 };
	AUTO_BUF struct buf out = { 0 };
	err_t err;

	if (style.stat) {
		TRY(patch_read_confined(text, why, &patch));
		show_stat(&patch, style.colour, &out);
		err = flush(&out);
	} else {
		err = style.safe ? print_safely(text, style.colour)
				 : fd_write_all(STDOUT_FILENO, text);
	}
	return err && errno != EPIPE ? FAIL_SYS(why, "cannot write the patch") : ERR_NONE;
}

/* The patch has been shown, so a git folder that cannot be read is only remarked on. */
static err_t print_commits(const struct run_folder *run, struct why *why)
{
	AUTO_STRINGS struct strings lines = { 0 };
	AUTO_BUF struct buf out = { 0 };

	if (commits_list(run->fd, tree_has(run->fd, SAVED_SUMMARY), why, &lines) != ERR_NONE)
		say("%s", why->text);
	for (size_t i = 0; i < lines.count; i++) {
		text_add_safe(&out, cursor_of_text(lines.items[i]));
		buf_add_u8(&out, '\n');
	}
	return flush(&out) && errno != EPIPE ? FAIL_SYS(why, "cannot write the commits") : ERR_NONE;
}

static int show_run(const struct run_folder *run, const struct arguments *arguments,
		    struct style style)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };
	AUTO_BUF struct buf part = { 0 };
	const bool has_paths = arguments->operand_count > 1;
	struct why why;

	if (!changes_is_box(run->fd)) {
		say("%s is not a box, so it has no changes; `postern box` holds changes back",
		    run->name);
		return EXIT_USAGE;
	}
	if (load(run, &why, &snapshot) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);

	const err_t err =
		has_paths ? select_paths(run, arguments, &snapshot, &why, &part) : ERR_NONE;

	if (err != ERR_NONE)
		return say_why(&why, err == ERR_SYNTAX ? EXIT_USAGE : EXIT_BROKEN);
	if (print(has_paths ? buf_view(&part) : snapshot.text.bytes, style, &why) != ERR_NONE ||
	    (style.stat && !has_paths && print_commits(run, &why) != ERR_NONE))
		return say_why(&why, EXIT_BROKEN);
	if (style.stat && !has_paths)
		changes_say_ignored(&snapshot.changes, run->name);
	changes_say_omitted(&snapshot.changes, run->name);
	if (tree_has(run->fd, SAVED_INCOMPLETE))
		say(SAVED_INCOMPLETE_TEXT "; `postern apply` refuses it");
	return 0;
}

static int run(const struct arguments *arguments)
{
	AUTO_RUN_FOLDER struct run_folder folder = { .fd = -1 };
	struct style style;
	struct why why;

	if (read_style(arguments, &why, &style) != ERR_NONE ||
	    run_folder_open(arguments->operands[0], &why, &folder) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	return show_run(&folder, arguments, style);
}

const struct command command_diff = {
	.usage = "[NAME] [--stat] [-- PATH...]",
	.description = "Shows what a box changed, as a git patch against the workspace as it was "
		       "at the start.\n"
		       "On a terminal or in colour, control characters are spelt out; a pipe gets "
		       "the exact patch.\n",
	.examples = "  postern diff job --stat\n"
		    "  postern diff job -- src README.md\n"
		    "  postern diff job --color always | less -R\n"
		    "  postern diff job > job.patch\n",
	.flags = OWN_FLAGS(
		{ .name = "stat", .help = "List the files and their line counts, and the commits" },
		{ "color", "auto|always|never", "When to use colour; auto is on a terminal", 0 }),
	.min_operands = 1,
	.max_operands = 1 + PATCH_MAX_FILES,
	.default_run = LATEST_BOX,
	.run = run,
};

/* postern diff: a box's changes, exactly for a program and safely for a person. */
#include "base/files.h"
#include "base/mapping.h"
#include "base/say.h"
#include "changes/compute.h"
#include "changes/saved.h"
#include "changes/show.h"
#include "cli/command.h"
#include "job/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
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

static err_t preview(const struct run_folder *run, struct why *why, struct changes *changes,
		     struct mapping *out)
{
	AUTO_FD int fd = memfd_create("patch", MFD_CLOEXEC);

	if (fd < 0)
		return FAIL_SYS(why, "cannot make room for the patch");
	TRY(compute_preview(run->fd, fd, why, changes));
	say("%s is still running; these are its changes so far", run->name);
	return mapping_open(fd, out) ? FAIL_SYS(why, "cannot read the patch") : ERR_NONE;
}

static err_t load(const struct run_folder *run, struct why *why, struct changes *changes,
		  struct mapping *out)
{
	char state[PATH_MAX];
	const struct record_place place = { state, run->name, run->fd };

	if (saved_read_summary(run->fd, changes) != ERR_NONE) {
		if (run_folder_lock(run, why) != ERR_NONE)
			return preview(run, why, changes, out);
		TRY(state_folder(why, state));
		/* A record that cannot be added to is no reason to hide the work. */
		if (changes_settle(&place, why, changes) != ERR_NONE) {
			if (saved_read_summary(run->fd, changes) != ERR_NONE)
				return ERR_CLOSED;
			say("%s", why->text);
		}
	}
	return mapping_open_file(run->fd, CHANGES_PATCH, out)
		       ? FAIL_SYS(why, "cannot read the patch")
		       : ERR_NONE;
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

static int show_run(const struct run_folder *run, struct style style)
{
	AUTO_CHANGES struct changes changes = { 0 };
	AUTO_MAPPING struct mapping text = { 0 };
	struct why why;

	if (!changes_is_box(run->fd)) {
		say("%s is not a box, so it has no changes; `postern box` holds changes back",
		    run->name);
		return EXIT_USAGE;
	}
	if (load(run, &why, &changes, &text) != ERR_NONE ||
	    print(text.bytes, style, &why) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);
	changes_say_omitted(&changes, run->name);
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
	return show_run(&folder, style);
}

const struct command command_diff = {
	.usage = "NAME [--stat]",
	.description = "Shows what a box changed, as a git patch against the workspace as it was "
		       "at the start.\n"
		       "On a terminal or in colour, control characters are spelt out; a pipe gets "
		       "the exact patch.\n",
	.examples = "  postern diff job --stat\n"
		    "  postern diff job --color always | less -R\n"
		    "  postern diff job > job.patch\n",
	.flags = OWN_FLAGS(
		{ .name = "stat", .help = "List the files and count their lines" },
		{ "color", "auto|always|never", "When to use colour; auto is on a terminal", 0 }),
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};

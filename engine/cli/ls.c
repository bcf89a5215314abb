/* postern ls: the saved runs, their state, and which of them hold unapplied changes. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/changes.h"
#include "changes/commits/tips.h"
#include "changes/saved.h"
#include "changes/start.h"
#include "cli/command.h"
#include "job/history.h"
#include "record/line.h"

#include <inttypes.h>
#include <stdio.h>

#define ROW "%-*s  %-20.20s  %-5s  %-11s  %-9s  %10s  %s"

struct row {
	const char *name, *state, *changes;
	struct history history;
	uint64_t bytes;
	struct buf workspace;
};

static const char *changes_of(int run_fd)
{
	if (!changes_is_box(run_fd))
		return "-";
	if (changes_are_unapplied(run_fd))
		return "unapplied";
	return tree_has(run_fd, SAVED_APPLIED) || tree_has(run_fd, COMMITS_FOLDER "/" TIPS_BROUGHT)
		       ? "applied"
		       : "none";
}

static void read_row(const struct run_folder *run, struct row *row)
{
	/* Before the record, so that a run which ends just now is not taken for interrupted. */
	const bool live = run_folder_is_live(run);

	history_read(run->fd, &row->history);
	row->state = row->history.ended ? "ended" : live ? "running" : "interrupted";
	row->changes = changes_of(run->fd);
	row->bytes = tree_size(run->fd, ".");
	if (start_read_workspace(run->fd, &row->workspace) != ERR_NONE)
		buf_fini(&row->workspace);
}

static void add_object(const struct row *row, struct buf *out)
{
	buf_addf(out, "{\"name\":\"%s\"", row->name);
	line_text(out, "run", row->history.id);
	line_text(out, "started", row->history.started);
	line_text(out, "wall", row->history.wall);
	line_text(out, "state", row->state);
	if (row->history.ended)
		line_number(out, "code", row->history.code);
	line_number(out, "bytes", row->bytes);
	if (row->workspace.len > 0) {
		line_text(out, "workspace", buf_text(&row->workspace));
		line_text(out, "changes", row->changes);
	}
	buf_add_text(out, "}\n");
}

static void add_columns(const struct row *row, int name_width, struct buf *out)
{
	const struct history *history = &row->history;
	AUTO_BUF struct buf line = { 0 };
	AUTO_BUF struct buf size = { 0 };
	char started[32] = "-", state[32];

	if (history->started[0])
		(void)snprintf(started, sizeof started, "%.19sZ", history->started);
	if (history->ended)
		(void)snprintf(state, sizeof state, "exit %" PRIu64, history->code);
	text_add_size(&size, row->bytes);
	buf_addf(&line, ROW, name_width, row->name, started, history->wall[0] ? history->wall : "-",
		 history->ended ? state : row->state, row->changes, buf_text(&size),
		 row->workspace.len ? buf_text(&row->workspace) : "-");
	out->failed |= line.failed || size.failed;
	text_add_safe(out, buf_view(&line));
	buf_add_u8(out, '\n');
}

static void add_rows(const struct strings *names, bool as_json, struct buf *out)
{
	size_t width = strlen("NAME");

	for (size_t i = 0; i < names->count; i++)
		if (strlen(names->items[i]) > width)
			width = strlen(names->items[i]);
	if (!as_json)
		buf_addf(out, ROW "\n", (int)width, "NAME", "STARTED", "WALL", "STATE", "CHANGES",
			 "SIZE", "WORKSPACE");
	for (size_t i = 0; i < names->count; i++) {
		struct row row = { .name = names->items[i] };
		struct run_folder run;
		struct why why;
		const err_t err = run_folder_open(row.name, &why, &run);

		/* ERR_REFUSED: it was removed just now. */
		if (err != ERR_NONE && err != ERR_REFUSED)
			say("%s", why.text);
		if (err != ERR_NONE)
			continue;
		read_row(&run, &row);
		if (as_json)
			add_object(&row, out);
		else
			add_columns(&row, (int)width, out);
		buf_fini(&row.workspace);
		run_folder_close(&run);
	}
}

static int run(const struct arguments *arguments)
{
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_BUF struct buf out = { 0 };
	struct why why;

	if (state_list_runs(&why, &names) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);
	add_rows(&names, arguments_has(arguments, "json"), &out);
	return command_print(&out, "the list", 0);
}

const struct command command_ls = {
	.usage = "[--json]",
	.description =
		"Lists the saved runs and their sizes, oldest first. A run is running, has ended\n"
		"with an exit code, or was interrupted by a crash. A box also shows whether it\n"
		"holds changes that have not been applied.\n",
	.examples = "  postern ls\n",
	.flags = OWN_FLAGS({ "json", NULL, "Print one JSON object for each run", 0 }),
	.run = run,
};

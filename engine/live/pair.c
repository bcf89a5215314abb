#include "live/pair.h"

#include "base/files.h"
#include "changes/amend.h"
#include "changes/names.h"
#include "changes/patch_path.h"

#include <fcntl.h>
#include <stdlib.h>

err_t pair_open(struct attachment *attachment, struct why *why, struct pair *pair)
{
	struct stat tree, view;

	pair->attachment = attachment;
	pair->why = why;
	pair->run_fd = attachment->place.folder_fd;
	pair->start = START_EMPTY;
	pair->roots[SIDE_CHECKOUT] = -1;
	pair->roots[SIDE_BOX] = tree_open_folder(pair->run_fd, START_TREE);
	TRY(start_load(pair->run_fd, why, &pair->start));
	pair->roots[SIDE_CHECKOUT] = tree_open_folder(AT_FDCWD, pair->start.workspace);
	if (pair->roots[SIDE_CHECKOUT] < 0)
		return FAIL_SYS(why, "cannot open the checkout %s", pair->start.workspace);
	if (fstat(pair->roots[SIDE_BOX], &tree) < 0 || fstat(attachment->view_fd, &view) < 0)
		return FAIL_SYS(why, "cannot reach the box's workspace");
	pair->is_overlay = tree.st_dev != view.st_dev;
	TRY(screen_new(pair->run_fd, pair->start.workspace, why, &pair->begun_ns, &pair->screen));
	return pair_catch_up(pair);
}

void pair_fini(struct pair *pair)
{
	if (!pair->attachment)
		return;
	screen_free(pair->screen);
	start_fini(&pair->start);
	ledger_fini(&pair->ledger);
	ignore_fini(&pair->rules);
	strings_fini(&pair->tracked);
	for (enum side side = 0; side < SIDES; side++)
		fd_drop(&pair->roots[side]);
}

err_t pair_catch_up(struct pair *pair)
{
	if (amend_catch_up(pair->run_fd, &pair->start) != ERR_NONE)
		return FAIL_SYS(pair->why, "cannot read the box's starting state");
	ledger_fini(&pair->ledger);
	return early_load(pair->run_fd, pair->why, &pair->ledger);
}

struct version pair_base(const struct pair *pair, const char *path)
{
	return early_base(&pair->ledger, &pair->start, path);
}

static bool started_beneath(const struct start *start, const char *folder)
{
	AUTO_BUF struct buf prefix = { 0 };

	buf_addf(&prefix, "%s/", folder);

	const size_t at = start_seek(start, buf_text(&prefix));

	return at < start->count && path_within(start->files[at].path, folder);
}

static bool is_ignored(const struct ignore_rules *rules, struct buf *real, size_t top_len,
		       bool is_folder)
{
	for (; real->len > top_len; path_pop(real), is_folder = true)
		if (ignore_covers(rules, buf_text(real), is_folder))
			return true;
	return false;
}

bool pair_is_tracked(const struct pair *pair, const char *path)
{
	const struct start_file *old = start_find(&pair->start, path);
	AUTO_BUF struct buf real = { 0 };

	buf_addf(&real, "%s/%s", pair->start.workspace, path);
	return (old && old->tracked) || paths_have(&pair->tracked, buf_text(&real));
}

bool pair_follows(const struct pair *pair, enum side side, const char *path, bool is_folder)
{
	const struct start *start = &pair->start;
	const struct ledger_entry *entry = ledger_latest(&pair->ledger, path);
	struct cursor name = cursor_of_text(path_last_name(path));
	AUTO_BUF struct buf real = { 0 };

	if (is_folder ? started_beneath(start, path)
		      : start_find(start, path) || (entry && entry->in_patch))
		return true;
	buf_addf(&real, "%s/%s", start->workspace, path);
	/* The last are Postern's own temporary files. */
	if (real.failed || patch_path_fault(cursor_of_text(path)) || names_is_in_git(path) ||
	    (*start->git_folder && path_within(buf_text(&real), start->git_folder) &&
	     path_within(start->git_folder, start->workspace)) ||
	    cursor_eat(&name, ".postern-"))
		return false;
	if (side == SIDE_CHECKOUT &&
	    (is_folder ? paths_have_beneath : paths_have)(&pair->tracked, buf_text(&real)))
		return true;
	return !is_ignored(side == SIDE_BOX ? &start->rules : &pair->rules, &real,
			   strlen(start->workspace), is_folder);
}

void paths_make_unique(struct strings *paths)
{
	size_t kept = 0;

	paths_sort(paths);
	for (size_t i = 0; i < paths->count; i++) {
		if (kept > 0 && strcmp(paths->items[kept - 1], paths->items[i]) == 0)
			free(paths->items[i]);
		else
			paths->items[kept++] = paths->items[i];
	}
	if (kept < paths->count)
		paths->items[kept] = NULL;
	paths->count = kept;
}

void pair_record_hold(struct pair *pair, const struct item *item)
{
	AUTO_BUF struct buf fields = { 0 };
	struct why reason;

	why_format(&reason,
		   item->is_sensitive ? "it is sensitive (%s); read it, then use `postern apply "
					"--allow-sensitive`"
		   : item->is_in_conflict
			   ? "%s; `postern apply` and `postern sync` take --conflict-markers"
			   : "%s",
		   item->held);
	fields_text(&fields, "path", item->path);
	fields_text(&fields, "reason", reason.text);
	record_append_event(&pair->attachment->record, "file.hold", &fields);
}

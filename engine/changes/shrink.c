#include "changes/shrink.h"

#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/apply/early.h"
#include "changes/saved.h"
#include "changes/surplus.h"
#include "confine/call.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* What surplus_find() gave, until all of it has been removed. */
#define SURPLUS START_FOLDER "/surplus"

enum { MAX_SURPLUS_BYTES = 1 << 30 };

static err_t search_tree(void *search, struct why *why, struct buf *answer)
{
	return surplus_find(search, answer) ? FAIL_SYS(why, "cannot read them") : ERR_NONE;
}

static err_t find_surplus(int run_fd, struct start *start, bool unchanged, struct why *why,
			  struct buf *list)
{
	AUTO_FD int checkout = tree_open_folder(AT_FDCWD, start->workspace);
	struct surplus_search search = { start, unchanged, run_fd, checkout };
	const struct grant grants[] = { { GRANT_READ, NULL, run_fd },
					{ GRANT_READ, NULL, checkout } };
	const struct confined_call call = { .confinement = { HELPER_WALKER, grants,
							     checkout < 0 ? 1 : 2 },
					    .work = search_tree,
					    .context = &search,
					    .max_answer_bytes = MAX_SURPLUS_BYTES,
					    .max_ms = COLLECT_MAX_MS };

	return confine_call(&call, why, list);
}

/* The list comes from a child that read the job's files, so it may name no others. */
static err_t mark_surplus(struct start *start, struct cursor list)
{
	for (const char *path; list.left > 0;) {
		TRY(cursor_string(&list, &path));
		if (!path_within(path, START_TREE) && !path_within(path, START_FOLDER "/git"))
			return ERR_REFUSED;

		struct start_file *old = surplus_start_file(start, path);

		if (old)
			old->seen = true;
	}
	return ERR_NONE;
}

/* The job may have put back a file that came back changed, and apply then needs what it was. */
static err_t spare_applied(int run_fd, struct why *why, struct buf *list)
{
	AUTO_LEDGER struct ledger ledger = { 0 };
	const char *path;

	TRY(early_load(run_fd, why, &ledger));
	if (ledger.count == 0)
		return ERR_NONE;

	AUTO_BUF struct buf all = *list;

	*list = (struct buf){ 0 };
	for (struct cursor rest = buf_view(&all); cursor_string(&rest, &path) == ERR_NONE;)
		if (!ledger_latest(&ledger, path_within(path, START_TREE) ?: ""))
			buf_add_string(list, path);
	return list->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

err_t shrink_box(int run_fd, bool unchanged, struct why *why)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_BUF struct buf list = { 0 };

	TRY(start_load(run_fd, why, &start));
	if (start.count == 0)
		return ERR_NONE;
	TRY(find_surplus(run_fd, &start, unchanged, why, &list));
	TRY(spare_applied(run_fd, why, &list));
	if (mark_surplus(&start, buf_view(&list)) != ERR_NONE)
		return FAIL(why, ERR_REFUSED, "the list of them is malformed");
	/* With nothing to lose, syncing would only slow the exit. */
	if (replacement_write(run_fd, SURPLUS, buf_view(&list), !unchanged) != ERR_NONE ||
	    start_save_unseen(&start, run_fd, !unchanged) != ERR_NONE)
		return FAIL_SYS(why, "cannot write to the run's folder");
	return shrink_finish(run_fd) ? FAIL_SYS(why, "cannot remove them") : ERR_NONE;
}

/* Neighbours follow each other, so a folder is seldom opened twice. */
static err_t remove_all(int run_fd, struct cursor list)
{
	AUTO_FD int dir = -1;
	struct cursor opened = { 0 }, entry;

	while (cursor_until(&list, '\0', &entry) == ERR_NONE && entry.left > 0) {
		const bool is_folder = entry.at[entry.left - 1] == '/';
		AUTO_FREE char *path = strndup((const char *)entry.at, entry.left - is_folder);

		if (!path)
			return ERR_MEMORY;

		const char *name = path_last_name(path);
		const struct cursor folder = cursor_of(entry.at, (size_t)(name - path));

		if (dir < 0 || !cursor_equal(folder, opened)) {
			fd_drop(&dir);
			dir = tree_open_parent(run_fd, path, false, &name);
			opened = folder;
		}
		if ((dir < 0 || unlinkat(dir, name, is_folder ? AT_REMOVEDIR : 0) < 0) &&
		    errno != ENOENT && !is_folder)
			return ERR_SYS;
	}
	return ERR_NONE;
}

err_t shrink_finish(int run_fd)
{
	AUTO_MAPPING struct mapping list = { 0 };

	if (!tree_has(run_fd, START_NEXT_INDEX))
		return ERR_NONE;
	if (mapping_open_file(run_fd, SURPLUS, &list) != ERR_NONE && errno != ENOENT)
		return ERR_SYS;
	TRY(remove_all(run_fd, list.bytes));
	(void)unlinkat(run_fd, SURPLUS, 0);
	return start_adopt_next(run_fd);
}

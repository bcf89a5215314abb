/*
 * A resumed box starts from the workspace as it is now. Each carried file keeps the earlier box's
 * starting contents, so one that the user has changed since is still a conflict for apply.
 */
#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "changes/workspace/preparation.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct earlier {
	const struct start *start;
	int tree_fd;
};

/* Whether the user's file already equals the job's. */
static bool is_in_place(const struct preparation *p, struct earlier earlier, const char *path)
{
	AUTO_BUF struct buf theirs = { 0 };
	AUTO_BUF struct buf ours = { 0 };
	uint32_t their_mode, our_mode;

	return scan_read(earlier.tree_fd, path, &their_mode, &theirs) == ERR_NONE &&
	       scan_read(p->tree_fd, path, &our_mode, &ours) == ERR_NONE &&
	       their_mode == our_mode && theirs.len == ours.len &&
	       memcmp(buf_text(&theirs), buf_text(&ours), ours.len) == 0;
}

/* Takes `path` out of the tree and the starting state, with all beneath it if it is `whole`. */
static err_t displace(struct preparation *p, const char *path, bool whole)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(p->tree_fd, path, false, &name);
	const size_t len = strlen(path);

	for (size_t at = start_seek(&p->start, path);
	     at < p->start.count && strncmp(p->start.files[at].path, path, len) == 0; at++) {
		const char *inside = path_within(p->start.files[at].path, path);

		if (inside && (whole || !*inside))
			p->start.files[at].mode = 0;
	}
	if (dir < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	if (whole)
		return tree_remove(dir, name);
	return unlinkat(dir, name, 0) < 0 && errno != ENOENT && errno != EISDIR ? ERR_SYS
										: ERR_NONE;
}

static err_t make_room(struct preparation *p, const char *path)
{
	AUTO_FREE char *folder = strdup(path);

	if (!folder)
		return ERR_MEMORY;
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		TRY(displace(p, folder, false));
	}
	return displace(p, path, true);
}

static err_t copy_over(struct preparation *p, struct earlier earlier, const char *path)
{
	const char *name;
	AUTO_FD int from = tree_open_parent(earlier.tree_fd, path, false, &name);
	AUTO_FD int to = from < 0 ? -1 : tree_open_parent(p->tree_fd, path, true, &name);

	if (to < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	return tree_copy(from, name, to);
}

static err_t carry_change(struct preparation *p, struct earlier earlier, const char *path)
{
	uint32_t mode;

	TRY(scan_read(earlier.tree_fd, path, &mode, NULL));
	if (!mode)
		return displace(p, path, false);
	TRY(make_room(p, path));
	return copy_over(p, earlier, path);
}

static err_t keep_starting_contents(struct preparation *p, const struct start *earlier,
				    const char *path)
{
	const struct start_file *old = start_find(earlier, path);
	const struct stat status = { .st_mode = old ? old->mode : 0 };

	if (!old)
		return ERR_NONE;
	TRY(start_add(&p->start, path, &status, start_contents(earlier, old), -1));
	p->start.files[p->start.count - 1].tracked = old->tracked;
	return ERR_NONE;
}

/* Build output, and what no patch can carry, comes along unless the user has such a path. */
static err_t carry_extras(struct preparation *p, struct earlier earlier,
			  const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		const char *name;
		AUTO_FD int real = tree_open_parent(p->real_fd, paths->items[i], false, &name);

		if (real < 0 || !tree_has(real, name))
			TRY(copy_over(p, earlier, paths->items[i]));
	}
	return ERR_NONE;
}

static err_t carry_all(struct preparation *p, int run_fd, struct earlier earlier,
		       const struct scan *scan)
{
	AUTO_STRINGS struct strings skipped = { 0 };
	AUTO_STRINGS struct strings carried = { 0 };
	const bool applied = tree_has(run_fd, SAVED_APPLIED);

	if (applied)
		TRY(saved_read_paths(run_fd, SAVED_APPLIED, &skipped));
	for (size_t i = 0; i < scan->changed.count; i++) {
		const char *path = scan->changed.items[i];
		AUTO_BUF struct buf real = { 0 };

		buf_addf(&real, "%s/%s", p->request->path, path);
		TRY(buf_status(&real));
		if ((!applied || paths_have(&skipped, path)) &&
		    !preparation_is_secret(p, buf_text(&real)) && !is_in_place(p, earlier, path))
			TRY(strings_add(&carried, path));
	}
	start_sort(&p->start);
	for (size_t i = 0; i < carried.count; i++)
		TRY(carry_change(p, earlier, carried.items[i]));
	for (size_t i = 0; i < carried.count; i++)
		TRY(keep_starting_contents(p, earlier.start, carried.items[i]));
	p->result.carried = carried.count;
	TRY(carry_extras(p, earlier, &scan->omitted));
	return carry_extras(p, earlier, &scan->ignored_roots);
}

err_t resume_carry(struct preparation *p)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SCAN struct scan scan = { .stopped = true };
	AUTO_FD int run_fd = tree_open_folder(AT_FDCWD, p->request->resume_path);

	if (run_fd < 0)
		return FAIL_SYS(p->why, "cannot open %s", p->request->resume_path);
	TRY(start_load(run_fd, p->why, &start));
	if (strcmp(start.workspace, p->request->path) != 0)
		return FAIL(p->why, ERR_REFUSED,
			    "that box worked in %s; resume it there, or with --workspace",
			    start.workspace);
	if (tree_has(run_fd, SAVED_INCOMPLETE) &&
	    replacement_write(p->request->run_fd, SAVED_INCOMPLETE, cursor_of_text(""), true) !=
		    ERR_NONE)
		return FAIL_SYS(p->why, "cannot write to the run's folder");
	TRY(scan_tree(run_fd, &start, p->why, &scan));

	AUTO_FD int tree = tree_open_folder(run_fd, START_TREE);

	if (tree < 0 || carry_all(p, run_fd, (struct earlier){ &start, tree }, &scan) != ERR_NONE)
		return FAIL_SYS(p->why, "cannot carry over the earlier box's work");
	return ERR_NONE;
}

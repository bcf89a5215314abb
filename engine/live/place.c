/*
 * Writes into the workspace of a job that is running, and may be hostile. The child that does it
 * has that folder for its root and follows no link. Each file is swapped in and what came out is
 * checked, so an edit that the job makes at the last moment is put back.
 */
#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/patch_path.h"
#include "changes/saved.h"
#include "confine/call.h"
#include "live/pair.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* One name, so that what a kill leaves goes with the next write to that folder. */
#define STAGED ".postern-sync"

struct placer {
	int root;
	struct placement *placements;
	size_t count;
};

static bool has_old(int dir, const char *name, const struct placement *placement)
{
	return checkout_holds(dir, name, placement->old.mode, placement->old.bytes);
}

static void prune_folders(int root, const struct placement *placement)
{
	AUTO_BUF struct buf folder = { 0 };

	buf_add_text(&folder, placement->path);
	for (size_t depth = path_depth(placement->path); depth > placement->kept_folders; depth--) {
		const char *name;

		path_pop(&folder);

		AUTO_FD int dir = tree_open_parent(root, buf_text(&folder), false, &name);

		if (dir < 0 || unlinkat(dir, name, AT_REMOVEDIR) < 0)
			return;
	}
}

static enum placing delete_file(int dir, const char *name, const struct placement *placement)
{
	if (!has_old(dir, name, placement))
		return PLACING_MOVED;
	if (renameat(dir, name, dir, STAGED) < 0)
		return PLACING_BLOCKED;
	if (has_old(dir, STAGED, placement))
		return PLACING_DONE;
	(void)renameat2(dir, STAGED, dir, name, RENAME_NOREPLACE);
	return PLACING_MOVED;
}

static bool stage(int dir, const struct placement *placement)
{
	char target[PATH_MAX];

	if (placement->new.mode == PATCH_MODE_LINK)
		return cursor_to_text(placement->new.bytes, sizeof target, target) == ERR_NONE &&
		       symlinkat(target, dir, STAGED) == 0;

	AUTO_FD int fd = tree_create(dir, STAGED, 0600);

	return fd >= 0 && fd_write_all(fd, placement->new.bytes) == ERR_NONE &&
	       fchmod(fd, placement->permissions) == 0;
}

static enum placing add_file(int dir, const char *name)
{
	struct stat status;

	(void)unlinkat(dir, name, AT_REMOVEDIR);
	if (renameat2(dir, STAGED, dir, name, RENAME_NOREPLACE) == 0)
		return PLACING_DONE;
	return errno == EEXIST && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
			       start_mode_of(status.st_mode)
		       ? PLACING_MOVED
		       : PLACING_BLOCKED;
}

static enum placing replace_file(int dir, const char *name, const struct placement *placement)
{
	if (!has_old(dir, name, placement))
		return PLACING_MOVED;
	if (renameat2(dir, STAGED, dir, name, RENAME_EXCHANGE) < 0)
		return errno == ENOENT ? PLACING_MOVED : PLACING_BLOCKED;
	if (has_old(dir, STAGED, placement))
		return PLACING_DONE;
	(void)renameat2(dir, STAGED, dir, name, RENAME_EXCHANGE);
	return PLACING_MOVED;
}

static enum placing place(int root, const struct placement *placement)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(root, placement->path, placement->new.mode, &name);
	enum placing result = PLACING_BLOCKED;

	if (dir < 0)
		return placement->old.mode && errno != EACCES ? PLACING_MOVED : PLACING_BLOCKED;
	(void)unlinkat(dir, STAGED, 0);
	if (!placement->new.mode)
		result = delete_file(dir, name, placement);
	else if (stage(dir, placement))
		result = placement->old.mode ? replace_file(dir, name, placement)
					     : add_file(dir, name);
	(void)unlinkat(dir, STAGED, 0);
	if (result == PLACING_DONE && !placement->new.mode)
		prune_folders(root, placement);
	return result;
}

static err_t place_in_order(void *context, UNUSED struct why *why, struct buf *answer)
{
	const struct placer *placer = context;
	struct placement *const first = placer->placements, *const end = first + placer->count;
	enum placing contents = PLACING_DONE;

	for (struct placement *p = first; p < end; p++)
		if (!p->new.mode && !p->is_old_name)
			p->result = place(placer->root, p);
	for (struct placement *p = first; p < end; p++) {
		if (p->new.mode)
			p->result = place(placer->root, p);
		if (p->new.mode && p->result > contents)
			contents = p->result;
	}
	for (struct placement *p = first; p < end; p++) {
		if (p->is_old_name)
			p->result = contents == PLACING_DONE ? place(placer->root, p) : contents;
		buf_add_u8(answer, (uint8_t)p->result);
	}
	return ERR_NONE;
}

err_t place_all(struct pair *pair, struct placement *placements, size_t count)
{
	struct placer placer = { pair->attachment->view_fd, placements, count };
	const struct grant view = { GRANT_ROOT, NULL, placer.root };
	const struct confined_call call = { .confinement = { HELPER_COPIER, &view, 1 },
					    .work = place_in_order,
					    .context = &placer,
					    .max_answer_bytes = count,
					    .max_ms = COLLECT_MAX_MS };
	AUTO_BUF struct buf answer = { 0 };

	TRY(confine_call(&call, pair->why, &answer));

	struct cursor results = buf_view(&answer);

	for (size_t i = 0; i < count; i++) {
		uint8_t result;

		if (cursor_u8(&results, &result) != ERR_NONE || result > PLACING_BLOCKED)
			return FAIL(pair->why, ERR_CLOSED,
				    "cannot tell what was written in the box");
		placements[i].result = result;
	}
	return ERR_NONE;
}

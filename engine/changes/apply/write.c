/*
 * All new contents are staged before anything is replaced, so a full disk changes nothing. Each
 * file is then swapped in, and what came out is checked before it is removed, so an edit made at
 * the last moment is put back. A file is always wholly old or wholly new, which is all that a
 * second apply needs to finish the first.
 */
#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/patch_path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SEPARATE_SYNCS = 64 };

struct staged write_staged_of(const struct ledger *ledger, size_t number)
{
	struct staged staged;

	(void)snprintf(staged.name, sizeof staged.name, ".postern-%s-%zu", ledger->tag, number);
	return staged;
}

static struct staged staged_of(const struct plan *plan, const struct step *step)
{
	return write_staged_of(&plan->ledger, (size_t)(step - plan->steps));
}

bool write_is_staged(const struct plan *plan, const char *name)
{
	struct cursor rest = cursor_of_text(name);

	return *plan->ledger.tag && cursor_eat(&rest, ".postern-") &&
	       cursor_eat(&rest, plan->ledger.tag);
}

int write_open_start_of(const struct plan *plan, const char *path, size_t len)
{
	char folder[PATCH_MAX_PATH_BYTES + 1];
	const char *name;

	if (cursor_to_text(cursor_of(path, len), sizeof folder, folder) != ERR_NONE)
		return -1;
	return tree_open_parent(plan->checkout_fd, folder, false, &name);
}

static bool syncs_each(const struct plan *plan)
{
	return plan->patch.count <= MAX_SEPARATE_SYNCS;
}

static err_t stage(const struct plan *plan, const struct step *step)
{
	const struct patch_file *file = step->file;
	const struct staged staged = staged_of(plan, step);
	AUTO_FD int dir = write_open_start_of(plan, file->path, step->staged_at);
	char target[PATH_MAX];

	if (dir < 0 || faccessat(dir, ".", W_OK, AT_EACCESS) < 0)
		return ERR_SYS;
	if (!file->new_mode)
		return ERR_NONE;
	if (file->new_mode == PATCH_MODE_LINK) {
		TRY(cursor_to_text(step->new, sizeof target, target));
		return symlinkat(target, dir, staged.name) < 0 ? ERR_SYS : ERR_NONE;
	}

	AUTO_FD int fd = permissions_create(plan, step, dir, staged.name);

	if (fd < 0)
		return ERR_SYS;
	TRY(fd_write_all(fd, step->new));
	return (syncs_each(plan) && fsync(fd) < 0) || close(fd_move(&fd)) < 0 ? ERR_SYS : ERR_NONE;
}

/* Some network file systems know no flags; there, the check made just before must do. */
static int rename_to_new(int from, const char *from_name, int to, const char *to_name)
{
	if (renameat2(from, from_name, to, to_name, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EINVAL)
		return -1;
	if (!tree_has(to, to_name))
		return renameat(from, from_name, to, to_name);
	errno = EEXIST;
	return -1;
}

static err_t delete_file(int dir, const char *name, const char *staged, const struct step *step)
{
	if (rename_to_new(dir, name, dir, staged) < 0)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;
	if (checkout_holds(dir, staged, step->file->old_mode, step->old))
		return unlinkat(dir, staged, 0) < 0 ? ERR_SYS : ERR_NONE;
	return rename_to_new(dir, staged, dir, name) < 0 ? ERR_SYS : ERR_REFUSED;
}

static err_t replace_file(int dir, const char *name, const char *staged, const struct step *step)
{
	if (renameat2(dir, staged, dir, name, RENAME_EXCHANGE) < 0) {
		if (errno != EINVAL)
			return errno == ENOENT ? ERR_REFUSED : ERR_SYS;
		if (!checkout_holds(dir, name, step->file->old_mode, step->old))
			return ERR_REFUSED;
		return renameat(dir, staged, dir, name) < 0 ? ERR_SYS : ERR_NONE;
	}
	if (checkout_holds(dir, staged, step->file->old_mode, step->old))
		return unlinkat(dir, staged, 0) < 0 ? ERR_SYS : ERR_NONE;
	return renameat2(dir, staged, dir, name, RENAME_EXCHANGE) < 0 ? ERR_SYS : ERR_REFUSED;
}

static void remove_if_only_folders(int parent, const char *name, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_FD int dir = tree_open_folder(parent, name);
	struct folder_entry entry;

	if (dir < 0 || depth > TREE_MAX_DEPTH || tree_list(dir, &listing) != ERR_NONE)
		return;
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		remove_if_only_folders(dir, entry.name, depth + 1);
	(void)unlinkat(parent, name, AT_REMOVEDIR);
}

static err_t add_file(const struct plan *plan, int dir, const char *name, const struct step *step)
{
	AUTO_FD int from = write_open_start_of(plan, step->file->path, step->staged_at);

	remove_if_only_folders(dir, name, 0);
	if (from >= 0 && rename_to_new(from, staged_of(plan, step).name, dir, name) == 0)
		return ERR_NONE;
	return errno == EEXIST ? ERR_REFUSED : ERR_SYS;
}

static err_t commit(const struct plan *plan, const struct step *step)
{
	const struct patch_file *file = step->file;
	const struct staged staged = staged_of(plan, step);
	const char *name = path_last_name(file->path);
	AUTO_FD int dir = file->old_mode
				  ? tree_open_parent(plan->checkout_fd, file->path, false, &name)
				  : permissions_make_folders(plan, step);

	if (dir < 0)
		return errno == ENOTDIR || errno == ENOENT ? ERR_REFUSED : ERR_SYS;
	if (!file->old_mode)
		TRY(add_file(plan, dir, name, step));
	else
		TRY((file->new_mode ? replace_file : delete_file)(dir, name, staged.name, step));
	return syncs_each(plan) && fsync(dir) < 0 && errno != EINVAL ? ERR_SYS : ERR_NONE;
}

/* As git does, a folder goes with its last file. An undo spares those that were there before. */
static void prune_folders(const struct plan *plan, const struct step *step)
{
	char folder[PATCH_MAX_PATH_BYTES + 1];
	const size_t spared = plan->undoes ? step->permissions.left / sizeof(uint16_t) : 0;
	size_t depth = path_depth(step->path);

	if (cursor_to_text(cursor_of_text(step->path), sizeof folder, folder) != ERR_NONE)
		return;
	for (char *slash; depth-- > spared && (slash = strrchr(folder, '/'));) {
		const char *name;

		*slash = '\0';

		AUTO_FD int dir = tree_open_parent(plan->checkout_fd, folder, false, &name);

		if ((dir < 0 || unlinkat(dir, name, AT_REMOVEDIR) < 0) && errno != ENOENT)
			return;
	}
}

static int compare_beneath(const void *folder, const void *file)
{
	const char *path = ((const struct patch_file *)file)->path;
	const size_t len = strlen(folder);
	const int order = strncmp(folder, path, len);

	return order ? order : '/' - (uint8_t)path[len];
}

/* Whether another step lies above or beneath it. */
static bool is_in_the_way(const struct plan *plan, const struct step *step)
{
	AUTO_BUF struct buf folder = { 0 };

	buf_add_text(&folder, step->path);
	for (path_pop(&folder); folder.len > 0; path_pop(&folder))
		if (patch_find(&plan->patch, buf_text(&folder)))
			return true;
	return bsearch(step->path, plan->patch.files, plan->patch.count, sizeof *plan->patch.files,
		       compare_beneath);
}

enum pass { PASS_DELETIONS, PASS_CONTENTS, PASS_OLD_NAMES };

/* Deletions make room, but an edit of the user's leaves its old name only once it has the new. */
static bool is_in_pass(const struct plan *plan, const struct step *step, enum pass pass)
{
	if (step->file->new_mode)
		return pass == PASS_CONTENTS;
	return pass ==
	       (step->renamed && !is_in_the_way(plan, step) ? PASS_OLD_NAMES : PASS_DELETIONS);
}

static err_t commit_all(struct plan *plan, enum pass pass)
{
	for (size_t i = 0; i < plan->patch.count; i++) {
		const struct step *step = &plan->steps[i];
		const char *path = step->file->path;

		if (!step_is_due(step) || !is_in_pass(plan, step, pass))
			continue;
		TRY(progress_mark(plan, step, LEDGER_BEGUN));

		const err_t err = commit(plan, step);

		if (err == ERR_REFUSED)
			return FAIL(plan->why, err,
				    "you changed %.300s just now, and it is kept as you left it",
				    path);
		if (err != ERR_NONE)
			return FAIL_SYS(plan->why, "cannot write %.300s", path);
		plan->written++;
		TRY(progress_mark(plan, step, LEDGER_WRITTEN));
	}
	return ERR_NONE;
}

static err_t sync_all(const struct plan *plan)
{
	return !syncs_each(plan) && syncfs(plan->checkout_fd) < 0
		       ? FAIL_SYS(plan->why, "cannot sync the checkout")
		       : ERR_NONE;
}

err_t write_all(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++)
		if (step_is_due(&plan->steps[i]) && stage(plan, &plan->steps[i]) != ERR_NONE)
			return FAIL_SYS(plan->why, "cannot write %.300s",
					plan->patch.files[i].path);
	TRY(sync_all(plan));
	TRY(kept_save_unheld(plan));
	TRY(commit_all(plan, PASS_DELETIONS));
	TRY(commit_all(plan, PASS_CONTENTS));
	TRY(commit_all(plan, PASS_OLD_NAMES));
	for (size_t i = 0; i < plan->patch.count; i++)
		if (!step_is_left_alone(&plan->steps[i]) && plan->steps[i].base.mode &&
		    !plan->patch.files[i].new_mode)
			prune_folders(plan, &plan->steps[i]);
	return sync_all(plan);
}

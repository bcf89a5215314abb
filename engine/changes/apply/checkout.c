/* Compares the checkout with each file's two sides. It writes nothing. */
#include "base/files.h"
#include "changes/apply/plan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

bool checkout_holds(int dir, const char *name, uint32_t mode, struct cursor contents)
{
	struct stat status;
	bool same = false;

	return mode && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       start_mode_of(status.st_mode) == mode && (uint64_t)status.st_size == contents.left &&
	       tree_compare(dir, name, contents, &same) == ERR_NONE && same;
}

/* Whether the patch deletes every file in a folder, so that a file can take its place. */
static bool will_be_empty(const struct plan *plan, int parent, const char *name, struct buf *path,
			  unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_FD int dir = tree_open_folder(parent, name);
	struct folder_entry entry;

	if (dir < 0 || depth > TREE_MAX_DEPTH || tree_list(dir, &listing) != ERR_NONE)
		return false;
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(path, entry.name);
		const struct step *step = plan_step_at(plan, buf_text(path));

		if (path->failed ||
		    (entry.type == DT_DIR ? !will_be_empty(plan, dir, entry.name, path, depth + 1)
					  : !step || step->file->new_mode))
			return false;
		buf_truncate(path, len);
	}
	return true;
}

static void compare_absent(struct step *step)
{
	step->in_place = !step->file->new_mode;
	if (step->file->old_mode && step->file->new_mode)
		step_find(step, FINDING_CONFLICT, "you have removed it");
}

static void compare_present(const struct plan *plan, struct step *step, int dir, const char *name,
			    mode_t mode)
{
	const struct patch_file *file = step->file;
	AUTO_BUF struct buf path = { 0 };

	buf_add_text(&path, file->path);
	if (S_ISDIR(mode)) {
		step->in_place = !file->new_mode;
		if (file->new_mode && (file->old_mode || !will_be_empty(plan, dir, name, &path, 0)))
			step_find(step, FINDING_CONFLICT, "a folder of yours is in its place");
	} else if (!start_mode_of(mode)) {
		step_find(step, FINDING_REFUSED, "a special file is in its place");
	} else if (checkout_holds(dir, name, file->new_mode, step->new)) {
		step->in_place = true;
	} else if (!checkout_holds(dir, name, file->old_mode, step->old)) {
		step_find(step, FINDING_CONFLICT,
			  file->old_mode ? "you have changed it too" : "you have a file there too");
	}
}

/* A link or file stands where a folder is needed. That is in order if the patch deals with it. */
static void compare_blocked(const struct plan *plan, struct step *step, const char *blocker,
			    mode_t mode)
{
	const struct step *above = plan_step_at(plan, blocker);

	if (!(step->file->old_mode | step->file->new_mode) ||
	    (above && !above->file->new_mode != !step->file->new_mode))
		compare_absent(step);
	else if (S_ISLNK(mode))
		step_find(step, FINDING_REFUSED, "reached through a symbolic link");
	else
		step_find(step, FINDING_CONFLICT, "a file of yours is in the place of its folder");
}

static err_t compare_step(const struct plan *plan, struct step *step)
{
	AUTO_FD int dir = tree_open_folder(plan->checkout_fd, ".");
	char path[PATCH_MAX_PATH_BYTES + 1];
	struct stat status;

	/* The apply found it in place, so there is nothing to take back. */
	if (plan->undoes && !(step->file->old_mode | step->file->new_mode)) {
		step->in_place = true;
		return ERR_NONE;
	}
	TRY(cursor_to_text(cursor_of_text(step->file->path), sizeof path, path));
	for (char *name = path, *slash; dir >= 0; name = slash + 1) {
		slash = strchr(name, '/');
		if (slash)
			*slash = '\0';
		step->staged_at = (size_t)(name - path);
		if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
			compare_absent(step);
			return errno == ENOENT ? ERR_NONE : ERR_SYS;
		}
		if (!slash)
			compare_present(plan, step, dir, name, status.st_mode);
		else if (!S_ISDIR(status.st_mode))
			compare_blocked(plan, step, path, status.st_mode);
		if (!slash || !S_ISDIR(status.st_mode))
			return ERR_NONE;

		AUTO_FD int above = fd_move(&dir);

		dir = tree_open_folder(above, name);
		*slash = '/';
	}
	return ERR_SYS;
}

err_t checkout_compare(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++)
		if (!step_is_left_alone(&plan->steps[i]) &&
		    compare_step(plan, &plan->steps[i]) != ERR_NONE)
			return FAIL_SYS(plan->why, "cannot look at %.300s in the checkout",
					plan->patch.files[i].path);
	return ERR_NONE;
}

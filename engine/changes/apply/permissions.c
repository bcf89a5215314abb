/* A patch has only the executable bit. Here nobody gains access by a file's being written. */
#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/patch_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

enum { ALL = 0777, LEVEL_BYTES = sizeof(uint16_t) };

err_t permissions_read(int root, const char *path, struct arena *arena, struct cursor *out)
{
	AUTO_BUF struct buf levels = { 0 };
	AUTO_FD int dir = tree_open_folder(root, ".");
	char name[NAME_MAX + 1];
	struct stat status;

	for (struct cursor rest = cursor_of_text(path); dir >= 0 && rest.left > 0;) {
		if (cursor_to_text(cursor_field(&rest, '/'), sizeof name, name) != ERR_NONE ||
		    fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !(rest.left > 0 ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
			break;
		buf_add_u16(&levels, status.st_mode & ALL);

		AUTO_FD int above = fd_move(&dir);

		dir = rest.left > 0 ? tree_open_folder(above, name) : -1;
	}
	*out = cursor_of(arena_copy(arena, buf_view(&levels)), levels.len);
	return out->at ? buf_status(&levels) : ERR_MEMORY;
}

static bool find_level(struct cursor levels, size_t depth, mode_t *out)
{
	uint16_t bits = ALL;
	const bool found = cursor_skip(&levels, depth * LEVEL_BYTES) == ERR_NONE &&
			   cursor_u16(&levels, &bits) == ERR_NONE;

	*out = bits & ALL;
	return found;
}

/* The job may have moved a file by copying it, or the user may have narrowed it since the start. */
static err_t list_leaving(struct plan *plan, struct map *out)
{
	for (size_t i = 0; i < plan->patch.count; i++) {
		const struct step *step = &plan->steps[i];
		struct cursor levels;
		mode_t bits;

		if (!S_ISREG(step->base.mode) || step->job.mode || step->base.bytes.left == 0)
			continue;
		TRY(permissions_read(plan->checkout_fd, step->path, &plan->arena, &levels));
		if (!find_level(levels, path_depth(step->path), &bits))
			continue;

		mode_t *known = map_get(out, 0, step->base.bytes);

		if (!known) {
			known = arena_take(&plan->arena, sizeof *known);
			TRY(known ? map_add(out, 0, step->base.bytes, known) : ERR_MEMORY);
			*known = ALL;
		}
		/* Whoever may read it may run it, if the job has made it a program. */
		*known &= bits | (bits & 0444) >> 2;
	}
	return ERR_NONE;
}

static err_t limit_step(struct plan *plan, struct step *step, int tree, const struct map *leaving)
{
	const mode_t *before = map_get(leaving, 0, step->job.bytes);
	const size_t depth = path_depth(step->path);
	AUTO_BUF struct buf levels = { 0 };
	struct cursor in_box;

	TRY(permissions_read(tree, step->path, &plan->arena, &in_box));
	for (size_t level = 0; level <= depth; level++) {
		mode_t bits;

		(void)find_level(in_box, level, &bits);
		buf_add_u16(&levels, (uint16_t)(level == depth && before ? bits & *before : bits));
	}
	step->permissions = cursor_of(arena_copy(&plan->arena, buf_view(&levels)), levels.len);
	return step->permissions.at ? buf_status(&levels) : ERR_MEMORY;
}

err_t permissions_limit(struct plan *plan)
{
	AUTO_FD int tree = tree_open_folder(plan->run_fd, START_TREE);
	struct map leaving = { 0 };
	err_t err = tree < 0 ? ERR_SYS : list_leaving(plan, &leaving);

	for (size_t i = 0; err == ERR_NONE && i < plan->patch.count; i++)
		if (step_is_due(&plan->steps[i]) && plan->patch.files[i].new_mode)
			err = limit_step(plan, &plan->steps[i], tree, &leaving);
	map_fini(&leaving);
	return err ? FAIL_SYS(plan->why, "cannot read the permissions of the box's files")
		   : ERR_NONE;
}

/* With a list, the group's bits are only a ceiling; without it they would be a grant. */
static err_t copy_access_list(int from, int to)
{
	static const char *const name = ACCESS_LIST;
	AUTO_BUF struct buf list = { 0 };
	uint8_t *room = buf_reserve(&list, XATTR_SIZE_MAX);
	const ssize_t len = room ? fgetxattr(from, name, room, XATTR_SIZE_MAX) : -1;

	if (len >= 0)
		return fsetxattr(to, name, room, (size_t)len, 0) < 0 ? ERR_SYS : ERR_NONE;
	if (errno == ENODATA && fremovexattr(to, name) == 0)
		return ERR_NONE;
	return errno == ENODATA || errno == ENOTSUP ? ERR_NONE : ERR_SYS;
}

/* A file that is replaced keeps its owner and permissions, but for the executable bits. */
static err_t take_after(int fd, int dir, const struct patch_file *file, mode_t limit)
{
	struct stat old;
	AUTO_FD int old_fd = tree_open_regular(dir, path_last_name(file->path), &old);

	if (old_fd < 0)
		return errno == ENOENT || errno == ELOOP || errno == EINVAL ? ERR_NONE : ERR_SYS;

	mode_t mode = old.st_mode & ALL;

	if (file->new_mode != file->old_mode)
		mode = file->new_mode == PATCH_MODE_PROGRAM
			       ? mode | ((mode & 0444) >> 2 & limit) | S_IXUSR
			       : mode & 0666;
	if (fchown(fd, geteuid() ? (uid_t)-1 : old.st_uid, old.st_gid) == 0)
		TRY(copy_access_list(old_fd, fd));
	else if (errno == EPERM || errno == EINVAL) /* another group gets what all others had */
		mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
	else
		return ERR_SYS;
	return fchmod(fd, mode) < 0 ? ERR_SYS : ERR_NONE;
}

int permissions_create(const struct plan *plan, const struct step *step, int dir, const char *name)
{
	const struct patch_file *file = step->file;
	const bool replaces = S_ISREG(file->old_mode);
	mode_t limit;
	const bool is_known = find_level(step->permissions, path_depth(step->path), &limit);
	const mode_t fresh = file->new_mode == PATCH_MODE_PROGRAM ? limit | S_IRUSR | S_IXUSR
								  : (limit & 0666) | S_IRUSR;
	AUTO_FD int fd = tree_create(dir, name, replaces ? 0600 : fresh);

	if (fd < 0 || (replaces && take_after(fd, dir, file, limit) != ERR_NONE) ||
	    (!replaces && plan->undoes && is_known && fchmod(fd, fresh) < 0))
		return -1;
	return fd_move(&fd);
}

int permissions_make_folders(const struct plan *plan, const struct step *step)
{
	AUTO_FD int dir = tree_open_folder(plan->checkout_fd, ".");
	struct cursor rest = cursor_of_text(step->path), part;
	char name[NAME_MAX + 1];

	for (size_t level = 0; dir >= 0 && cursor_until(&rest, '/', &part) == ERR_NONE; level++) {
		AUTO_FD int above = fd_move(&dir);
		mode_t limit;

		(void)find_level(step->permissions, level, &limit);
		if (cursor_to_text(part, sizeof name, name) == ERR_NONE &&
		    (mkdirat(above, name, limit | S_IRWXU) == 0 || errno == EEXIST))
			dir = tree_open_folder(above, name);
	}
	return fd_move(&dir);
}

#include "box/root/image.h"

#include "base/fd.h"
#include "base/tree.h"
#include "box/root/show.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

/* The host's copies of these would mean nothing to an image's ssh. */
#define HOST_SSH_FOLDER "/etc/ssh/ssh_config.d"

/* Opens the folder `name`, which replaces a link or a file of that name. */
static int force_folder(int dir, const char *name)
{
	const int fd = openat(dir, name, FOLDER);

	if (fd >= 0 || (errno == ENOTDIR ? unlinkat(dir, name, 0) < 0 : errno != ENOENT) ||
	    mkdirat(dir, name, 0755) < 0)
		return fd;
	return openat(dir, name, FOLDER);
}

static int force_parent(const char *place, const char *path, const char **name)
{
	AUTO_FD int dir = open(place, FOLDER);
	struct cursor rest = cursor_of_text(path + 1), step;
	char folder[NAME_MAX + 1];

	while (dir >= 0 && cursor_until(&rest, '/', &step) == ERR_NONE) {
		AUTO_FD int above = fd_move(&dir);

		errno = ENAMETOOLONG;
		if (cursor_to_text(step, sizeof folder, folder) == ERR_NONE)
			dir = force_folder(above, folder);
	}
	*name = (const char *)rest.at;
	return fd_move(&dir);
}

static err_t clear(const char *place, const char *path, struct why *why)
{
	const char *name;
	AUTO_FD int dir = force_parent(place, path, &name);

	if (dir < 0 || (unlinkat(dir, name, 0) < 0 && errno != ENOENT && errno != EISDIR))
		return FAIL_SYS(why, "cannot make room for %s in the image", path);
	return ERR_NONE;
}

err_t box_image_root_mount(const struct box_root *root, const char *place, struct why *why)
{
	const struct box_image_root *image = &root->image;

	if (box_show_overlay(image->upper, image->lower, image->work, "userxattr,volatile", place,
			     why) != ERR_NONE)
		return FAIL(why, ERR_SYS,
			    "%s. --image needs a state folder that can hold an overlay; set "
			    "XDG_STATE_HOME to one on a local disk",
			    why->text);
	TRY(clear(place, "/proc", why));
	TRY(clear(place, "/dev", why));
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind != BOX_LINK)
			TRY(clear(place, root->mounts[i].target, why));
	return ERR_NONE;
}

/* A plain file, since a package manager could not replace a mounted one. */
static err_t write_file(const char *place, const struct shown_file *file, struct why *why)
{
	const char *name;
	AUTO_FD int dir = force_parent(place, file->path, &name);
	AUTO_FD int fd = dir < 0 || tree_remove(dir, name) != ERR_NONE
				 ? -1
				 : openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0 || fd_write_all(fd, buf_view(&file->content)) != ERR_NONE)
		return FAIL_SYS(why, "cannot write the job's copy of %s", file->path);
	return ERR_NONE;
}

/* One that lies in a mount covers the host's file there, as in any box. */
static err_t cover(const struct box_root *root, const struct view *all, const char *scratch,
		   const char *place, struct why *why)
{
	struct view borrowed = { 0 };

	for (size_t i = 0; i < all->file_count; i++) {
		const struct box_mount *mount = box_root_find(root, all->files[i].path);

		if (mount && mount->kind != BOX_LINK)
			borrowed.files[borrowed.file_count++] = all->files[i];
	}
	return view_show_files(&borrowed, scratch, place, why);
}

static err_t write_all(const struct box_root *root, const struct view *all, const char *place,
		       struct why *why)
{
	for (size_t i = 0; i < all->file_count; i++) {
		const char *path = all->files[i].path;

		if (!box_root_find(root, path) && !box_path_is_within(path, HOST_SSH_FOLDER))
			TRY(write_file(place, &all->files[i], why));
	}
	return ERR_NONE;
}

err_t box_image_root_add_files(const struct box_root *root, const struct view *view,
			       const char *scratch, const char *place, struct why *why)
{
	TRY(write_all(root, &root->image.files, place, why));
	TRY(write_all(root, view, place, why));
	TRY(cover(root, &root->replaced, scratch, place, why));
	return cover(root, view, ".", place, why);
}

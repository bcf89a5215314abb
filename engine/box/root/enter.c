/* Builds a box's root inside the new mount namespace, and leaves the host's behind. */
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "box/root/image.h"
#include "box/root/show.h"
#include "confine/mount.h"
#include "wall/kernel_folders.h"
#include "wall/protected.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BYTES_PER_INODE = 1024, DETACH = 2 /* MNT_DETACH */ };

/* All relative to the stage, which is the current folder. */
#define ROOT "root"
#define EMPTY_FOLDER "empty"
#define EMPTY_FILE "nothing"
#define TEMPORARY "temporary"
#define REPLACED "replaced"

struct building {
	struct box_root *root;
	struct box_show show;
	struct protected_search search;
	struct strings hidden;
	struct why *why;
};

struct staged {
	char path[sizeof ROOT + PATH_MAX];
};

static struct staged staged(const char *path)
{
	struct staged out;

	(void)snprintf(out.path, sizeof out.path, ROOT "%s", path);
	return out;
}

static int open_folder(int dir, const char *name, bool make)
{
	const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	const int fd = openat(dir, name, flags);

	if (fd >= 0 || errno != ENOENT || !make || mkdirat(dir, name, 0755) < 0)
		return fd;
	return openat(dir, name, flags);
}

/* A resumed home or a cache holds links of the job's, which here would lead to the host's files. */
static int open_parent(const char *path, bool make, const char **name)
{
	AUTO_FD int dir = open_folder(AT_FDCWD, ROOT, false);
	struct cursor rest = cursor_of_text(path + 1), step;
	char folder[NAME_MAX + 1];

	while (dir >= 0 && cursor_until(&rest, '/', &step) == ERR_NONE) {
		if (cursor_to_text(step, sizeof folder, folder) != ERR_NONE) {
			errno = ENAMETOOLONG;
			return -1;
		}

		const int next = open_folder(dir, folder, make);

		fd_drop(&dir);
		dir = next;
	}
	*name = (const char *)rest.at;
	return fd_move(&dir);
}

static bool make_target(const char *path, bool is_folder)
{
	const char *name;
	AUTO_FD int dir = open_parent(path, true, &name);

	if (dir < 0)
		return false;
	if (!is_folder)
		return mknodat(dir, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST;

	AUTO_FD int made = open_folder(dir, name, true);

	return made >= 0;
}

static err_t mount_temporary(const struct building *b, size_t index, const char *target)
{
	char folder[64];

	(void)snprintf(folder, sizeof folder, TEMPORARY "/%zu", index);
	if (mkdir(folder, 0) < 0 || chmod(folder, 01777) < 0)
		return FAIL_SYS(b->why, "cannot make a temporary folder");
	return mount_bind(folder, target, 0, b->why);
}

static err_t mount_layered(struct building *b, const struct box_mount *mount, const char *target)
{
	if (box_show_overlay(mount->upper, mount->source, mount->work, mount->options, target,
			     b->why) == ERR_NONE)
		return ERR_NONE;
	say("an overlay cannot be mounted here, so %s %s", mount->target,
	    mount->kind == BOX_WARM ? "starts empty" : "is read-only");
	if (mount->kind == BOX_WARM)
		return mount_bind(mount->upper, target, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
				  b->why);
	return box_show(&b->show, mount->source, target, b->why);
}

static err_t make_mount(struct building *b, size_t index)
{
	const struct box_mount *mount = &b->root->mounts[index];
	const struct staged target = staged(mount->target);
	struct stat status = { .st_mode = S_IFDIR };

	if (mount->source && stat(mount->source, &status) < 0)
		return FAIL_SYS(b->why, "cannot look at %s", mount->source);
	if (!make_target(mount->target, S_ISDIR(status.st_mode)))
		return FAIL_SYS(b->why, "cannot make %s in the box%s", mount->target,
				errno == ENOTDIR ? ", where a link or a file is in the way" : "");
	if (mount->kind == BOX_TEMPORARY)
		return mount_temporary(b, index, target.path);
	if (mount->kind == BOX_SHOWN)
		return box_show(&b->show, mount->source, target.path, b->why);
	if (mount->kind == BOX_DEVICE)
		return mount_bind(mount->source, target.path, MOUNT_ATTR_RDONLY, b->why);
	if (mount->kind == BOX_INSTALL || mount->kind == BOX_WARM)
		return mount_layered(b, mount, target.path);
	if (mount->upper)
		return box_show_overlay(mount->upper, mount->source, mount->work, mount->options,
					target.path, b->why);
	return mount_bind(mount->source, target.path, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, b->why);
}

static err_t make_link(const struct building *b, const struct box_mount *link)
{
	const char *name;
	AUTO_FD int dir = open_parent(link->target, true, &name);

	/* ENOTDIR: the way leads through another link, behind which the host's own is shown. */
	if ((dir < 0 || symlinkat(link->source, dir, name) < 0) && errno != EEXIST &&
	    errno != ENOTDIR)
		return FAIL_SYS(b->why, "cannot make the link %s in the box", link->target);
	return ERR_NONE;
}

/* A plain empty file rather than /dev/null, which `git add -A` would stumble over. */
static err_t hide(const struct building *b, const char *path)
{
	const struct box_mount *mount = box_root_find(b->root, path);
	const char *name;
	struct stat status;

	if (!mount || (mount->kind != BOX_SHOWN && mount->kind != BOX_WORKSPACE && !mount->upper))
		return ERR_NONE;

	AUTO_FD int dir = open_parent(path, false, &name);

	if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		/* ENOTDIR: a resumed job has put something else over the host's folder. */
		return errno == ENOENT || errno == EACCES || (errno == ENOTDIR && mount->upper)
			       ? ERR_NONE
			       : FAIL_SYS(b->why, "cannot hide %s", path);
	return mount_bind(S_ISDIR(status.st_mode) ? EMPTY_FOLDER : EMPTY_FILE, staged(path).path,
			  MOUNT_ATTR_RDONLY, b->why);
}

/* A second mount of the same folder, below a --read path, is one more name to cover. */
static err_t find_hidden(struct building *b, const struct view *view)
{
	TRY(protected_search_init(&b->search, b->why));
	b->show.mountinfo = buf_view(&b->search.mountinfo);
	b->show.hidden = &b->hidden;
	TRY(protected_find(&b->search, view->state_folder, PROTECTED_ALWAYS, b->why, &b->hidden));
	for (size_t i = 0; i < view->hidden.count; i++)
		TRY(protected_find(&b->search, view->hidden.items[i], PROTECTED_ALWAYS, b->why,
				   &b->hidden));
	return ERR_NONE;
}

static err_t hide_all(const struct building *b, const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		TRY(hide(b, paths->items[i]));
	return ERR_NONE;
}

static err_t set_stage(const struct building *b)
{
	const uint64_t bytes = b->root->temporary_bytes;
	char options[96] = "mode=700";

	/* Or a mount that the host makes later would appear in the box, writable. */
	if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return FAIL_SYS(b->why, "cannot part the box's mounts from the host's");
	TRY(mount_new("tmpfs", b->root->stage, MS_NODEV, options, b->why));
	if (chdir(b->root->stage) < 0 || mkdir(ROOT, 0755) < 0 || mkdir(EMPTY_FOLDER, 0555) < 0 ||
	    mkdir(TEMPORARY, 0700) < 0 || mkdir(REPLACED, 0700) < 0 ||
	    mknod(EMPTY_FILE, S_IFREG | 0444, 0) < 0)
		return FAIL_SYS(b->why, "cannot build the box in %s", b->root->stage);
	if (bytes > 0)
		(void)snprintf(options, sizeof options, "size=%" PRIu64 ",nr_inodes=%" PRIu64,
			       bytes, bytes / BYTES_PER_INODE);
	return mount_new("tmpfs", TEMPORARY, MS_NODEV, options, b->why);
}

static err_t make_root(const struct building *b)
{
	if (b->root->image.lower)
		TRY(box_image_root_mount(b->root, ROOT, b->why));
	else
		TRY(mount_new("tmpfs", ROOT, MS_NODEV, "mode=755", b->why));
	if (!make_target("/proc", true) || !make_target("/dev", true))
		return FAIL_SYS(b->why, "cannot make /proc and /dev in the box");
	if (b->root->image.lower)
		TRY(mount_new("tmpfs", ROOT "/dev", MS_NODEV, "mode=755", b->why));
	TRY(kernel_folders_mount_proc(ROOT "/proc", b->why));
	return kernel_folders_make_dev(ROOT "/dev", b->why);
}

static err_t show_files(const struct building *b, const struct view *view)
{
	if (b->root->image.lower)
		return box_image_root_add_files(b->root, view, REPLACED, ROOT, b->why);
	for (size_t i = 0; i < view->file_count; i++) {
		const char *path = view->files[i].path;

		if (box_path_is_within(path, b->root->trust_folder) && !make_target(path, false))
			return FAIL_SYS(b->why, "cannot make %s in the box", path);
	}
	TRY(view_show_files(&b->root->replaced, REPLACED, ROOT, b->why));
	return view_show_files(view, ".", ROOT, b->why);
}

/* pivot_root(2): with "." twice, the old root lies on top of the new one until it is detached. */
static err_t pivot(const struct box_root *root, struct why *why)
{
	TRY(mount_restrict(root->image.lower ? ROOT "/dev" : ROOT, MOUNT_ATTR_RDONLY, false, why));
	if (chdir(ROOT) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    syscall(SYS_umount2, ".", DETACH) < 0 || chdir("/") < 0)
		return FAIL_SYS(why, "cannot change to the box's root");
	return ERR_NONE;
}

static err_t build(struct building *b, const struct view *view)
{
	struct box_root *root = b->root;
	char init_path[PATH_MAX];

	TRY(program_path(root->view.init_program, b->why, init_path));
	root->init_program_fd = open(init_path, O_PATH | O_CLOEXEC);
	if (root->init_program_fd < 0)
		return FAIL_SYS(b->why, "cannot open %s", init_path);
	TRY(find_hidden(b, view));
	TRY(set_stage(b));
	TRY(make_root(b));
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind != BOX_LINK)
			TRY(make_mount(b, i));
	for (size_t i = 0; i < root->mount_count; i++)
		if (root->mounts[i].kind == BOX_LINK)
			TRY(make_link(b, &root->mounts[i]));
	TRY(hide_all(b, &root->hidden));
	TRY(show_files(b, view));
	TRY(hide_all(b, &b->hidden));
	root->view.hides_outside_sockets = b->show.by_overlay;
	return pivot(root, b->why);
}

err_t box_root_enter(const struct private_view *self, const struct view *view, struct why *why)
{
	struct building b = {
		.root = (struct box_root *)self,
		.show = { .by_overlay = self->hides_outside_sockets, .empty = EMPTY_FOLDER },
		.why = why,
	};
	const err_t err = build(&b, view);

	protected_search_fini(&b.search);
	strings_fini(&b.hidden);
	return err;
}

#include "changes/commits/lfs.h"

#include "base/files.h"
#include "base/replace.h"
#include "record/digest.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static struct lfs_pointer pointer_to(struct cursor contents)
{
	const struct digest digest = digest_of(contents);
	struct lfs_pointer pointer = { .size = contents.left };

	digest_format(&digest, pointer.oid);
	return pointer;
}

bool lfs_matches(struct cursor contents, const struct lfs_pointer *pointer)
{
	return contents.left == pointer->size &&
	       strcmp(pointer_to(contents).oid, pointer->oid) == 0;
}

int lfs_open(int dir, const char *folder, const struct lfs_pointer *pointer)
{
	char path[PATH_MAX];
	const char *name;
	struct stat status;

	(void)snprintf(path, sizeof path, "%s/%s", folder, lfs_pointer_path(pointer).text);

	AUTO_FD int above = dir < 0 ? -1 : tree_open_parent(dir, path, false, &name);

	return above < 0 ? -1 : tree_open_regular(above, name, &status);
}

err_t lfs_install(int objects_fd, const struct lfs_pointer *pointer, struct cursor contents)
{
	const struct lfs_path path = lfs_pointer_path(pointer);
	const char *name;
	AUTO_FD int dir = tree_open_parent(objects_fd, path.text, true, &name);

	return dir < 0 ? ERR_SYS : replacement_write(dir, name, contents, true);
}

static err_t keep_contents(int dir, const char *name, const struct lfs_pointer *pointer,
			   int store_fd)
{
	char path[PATH_MAX];
	const char *oid;

	(void)snprintf(path, sizeof path, LFS_OBJECTS "/%s", lfs_pointer_path(pointer).text);

	AUTO_FD int to = tree_open_parent(store_fd, path, true, &oid);

	return to < 0 || renameat(dir, name, to, oid) < 0 ? ERR_SYS : ERR_NONE;
}

err_t lfs_clean(int work_fd, const char *path, int git_fd, int store_fd)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(work_fd, path, false, &name);
	AUTO_MAPPING struct mapping contents = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct lfs_pointer pointer;
	struct stat status;

	if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return ERR_SYS;
	if (!S_ISREG(status.st_mode) || status.st_size == 0)
		return ERR_NONE;
	TRY(mapping_open_file(dir, name, &contents));
	if (lfs_pointer_read(contents.bytes, &pointer))
		return ERR_NONE;
	pointer = pointer_to(contents.bytes);
	lfs_pointer_write(&pointer, &text);
	TRY(buf_status(&text));

	AUTO_FD int held = lfs_open(git_fd, LFS_OBJECTS, &pointer);

	TRY(held < 0 ? keep_contents(dir, name, &pointer, store_fd) : tree_remove(dir, name));

	AUTO_FD int fd = tree_create(dir, name, status.st_mode & 0700);

	return fd < 0 ? ERR_SYS : fd_write_all(fd, buf_view(&text));
}

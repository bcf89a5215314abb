#include "confine/mount.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The raw calls, since glibc before 2.36 has no wrappers for the new mount interface. */

err_t mount_new(const char *type, const char *target, unsigned long flags, const char *options,
		struct why *why)
{
	if (syscall(SYS_mount, type, target, type, flags | MS_NOSUID, options) < 0)
		return FAIL_SYS(why, "cannot mount %s on %s", type, target);
	return ERR_NONE;
}

static long set_attributes(int dir, const char *path, unsigned flags, uint64_t attributes)
{
	struct mount_attr change = { .attr_set = attributes };

	return syscall(SYS_mount_setattr, dir, path, flags, &change, sizeof change);
}

int mount_detached(const char *source, uint64_t attributes)
{
	int tree = (int)syscall(SYS_open_tree, AT_FDCWD, source,
				OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);

	if (tree >= 0 && attributes &&
	    set_attributes(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, attributes) < 0)
		fd_drop(&tree);
	return tree;
}

err_t mount_bind(const char *source, const char *target, uint64_t attributes, struct why *why)
{
	AUTO_FD int tree = mount_detached(source, attributes);

	if (tree < 0 ||
	    syscall(SYS_move_mount, tree, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return FAIL_SYS(why, "cannot mount over %s", target);
	return ERR_NONE;
}

err_t mount_restrict(const char *path, uint64_t attributes, bool below, struct why *why)
{
	if (set_attributes(AT_FDCWD, path, below ? AT_RECURSIVE : 0, attributes) < 0)
		return FAIL_SYS(why, "cannot restrict %s", path);
	return ERR_NONE;
}

err_t mount_hide(const char *path, struct why *why)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE
							   : FAIL_SYS(why, "cannot hide %s", path);
	if (S_ISDIR(status.st_mode))
		return mount_new("tmpfs", path, MS_RDONLY | MS_NODEV, "mode=555", why);
	return mount_bind("/dev/null", path, MOUNT_ATTR_RDONLY, why);
}

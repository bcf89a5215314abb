/* Which of the standard streams the job may have as they are. */
#include "wall/streams.h"

#include "base/files.h"
#include "confine/mount.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static bool leads_to(const char *path, const struct stat *status)
{
	struct stat there;

	return stat(path, &there) == 0 && there.st_dev == status->st_dev &&
	       there.st_ino == status->st_ino;
}

static bool find_path(int fd, const struct stat *status, char out[PATH_MAX])
{
	return realpath(tree_path_of(fd).text, out) && leads_to(out, status);
}

static bool is_covered(const struct strings *paths, const char *path, const struct stat *status)
{
	for (size_t i = 0; i < paths->count; i++)
		if (leads_to(paths->items[i], status))
			return true;
	return paths_hold(paths, path);
}

/* A descriptor from outside leads under the mounts that cover these. */
static bool is_protected(int fd, const struct stat *status, const struct view *view)
{
	char path[PATH_MAX], state[PATH_MAX];

	return find_path(fd, status, path) &&
	       ((realpath(view->state_folder, state) && path_within(path, state)) ||
		is_covered(&view->hidden, path, status) ||
		is_covered(&view->read_only, path, status));
}

/* Opening /dev/tty or a terminal's master again would give another terminal. */
static bool can_reopen(int fd, const struct stat *status)
{
	char path[PATH_MAX];
	unsigned device;

	return (ioctl(fd, TIOCGDEV, &device) < 0 || device == status->st_rdev) &&
	       find_path(fd, status, path) && access(path, R_OK | W_OK) == 0;
}

enum stream_way stream_choose_way(int fd, const struct view *shared)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || S_ISSOCK(status.st_mode))
		return STREAM_RELAYED;
	if (shared)
		return S_ISREG(status.st_mode) && is_protected(fd, &status, shared)
			       ? STREAM_RELAYED
			       : STREAM_AS_IT_IS;
	if (!S_ISCHR(status.st_mode) || (status.st_rdev != makedev(1, 3) && !isatty(fd)))
		return STREAM_RELAYED;
	/* Programs ask whether they have one of these two, and only its owner can change it. */
	if (status.st_uid != geteuid())
		return STREAM_AS_IT_IS;
	return can_reopen(fd, &status) ? STREAM_REOPENED : STREAM_RELAYED;
}

err_t stream_reopen(int fd, struct why *why)
{
	char path[PATH_MAX];
	struct stat status;

	if (fstat(fd, &status) < 0 || !find_path(fd, &status, path))
		return FAIL_SYS(why, "cannot find the device of standard stream %d", fd);

	AUTO_FD int mount = mount_detached(path, MOUNT_ATTR_RDONLY);
	const int flags = (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NOCTTY | O_CLOEXEC;
	/* A serial line would wait for its carrier. */
	AUTO_FD int own = mount < 0 ? -1 : open(tree_path_of(mount).text, flags | O_NONBLOCK);

	if (own < 0 || fcntl(own, F_SETFL, 0) < 0 || dup2(own, fd) < 0)
		return FAIL_SYS(why, "cannot open %s for the job; redirect standard stream %d",
				path, fd);
	return ERR_NONE;
}

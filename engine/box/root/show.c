#include "box/root/show.h"

#include "base/files.h"
#include "confine/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_PIECES = 4096, SHOWN = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV };

#define BY_FD "/proc/self/fd/%d"

err_t box_show_overlay(const char *top, const char *bottom, const char *work, const char *options,
		       const char *target, struct why *why)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
	AUTO_FD int top_fd = open(top, flags);
	AUTO_FD int bottom_fd = open(bottom, flags);
	AUTO_FD int work_fd = work ? open(work, flags) : -1;
	char text[256];

	if (top_fd < 0 || bottom_fd < 0 || (work && work_fd < 0))
		return FAIL_SYS(why, "cannot open the layers of %s", target);
	if (work)
		(void)snprintf(text, sizeof text,
			       "upperdir=" BY_FD ",lowerdir=" BY_FD ",workdir=" BY_FD ",%s", top_fd,
			       bottom_fd, work_fd, options);
	else
		(void)snprintf(text, sizeof text, "lowerdir=" BY_FD ":" BY_FD ",%s", top_fd,
			       bottom_fd, options);
	return mount_new("overlay", target, MS_NODEV | (work ? 0 : MS_RDONLY), text, why);
}

static bool has_mounts_below(const struct box_show *show, const char *folder)
{
	char wanted[PATH_MAX + 2];
	const int len = snprintf(wanted, sizeof wanted, " %s/", folder);

	return memmem(show->mountinfo.at, show->mountinfo.left, wanted, (size_t)len) != NULL;
}

static err_t show_piece(struct box_show *show, const char *source, const char *target,
			struct why *why)
{
	char link[PATH_MAX] = "";
	struct stat status;

	if (lstat(source, &status) < 0)
		return errno == ENOENT ? ERR_NONE : FAIL_SYS(why, "cannot look at %s", source);
	if (S_ISLNK(status.st_mode))
		return readlink(source, link, sizeof link - 1) < 0 || symlink(link, target) < 0
			       ? FAIL_SYS(why, "cannot copy the link %s", source)
			       : ERR_NONE;
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return ERR_NONE;
	if (S_ISDIR(status.st_mode) ? mkdir(target, 0755) < 0 : mknod(target, S_IFREG, 0) < 0)
		return FAIL_SYS(why, "cannot make a place for %s", source);
	if (S_ISDIR(status.st_mode) && access(source, X_OK) < 0)
		return ERR_NONE;
	show->pieces++;
	return box_show(show, source, target, why);
}

/* The kernel takes no layer with mounts in it, such as /etc in a container. */
static err_t take_apart(struct box_show *show, const char *source, const char *target,
			struct why *why)
{
	AUTO_STRINGS struct strings names = { 0 };

	if (tree_list_names(AT_FDCWD, source, &names) != ERR_NONE)
		return FAIL_SYS(why, "cannot read %s", source);
	TRY(mount_new("tmpfs", target, MS_NODEV, "mode=755", why));
	for (size_t i = 0; i < names.count; i++) {
		char from[PATH_MAX], to[PATH_MAX];

		(void)snprintf(from, sizeof from, "%s/%s", source, names.items[i]);
		if (snprintf(to, sizeof to, "%s/%s", target, names.items[i]) >= PATH_MAX ||
		    show->pieces == MAX_PIECES)
			return ERR_LIMIT;
		TRY(show_piece(show, from, to, why));
	}
	return mount_restrict(target, MOUNT_ATTR_RDONLY, false, why);
}

static bool can_hold_no_socket(const struct box_show *show, const char *source)
{
	struct statfs system;
	struct stat status;

	if (stat(source, &status) == 0 && S_ISREG(status.st_mode))
		return true;
	return statfs(source, &system) == 0 && system.f_type == SYSFS_MAGIC &&
	       !has_mounts_below(show, source);
}

/* The rest of the path of a hidden file at or below `source`, or NULL. */
static const char *find_hidden_file(const struct box_show *show, const char *source)
{
	struct stat status;

	for (size_t i = 0; i < show->hidden->count; i++) {
		const char *rest = path_within(show->hidden->items[i], source);

		if (rest && lstat(show->hidden->items[i], &status) == 0 && S_ISREG(status.st_mode))
			return rest;
	}
	return NULL;
}

/*
 * A cover falls off when the host renames a new file into its place, as editors and logins do. So
 * the folders on the way to a hidden file are not the host's own, but lists of what they hold now.
 */
static err_t show_without(struct box_show *show, const char *source, const char *rest,
			  const char *target, struct why *why)
{
	const err_t err = *rest ? take_apart(show, source, target, why) : ERR_NONE;

	if (err == ERR_LIMIT)
		return FAIL(why, err,
			    "%s has over %d entries, too many to show without the secret's file "
			    "below it; move that file, or show less",
			    source, MAX_PIECES);
	return err;
}

err_t box_show(struct box_show *show, const char *source, const char *target, struct why *why)
{
	const char *hidden = find_hidden_file(show, source);

	if (hidden)
		return show_without(show, source, hidden, target, why);
	if (show->by_overlay && !can_hold_no_socket(show, source)) {
		if (box_show_overlay(source, show->empty, NULL, "userxattr", target, why) ==
		    ERR_NONE)
			return ERR_NONE;
		if (has_mounts_below(show, source) &&
		    take_apart(show, source, target, why) == ERR_NONE)
			return ERR_NONE;
		show->by_overlay = false;
	}
	return mount_bind(source, target, SHOWN, why);
}

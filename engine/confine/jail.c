#include "confine/jail.h"

#include "base/files.h"
#include "confine/mount.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The new root is built over a folder that every machine has, and that holds no grant. */
#define NEW_ROOT "/proc"

enum { DETACH = 2 }; /* MNT_DETACH */

static const uint64_t attributes_of[] = {
	[GRANT_READ] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY,
	[GRANT_LOAD] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY,
	[GRANT_RUN] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY,
	[GRANT_WRITE] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC,
};

int jail_open_grant(const struct grant *grant)
{
	return openat(grant->folder_fd ?: AT_FDCWD, grant->path ?: ".", O_PATH | O_CLOEXEC);
}

bool jail_grant_is_absent(int error)
{
	return error == ENOENT || error == ENOTDIR || error == EACCES;
}

static err_t add_path_of(int fd, struct strings *paths)
{
	char path[PATH_MAX] = "";
	const ssize_t len = readlink(tree_path_of(fd).text, path, sizeof path - 1);

	return len < 0 ? ERR_SYS : strings_add(paths, path);
}

/* One path for each grant, and an empty one for a grant that is absent. */
static err_t name_grants(const struct confinement *confinement, struct strings *out)
{
	for (size_t i = 0; i < confinement->grant_count; i++) {
		const struct grant *grant = &confinement->grants[i];
		AUTO_FD int fd = jail_open_grant(grant);

		if (fd < 0)
			TRY(jail_grant_is_absent(errno) ? strings_add(out, "") : ERR_SYS);
		else if (grant->path && *grant->path == '/' && !strstr(grant->path, "/.."))
			TRY(strings_add(out, grant->path));
		else
			TRY(add_path_of(fd, out));
	}
	return ERR_NONE;
}

/* An open folder leads by ".." to all of the old root. These are their numbers and paths. */
struct folders {
	struct buf fds;
	struct strings paths;
};

static void folders_fini(struct folders *folders)
{
	buf_fini(&folders->fds);
	strings_fini(&folders->paths);
}

static err_t find_folders(struct folders *out)
{
	AUTO_STRINGS struct strings names = { 0 };
	struct stat status;

	TRY(tree_list_names(AT_FDCWD, "/proc/self/fd", &names));
	for (size_t i = 0; i < names.count; i++) {
		uint64_t fd;

		TRY(cursor_decimal(cursor_of_text(names.items[i]), INT_MAX, &fd));
		/* EBADF: the listing's own descriptor. */
		if (fstat((int)fd, &status) < 0) {
			TRY(errno == EBADF ? ERR_NONE : ERR_SYS);
		} else if (S_ISDIR(status.st_mode)) {
			buf_add_u32(&out->fds, (uint32_t)fd);
			TRY(add_path_of((int)fd, &out->paths));
		}
	}
	return buf_status(&out->fds);
}

static err_t reopen_folders(const struct folders *folders)
{
	struct cursor fds = buf_view(&folders->fds);
	uint32_t old;

	for (size_t i = 0; i < folders->paths.count && !cursor_u32(&fds, &old); i++) {
		const int flags = O_DIRECTORY | O_CLOEXEC | (fcntl((int)old, F_GETFL) & O_PATH);
		AUTO_FD int fd = open(folders->paths.items[i], flags);

		if (fd < 0 && jail_grant_is_absent(errno))
			fd = open("/", flags);
		if (fd < 0 || dup3(fd, (int)old, O_CLOEXEC) < 0)
			return ERR_SYS;
	}
	return ERR_NONE;
}

static err_t enter_namespaces(bool may_mount, struct why *why)
{
	const uid_t uid = geteuid();
	const gid_t gid = getegid();
	const int dumpable = prctl(PR_GET_DUMPABLE);

	if (unshare(CLONE_NEWNS | (may_mount ? 0 : CLONE_NEWUSER)) < 0) {
		why_format_errno(why, "it needs Landlock or a user namespace");
		return obstacles_explain(why);
	}
	if (may_mount)
		return ERR_NONE;
	/* The maps of a process that is not dumpable belong to root. */
	if (dumpable < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		return FAIL_SYS(why, "cannot prepare its user namespace");

	const err_t err = namespaces_map_ids(uid, gid, why) ? obstacles_explain(why) : ERR_NONE;

	if (dumpable != 1 && prctl(PR_SET_DUMPABLE, 0) < 0)
		return FAIL_SYS(why, "cannot protect its memory");
	return err;
}

static err_t show(const char *path, enum grant_access access, struct why *why)
{
	AUTO_BUF struct buf target = { 0 };
	AUTO_BUF struct buf folder = { 0 };
	struct stat status;

	buf_addf(&target, NEW_ROOT "%s", path);
	buf_add_cursor(&folder, buf_view(&target));
	if (target.failed || folder.failed || stat(path, &status) < 0)
		return FAIL_SYS(why, "cannot find %s", path);
	if (!S_ISDIR(status.st_mode))
		path_pop(&folder);
	if (tree_make(AT_FDCWD, buf_text(&folder), 0700) != ERR_NONE ||
	    (!tree_has(AT_FDCWD, buf_text(&target)) &&
	     mknod(buf_text(&target), S_IFREG | 0600, 0) < 0))
		return FAIL_SYS(why, "cannot make a place for %s", path);
	return mount_bind(path, buf_text(&target), attributes_of[access], why);
}

static err_t build_root(const struct confinement *confinement, const struct strings *paths,
			struct why *why)
{
	if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return FAIL_SYS(why, "cannot make its mounts private");
	TRY(mount_new("tmpfs", NEW_ROOT, MS_NODEV | MS_NOEXEC, "mode=700", why));
	for (size_t i = 0; i < paths->count; i++)
		if (*paths->items[i])
			TRY(show(paths->items[i], confinement->grants[i].access, why));
	return mount_restrict(NEW_ROOT, MOUNT_ATTR_RDONLY, false, why);
}

/* podman's filter refuses chroot() to a container that was started without CAP_SYS_CHROOT. */
static bool enter_root(void)
{
	return chroot(NEW_ROOT) == 0 ||
	       (errno == EPERM && chdir(NEW_ROOT) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
		syscall(SYS_umount2, ".", DETACH) == 0);
}

err_t jail_enter(const struct confinement *confinement, bool may_mount, struct why *why)
{
	__attribute__((cleanup(folders_fini))) struct folders folders = { 0 };
	AUTO_STRINGS struct strings paths = { 0 };
	char here[PATH_MAX];

	if (name_grants(confinement, &paths) != ERR_NONE || find_folders(&folders) != ERR_NONE)
		return FAIL_SYS(why, "cannot list its files");
	if (!getcwd(here, sizeof here))
		*here = '\0';
	TRY(enter_namespaces(may_mount, why));
	TRY(build_root(confinement, &paths, why));
	/* Only chroot() or an open folder leads out of a chroot, and the helper has neither. */
	if (!enter_root() || (chdir(here) < 0 && chdir("/") < 0) ||
	    reopen_folders(&folders) != ERR_NONE)
		return FAIL_SYS(why, "cannot enter its root");
	return ERR_NONE;
}

err_t jail_enter_folder(int folder, struct why *why)
{
	if (fchdir(folder) < 0 ||
	    (chroot(".") < 0 && (unshare(CLONE_NEWUSER) < 0 || chroot(".") < 0)))
		return FAIL_SYS(why, "cannot enter its root");
	return ERR_NONE;
}

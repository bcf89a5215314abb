/*
 * The guest's files. The image lies under a layer in memory. The disk of files, which holds the
 * workspace and the home at their own paths, lies under one on the scratch disk.
 */
#include "base/fd.h"
#include "base/tree.h"
#include "vm/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ACCOUNTS_BYTES = 16 << 20 };

static void mount_at(const char *source, const char *target, const char *type, unsigned long flags,
		     const char *options)
{
	MUST(tree_make(AT_FDCWD, target, 0755) == ERR_NONE &&
		     mount(source, target, type, flags, options) == 0,
	     "cannot mount %s at %s", type, target);
}

static void mount_disk(size_t index, const char *target)
{
	char device[16];

	guest_find_disk(index, device);
	if (index == VM_SCRATCH_DISK)
		mount_at(device, target, "ext4", MS_NOATIME, "noinit_itable,nobarrier");
	else
		mount_at(device, target, "squashfs", MS_RDONLY, NULL);
}

static void mount_overlay(const struct guest *guest, const char *lower, const char *above,
			  const char *target)
{
	char options[160];

	MUST(chdir(above) == 0 && mkdir("upper", 0755) == 0 && mkdir("work", 0700) == 0 &&
		     chown("upper", guest->settings.uid, guest->settings.gid) == 0,
	     "cannot write to %s", above);
	/* With redirects a folder can be renamed, and without metacopy a changed file is whole. */
	(void)snprintf(options, sizeof options,
		       "lowerdir=%s,upperdir=%s/upper,workdir=%s/work,redirect_dir=on,metacopy=off",
		       lower, above, above);
	mount_at("overlay", target, "overlay", MS_NOATIME, options);
}

static void furnish(const struct guest *guest, int memory)
{
	static const char *const temporary[] = { "/tmp", "/var/tmp", "/dev/shm" };
	static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	char target[32];

	mount_at("devtmpfs", "/dev", "devtmpfs", MS_NOSUID, NULL);
	mount_at("devpts", "/dev/pts", "devpts", MS_NOSUID, "ptmxmode=0666,mode=0600");
	mount_at("proc", "/proc", "proc", MS_NOSUID, NULL);
	mount_at("sysfs", "/sys", "sysfs", MS_NOSUID, NULL);
	/* They share the root's half of the memory, so that files cannot use it all. */
	for (size_t i = 0; i < COUNT_OF(temporary); i++) {
		(void)snprintf(target, sizeof target, "%zu", i);
		MUST(fchdir(memory) == 0 && mkdir(target, 0) == 0 && chmod(target, 01777) == 0,
		     "cannot make %s", temporary[i]);
		mount_at(target, temporary[i], "tmpfs", MS_BIND, NULL);
	}
	guest_link(guest, "/dev/fd", "/proc/self/fd");
	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		(void)snprintf(target, sizeof target, "/proc/self/fd/%zu", i);
		guest_link(guest, streams[i], target);
	}
}

/* ssh, among others, refuses to run for a uid that has no name. */
static void add_account(const struct guest *guest, const char *user, const char *home)
{
	AUTO_BUF struct buf accounts = { 0 };
	AUTO_BUF struct buf line = { 0 };

	buf_addf(&line, "%s:x:%u:%u::%s:/bin/sh\n", user, guest->settings.uid, guest->settings.gid,
		 home);
	/* The first line that matches wins, over any of the image's for that name or uid. */
	if (fd_read_file(AT_FDCWD, "/etc/passwd", MAX_ACCOUNTS_BYTES, &accounts) == ERR_NONE)
		buf_add_cursor(&line, buf_view(&accounts));
	guest_write_file(guest, "/etc/passwd", buf_view(&line), false);
	MUST(chown("/etc/passwd", guest->settings.uid, guest->settings.gid) == 0,
	     "cannot give /etc/passwd to its user");
}

void guest_enter_root(struct guest *guest, const char *user, const char *home)
{
	(void)umask(022);
	mount_disk(VM_ROOT_DISK, "/image");
	mount_disk(VM_FILES_DISK, "/packed");
	mount_disk(VM_SCRATCH_DISK, "/scratch");
	mount_at("tmpfs", "/memory", "tmpfs", 0, NULL);
	mount_overlay(guest, "/image", "/memory", "/new");
	mount_overlay(guest, "/packed", "/scratch", "/files");

	AUTO_FD int memory = open("/memory", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	guest->files_fd = open("/files", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	guest->upper_fd = open("/scratch/upper", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	guest->packed_fd = open("/packed", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	MUST(guest->files_fd >= 0 && guest->upper_fd >= 0 && guest->packed_fd >= 0 &&
		     chdir("/new") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 &&
		     chroot(".") == 0 && chdir("/") == 0,
	     "cannot move into the image");
	furnish(guest, memory);
	add_account(guest, user, home);
}

/* The job's, or git would distrust a repository whose top is one of them. */
static void make_parent(const struct guest *guest, const char *path)
{
	char folder[PATH_MAX];

	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		(void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
		MUST(mkdir(folder, 0755) == 0
			     ? !chown(folder, guest->settings.uid, guest->settings.gid)
			     : errno == EEXIST,
		     "cannot make %s", folder);
	}
}

void guest_show(struct guest *guest, const char *path, bool writable)
{
	struct stat status;

	MUST(fchdir(guest->files_fd) == 0 && stat(path + 1, &status) == 0,
	     "the disk of files has no %s", path);
	make_parent(guest, path);
	MUST((S_ISDIR(status.st_mode) ? mkdir(path, 0755) : mknod(path, S_IFREG, 0)) == 0 ||
		     errno == EEXIST,
	     "cannot make %s", path);
	MUST(mount(path + 1, path, NULL, MS_BIND, NULL) == 0 &&
		     (writable ||
		      !mount(NULL, path, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL)) &&
		     chdir("/") == 0,
	     "cannot show %s", path);
	MUST(!writable || strings_add(&guest->writable, path) == ERR_NONE, "out of memory");
}

void guest_link(const struct guest *guest, const char *path, const char *target)
{
	make_parent(guest, path);
	MUST(symlink(target, path) == 0 || errno == EEXIST, "cannot make the link %s", path);
}

/* In place of what the image has there, which may be a dangling link. */
void guest_write_file(const struct guest *guest, const char *path, struct cursor content, bool add)
{
	make_parent(guest, path);
	if (!add)
		(void)unlink(path);

	AUTO_FD int fd =
		open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (add ? O_APPEND : O_TRUNC), 0644);

	MUST(fd >= 0 && fd_write_all(fd, content) == ERR_NONE, "cannot write %s", path);
}

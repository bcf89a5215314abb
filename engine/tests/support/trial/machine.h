/* A made-up machine in memory, with /proc and a few devices, and ways to fill and look at it. */
#pragma once

#include "tests/support/trial/trial.h"

#include <dirent.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

static inline bool put_text(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	const bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);

	return close(fd) == 0 && written;
}

/* Words such as "folder/", "empty-file", "file=text" and "link>target", with their folders. */
static inline void lay_out(const char *words)
{
	for (char path[PATH_MAX]; *words; words += *words == ' ') {
		const size_t len = strcspn(words, " ");

		(void)snprintf(path, sizeof path, "%.*s", (int)len, words);
		words += len;

		char *sign = path + strcspn(path, "=>");
		const char kind = *sign;

		*sign = '\0';
		for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
			*slash = '\0';
			CHECK(mkdir(path, 0755) == 0 || errno == EEXIST);
		}
		if (kind == '>')
			CHECK(symlink(sign + 1, path) == 0);
		else if (sign[-1] != '/')
			CHECK(put_text(path, kind ? sign + 1 : ""));
	}
}

static inline void bind_over(const char *source, const char *target)
{
	CHECK(mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0);
}

static inline void mount_memory(const char *target)
{
	CHECK(mount("tmpfs", target, "tmpfs", 0, "mode=755") == 0);
}

static inline bool map_user(uid_t user, gid_t group, uid_t outer_user, gid_t outer_group)
{
	char users[32], groups[32];

	(void)snprintf(users, sizeof users, "%u %u 1", user, outer_user);
	(void)snprintf(groups, sizeof groups, "%u %u 1", group, outer_group);
	return put_text("/proc/self/setgroups", "deny") && put_text("/proc/self/uid_map", users) &&
	       put_text("/proc/self/gid_map", groups);
}

/* In namespaces within these, where the mounts so far are locked, as a host's are for a job. */
static inline void become_user(uid_t user, gid_t group)
{
	const uid_t outer_user = geteuid();
	const gid_t outer_group = getegid();

	CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWPID) == 0);
	CHECK(map_user(user, group, outer_user, outer_group));

	const pid_t child = fork();

	if (child != 0)
		trial_exit(trial_status_of(child) != 0);
}

static inline bool enter_machine(void)
{
	if (mount("tmpfs", "/tmp", "tmpfs", 0, "mode=755") < 0 || chdir("/tmp") < 0)
		return false;
	lay_out("proc/ dev/null dev/zero dev/pts/");
	bind_over("/dev/null", "dev/null");
	bind_over("/dev/zero", "dev/zero");
	return mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 &&
	       syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
	       chdir("/") == 0;
}

/* What is left to read. Like those below, it lasts until the next call. */
static inline const char *text_from(int fd)
{
	static char text[8192];
	const ssize_t len = read(fd, text, sizeof text - 1);

	text[len < 0 ? 0 : len] = '\0';
	return text;
}

static inline const char *text_of(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *text = fd < 0 ? "(absent)" : text_from(fd);

	(void)close(fd);
	return text;
}

static inline const char *target_of(const char *link)
{
	static char text[PATH_MAX];

	memset(text, 0, sizeof text);
	return readlink(link, text, sizeof text - 1) < 0 ? "(no link)" : text;
}

static inline const char *names_in(const char *folder)
{
	static char text[1024];
	struct dirent **entries;
	const int count = scandir(folder, &entries, NULL, alphasort);
	int len = 0;

	if (count < 0)
		return "(absent)";
	text[1] = '\0';
	for (int i = 0; i < count; free(entries[i++]))
		if (strcmp(entries[i]->d_name, ".") && strcmp(entries[i]->d_name, ".."))
			len += snprintf(text + len, sizeof text - (size_t)len, " %s",
					entries[i]->d_name);
	free(entries);
	return text + 1;
}

/* Of the mount that holds it. */
static inline const char *flags_of(const char *path)
{
	static char text[64];
	struct statfs system;

	if (statfs(path, &system) < 0)
		return "(absent)";
	(void)snprintf(text, sizeof text, "%s%s%s%s%s",
		       system.f_type == OVERLAYFS_SUPER_MAGIC ? "overlay " : "",
		       system.f_flags & ST_RDONLY ? "ro" : "rw",
		       system.f_flags & ST_NOSUID ? " nosuid" : "",
		       system.f_flags & ST_NODEV ? " nodev" : "",
		       system.f_flags & ST_NOEXEC ? " noexec" : "");
	return text;
}

/* All zero if there is no such file. */
static inline struct stat status_of(const char *path)
{
	struct stat status = { 0 };

	(void)!stat(path, &status);
	return status;
}

static inline bool is_open_at(int fd, const char *path)
{
	const struct stat there = status_of(path);
	struct stat held;

	return fstat(fd, &held) == 0 && held.st_dev == there.st_dev && held.st_ino == there.st_ino;
}

struct capabilities {
	uint64_t effective, permitted, inheritable;
};

static inline struct capabilities own_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	CHECK(syscall(SYS_capget, &header, sets) == 0);
	return (struct capabilities){ (uint64_t)sets[1].effective << 32 | sets[0].effective,
				      (uint64_t)sets[1].permitted << 32 | sets[0].permitted,
				      (uint64_t)sets[1].inheritable << 32 | sets[0].inheritable };
}

static inline void keep_capabilities(uint32_t kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct sets[2] = { { kept, kept, 0 } };

	CHECK(syscall(SYS_capset, &header, sets) == 0);
}

/*
 * become UID [VIEW FOLDER]... -- COMMAND...
 *
 * Turns the lab's root into an ordinary user with no capabilities, and runs COMMAND. Each VIEW is
 * a readable likeness of a FOLDER that is closed to that user, and is mounted over it.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { EXIT_NO_LAB = 122, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void write_file(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0 || close(fd) < 0)
		err(EXIT_NO_LAB, "cannot write %s", path);
}

/* Where root is the only uid, a nested user namespace gives it another number. */
static void renumber(uid_t uid)
{
	char map[32];

	if (unshare(CLONE_NEWUSER) < 0)
		err(EXIT_NO_LAB, "cannot make a user namespace");
	(void)snprintf(map, sizeof map, "%u 0 1\n", uid);
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/gid_map", map);
	write_file("/proc/self/uid_map", map);
}

/* Opening /dev/stdout opens the pipe anew, which only its owner may do. */
static void hand_over_pipes(uid_t uid)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		struct statfs system;

		if (fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC)
			(void)!fchown(fd, uid, uid);
	}
}

static void mount_views(char **pairs, int count)
{
	char here[PATH_MAX];

	if (!getcwd(here, sizeof here) || unshare(CLONE_NEWNS) < 0)
		err(EXIT_NO_LAB, "cannot make a mount namespace");
	for (int i = 0; i + 1 < count; i += 2)
		if (mount(pairs[i], pairs[i + 1], NULL, MS_BIND | MS_REC, NULL) < 0)
			err(EXIT_NO_LAB, "cannot show %s", pairs[i + 1]);
	if (chdir(here) < 0)
		err(EXIT_NO_LAB, "cannot enter %s", here);
}

int main(int argc, char **argv)
{
	int dashes = 2;

	while (dashes < argc && strcmp(argv[dashes], "--") != 0)
		dashes++;
	if (dashes + 1 >= argc)
		errx(EXIT_NO_LAB, "usage: become UID [VIEW FOLDER]... -- COMMAND...");
	const uid_t uid = (uid_t)strtoul(argv[1], NULL, 10);

	if (dashes > 2)
		mount_views(argv + 2, dashes - 2);
	hand_over_pipes(uid);
	if (setgroups(0, NULL) < 0 || setgid(uid) < 0 || setuid(uid) < 0)
		renumber(uid);
	execvp(argv[dashes + 1], argv + dashes + 1);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", argv[dashes + 1]);
}

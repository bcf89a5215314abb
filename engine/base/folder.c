#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_TRIES = 1000 };

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

err_t folder_list(int dir, const char *path, struct strings *out)
{
	AUTO_FD int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	err_t err = ERR_NONE;

	if (!listing)
		return ERR_SYS;
	(void)fd_move(&fd);
	while (err == ERR_NONE) {
		errno = 0;

		const struct dirent *entry = readdir(listing);

		if (!entry) {
			err = errno ? ERR_SYS : ERR_NONE;
			break;
		}
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			err = strings_add(out, entry->d_name);
	}
	(void)closedir(listing);
	if (out->count > 0)
		qsort(out->items, out->count, sizeof *out->items, by_name);
	return err;
}

int folder_make(int dir, const char *name)
{
	if (mkdirat(dir, name, S_IRWXU) < 0 && errno != EEXIST)
		return -1;
	return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int folder_open_within(int root, const char *path, int flags)
{
	const struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	/* A rename or a mount anywhere on the machine makes the kernel doubt a "..". */
	for (unsigned tries = 1;; tries++) {
		const int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);

		if (fd >= 0 || errno != EAGAIN || tries == MAX_TRIES)
			return fd;
	}
}

int folder_open_file(int root, const char *path)
{
	AUTO_FD int fd = folder_open_within(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	return fd_move(&fd);
}

err_t folder_read_file(int root, const char *path, size_t max_bytes, struct buf *out)
{
	AUTO_FD int fd = folder_open_file(root, path);

	return fd < 0 ? ERR_SYS : fd_read_all(fd, max_bytes, out);
}

err_t folder_write_file(int dir, const char *name, struct cursor content)
{
	AUTO_FD int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? ERR_SYS : fd_write_all(fd, content);
}

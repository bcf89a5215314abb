/* The current folder is the host's /proc. */
#include "mediator/caller.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PIDFD_OF_THREAD = O_EXCL /* Linux 6.9 */, MAX_STATUS_BYTES = 1 << 20 };
/* The kernel's own errno: after the handler it repeats the call, or gives EINTR. */
enum { ERESTARTSYS = 512 };
enum { JUST_THE_PATH = O_PATH | O_CLOEXEC };

static const char *const own_descriptors[] = { "/proc/self/fd/", "/proc/thread-self/fd/",
					       "/dev/fd/" };

static err_t read_status(pid_t thread, struct buf *out)
{
	char path[32];

	(void)snprintf(path, sizeof path, "%d/status", thread);
	return fd_read_file(AT_FDCWD, path, MAX_STATUS_BYTES, out);
}

/* The kernel escapes the line ends in a thread's name, so the job cannot add a field. */
static uint64_t field(const struct buf *status, const char *label, int base)
{
	const char *found = strstr(buf_text(status), label);

	return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

int caller_open(pid_t thread, struct caller *out)
{
	AUTO_BUF struct buf status = { 0 };
	long pidfd = syscall(SYS_pidfd_open, thread, PIDFD_OF_THREAD);

	if (pidfd < 0)
		pidfd = syscall(SYS_pidfd_open, thread, 0);
	if (pidfd < 0 && read_status(thread, &status) == ERR_NONE)
		pidfd = syscall(SYS_pidfd_open, (pid_t)field(&status, "\nTgid:", 10), 0);
	*out = (struct caller){ thread, (int)pidfd };
	return pidfd < 0 ? -1 : 0;
}

int caller_take(const struct caller *caller, int fd)
{
	return (int)syscall(SYS_pidfd_getfd, caller->pidfd, fd, 0);
}

int caller_read(const struct caller *caller, uint64_t address, size_t len, void *out)
{
	const struct iovec ours = { out, len };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into another process. */
	const struct iovec theirs = { (void *)(uintptr_t)address, len };

	errno = EFAULT;
	return process_vm_readv(caller->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)len ? 0 : -1;
}

/* Programs go through a folder's descriptor when its path is too long for an address. */
static bool names_descriptor(struct cursor *path, int *fd)
{
	for (size_t i = 0; i < COUNT_OF(own_descriptors); i++) {
		struct cursor rest = *path;
		uint64_t number;

		if (cursor_eat(&rest, own_descriptors[i]) &&
		    cursor_decimal(cursor_field(&rest, '/'), INT_MAX, &number) == ERR_NONE) {
			*path = rest;
			*fd = (int)number;
			return true;
		}
	}
	return false;
}

static int open_start(const struct caller *caller, struct cursor *path)
{
	char link[32];
	int fd;

	if (names_descriptor(path, &fd))
		return caller_take(caller, fd);
	(void)snprintf(link, sizeof link, "%d/%s", caller->thread,
		       cursor_eat(path, "/") ? "root" : "cwd");
	return open(link, JUST_THE_PATH);
}

int caller_open_path(const struct caller *caller, const char *path)
{
	struct cursor rest = cursor_of_text(path);
	AUTO_FD int start = open_start(caller, &rest);

	while (cursor_eat(&rest, "/"))
		continue;
	if (start < 0 || rest.left == 0)
		return fd_move(&start);
	return openat(start, (const char *)rest.at, JUST_THE_PATH);
}

int caller_interruption(pid_t thread)
{
	AUTO_BUF struct buf status = { 0 };

	if (read_status(thread, &status) != ERR_NONE)
		return 0;

	const uint64_t open = ~field(&status, "\nSigBlk:", 16);

	if (field(&status, "\nSigPnd:", 16) & open)
		return ERESTARTSYS;
	if (!(field(&status, "\nShdPnd:", 16) & open))
		return 0;
	/* Another thread may yet take it, and this one would then see the kernel's errno. */
	return field(&status, "\nThreads:", 10) == 1 ? ERESTARTSYS : EINTR;
}

#include "base/fd.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

enum { READ_STEP_BYTES = 16384 };

void fd_drop(int *fd)
{
	const int saved = errno;

	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
	errno = saved;
}

err_t fd_write_all(int fd, struct cursor bytes)
{
	while (bytes.left > 0) {
		const ssize_t n = write(fd, bytes.at, bytes.left);

		if (n >= 0)
			TRY(cursor_skip(&bytes, (size_t)n));
		else if (errno == EAGAIN)
			TRY(fd_wait(fd, POLLOUT, CLOCK_NEVER));
		else if (errno != EINTR)
			return ERR_SYS;
	}
	return ERR_NONE;
}

err_t fd_read_until(int fd, size_t max_bytes, uint64_t deadline_ms, struct buf *out)
{
	for (size_t total = 0; total <= max_bytes;) {
		uint8_t *room = buf_reserve(out, READ_STEP_BYTES);

		if (!room)
			return ERR_MEMORY;
		if (deadline_ms != CLOCK_NEVER)
			TRY(fd_wait(fd, POLLIN, deadline_ms));

		const ssize_t n = TEMP_FAILURE_RETRY(read(fd, room, READ_STEP_BYTES));

		if (n <= 0)
			return n == 0 ? ERR_NONE : ERR_SYS;
		buf_commit(out, (size_t)n);
		total += (size_t)n;
	}
	errno = EFBIG;
	return ERR_LIMIT;
}

err_t fd_read_all(int fd, size_t max_bytes, struct buf *out)
{
	return fd_read_until(fd, max_bytes, CLOCK_NEVER, out);
}

err_t fd_read_file(int dir, const char *path, size_t max_bytes, struct buf *out)
{
	AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? ERR_SYS : fd_read_all(fd, max_bytes, out);
}

err_t fd_write_file(int dir, const char *path, const char *text)
{
	AUTO_FD int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? ERR_SYS : fd_write_all(fd, cursor_of_text(text));
}

err_t fd_wait(int fd, short events, uint64_t deadline_ms)
{
	for (;;) {
		struct pollfd watched = { .fd = fd, .events = events };
		const uint64_t now_ms = clock_ms();
		const uint64_t left_ms = deadline_ms > now_ms ? deadline_ms - now_ms : 0;
		const int ready = poll(&watched, 1, left_ms > INT_MAX ? INT_MAX : (int)left_ms);

		if (ready > 0)
			return ERR_NONE;
		if (ready < 0 && errno != EINTR)
			return ERR_SYS;
		if (left_ms == 0) {
			errno = ETIMEDOUT;
			return ERR_LIMIT;
		}
	}
}

err_t fd_random(size_t n, void *out)
{
	return getrandom(out, n, 0) == (ssize_t)n ? ERR_NONE : ERR_SYS;
}

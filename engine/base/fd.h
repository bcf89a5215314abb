/* Descriptors that close with their scope, and whole-file reads and writes. */
#pragma once

#include "base/buf.h"

/* Closes *fd if it is open and sets it to -1. errno is kept. */
void fd_drop(int *fd);
#define AUTO_FD __attribute__((cleanup(fd_drop)))

static inline int fd_move(int *fd)
{
	const int moved = *fd;

	*fd = -1;
	return moved;
}

/* Waits if the descriptor is full, even where someone else made it non-blocking. */
MUST_USE err_t fd_write_all(int fd, struct cursor bytes);
/* Adds all up to the end of the file. ERR_LIMIT if that is more than `max_bytes`. */
MUST_USE err_t fd_read_all(int fd, size_t max_bytes, struct buf *out);
/* The same, with a deadline as for fd_wait(). */
MUST_USE err_t fd_read_until(int fd, size_t max_bytes, uint64_t deadline_ms, struct buf *out);
MUST_USE err_t fd_read_file(int dir, const char *path, size_t max_bytes, struct buf *out);
/* Writes to a file that exists, such as one in /proc. */
MUST_USE err_t fd_write_file(int dir, const char *path, const char *text);
/* Waits for poll() `events` until clock_ms() reaches `deadline_ms`, then gives ERR_LIMIT. */
MUST_USE err_t fd_wait(int fd, short events, uint64_t deadline_ms);
MUST_USE err_t fd_random(size_t n, void *out);

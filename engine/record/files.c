#include "record/files.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 10000, LOCK_RETRY_US = 500, LATE_RETRY_US = 100000, PIECE_BYTES = 65536 };

int files_create(int folder, const char *name)
{
	return openat(folder, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int files_open_growing(int folder, const char *name)
{
	return openat(folder, name, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int files_open_folder(int parent, const char *name)
{
	if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
		return -1;
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

err_t files_lock(int fd, int operation)
{
	return files_lock_within(fd, operation, LOCK_WAIT_MS);
}

err_t files_lock_within(int fd, int operation, uint64_t max_ms)
{
	const uint64_t start_ms = clock_ms(), deadline_ms = start_ms + max_ms;

	while (flock(fd, operation | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return ERR_SYS;
		if (clock_ms() >= deadline_ms)
			return ERR_LIMIT;
		(void)usleep(clock_ms() - start_ms < LOCK_WAIT_MS ? LOCK_RETRY_US : LATE_RETRY_US);
	}
	return ERR_NONE;
}

err_t files_whole_lines(int fd, off_t *out)
{
	char piece[4096];
	off_t end = lseek(fd, 0, SEEK_END);

	while (end > 0) {
		const size_t len = end < (off_t)sizeof piece ? (size_t)end : sizeof piece;

		end -= (off_t)len;
		if (pread(fd, piece, len, end) != (ssize_t)len)
			return ERR_SYS;

		const char *line_end = memrchr(piece, '\n', len);

		if (line_end) {
			end += line_end + 1 - piece;
			break;
		}
	}
	if (end < 0)
		return ERR_SYS;
	*out = end;
	return ERR_NONE;
}

err_t files_drop_torn_line(int fd)
{
	off_t whole;

	TRY(files_whole_lines(fd, &whole));
	return whole == lseek(fd, 0, SEEK_END) || ftruncate(fd, whole) == 0 ? ERR_NONE : ERR_SYS;
}

err_t files_stream(int fd, off_t start, off_t end, files_piece_fn take, void *context)
{
	uint8_t piece[PIECE_BYTES];

	while (start < end) {
		const size_t wanted =
			end - start < PIECE_BYTES ? (size_t)(end - start) : PIECE_BYTES;
		const ssize_t n = pread(fd, piece, wanted, start);

		if (n <= 0)
			return n == 0 ? ERR_SHORT : ERR_SYS;
		TRY(take(cursor_of(piece, (size_t)n), context));
		start += n;
	}
	return ERR_NONE;
}

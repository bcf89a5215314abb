#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { COPY_STEP_BYTES = 1 << 30, COMPARE_STEP_BYTES = 1 << 16, MAX_OPEN_TRIES = 1000 };

int tree_open_folder(int dir, const char *name)
{
	return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int tree_make_folder(int dir, const char *name)
{
	return mkdirat(dir, name, 0777) < 0 && errno != EEXIST ? -1 : tree_open_folder(dir, name);
}

int tree_make_private(int dir, const char *name)
{
	return mkdirat(dir, name, 0700) < 0 && errno != EEXIST ? -1 : tree_open_folder(dir, name);
}

int tree_create(int dir, const char *name, mode_t mode)
{
	return openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int keep_regular(int opened, struct stat *status)
{
	AUTO_FD int fd = opened;

	if (fd < 0 || fstat(fd, status) < 0)
		return -1;
	if (!S_ISREG(status->st_mode)) {
		errno = EINVAL;
		return -1;
	}
	return fd_move(&fd);
}

int tree_open_regular(int dir, const char *name, struct stat *status)
{
	/* O_NONBLOCK, in case the name has just become a FIFO. */
	const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	return keep_regular(openat(dir, name, flags), status);
}

int tree_open_within(int root, const char *path, int flags)
{
	const struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	/* A rename or a mount anywhere on the machine makes the kernel doubt a "..". */
	for (unsigned tries = 1;; tries++) {
		const int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);

		if (fd >= 0 || errno != EAGAIN || tries == MAX_OPEN_TRIES)
			return fd;
	}
}

int tree_open_file_within(int root, const char *path)
{
	struct stat status = { 0 };
	const int fd = keep_regular(tree_open_within(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY),
				    &status);

	if (S_ISDIR(status.st_mode))
		errno = EISDIR;
	return fd;
}

err_t tree_read_within(int root, const char *path, size_t max_bytes, struct buf *out)
{
	AUTO_FD int fd = tree_open_file_within(root, path);

	return fd < 0 ? ERR_SYS : fd_read_all(fd, max_bytes, out);
}

int tree_open_parent(int root, const char *path, bool make, const char **name)
{
	AUTO_FD int dir = tree_open_folder(root, ".");
	struct cursor rest = cursor_of_text(path), step;

	*name = path_last_name(path);
	while (dir >= 0 && cursor_until(&rest, '/', &step) == ERR_NONE) {
		char folder[NAME_MAX + 1];

		if (cursor_to_text(step, sizeof folder, folder) != ERR_NONE ||
		    cursor_is(step, "..")) {
			errno = EINVAL;
			return -1;
		}
		const int next = (make ? tree_make_folder : tree_open_folder)(dir, folder);

		fd_drop(&dir);
		dir = next;
	}
	return fd_move(&dir);
}

bool tree_has(int dir, const char *name)
{
	struct stat status;

	return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

err_t tree_read(int dir, const char *name, size_t max_bytes, struct buf *out)
{
	char target[PATH_MAX];
	struct stat status;
	AUTO_FD int fd = tree_open_regular(dir, name, &status);

	if (fd >= 0)
		return fd_read_all(fd, max_bytes, out);

	const ssize_t len = errno == ELOOP ? readlinkat(dir, name, target, sizeof target) : -1;

	if (len < 0)
		return ERR_SYS;
	buf_add(out, target, (size_t)len);
	return buf_status(out);
}

err_t tree_compare(int dir, const char *name, struct cursor expected, bool *same)
{
	AUTO_BUF struct buf block = { 0 };
	struct stat status;
	AUTO_FD int fd = tree_open_regular(dir, name, &status);

	if (fd < 0) {
		TRY(tree_read(dir, name, PATH_MAX, &block));
		*same = block.len == expected.left &&
			memcmp(buf_text(&block), expected.at, block.len) == 0;
		return ERR_NONE;
	}
	for (uint8_t *room = buf_reserve(&block, COMPARE_STEP_BYTES); room;) {
		const ssize_t n = read(fd, room, COMPARE_STEP_BYTES);
		struct cursor part;

		if (n < 0)
			return ERR_SYS;
		*same = cursor_take(&expected, (size_t)n, &part) == ERR_NONE &&
			memcmp(room, part.at, part.left) == 0 && (n > 0 || expected.left == 0);
		if (n == 0 || !*same)
			return ERR_NONE;
	}
	return ERR_MEMORY;
}

err_t tree_write(int dir, const char *name, struct cursor bytes)
{
	AUTO_FD int fd = tree_create(dir, name, 0600);

	if (fd < 0)
		return ERR_SYS;
	TRY(fd_write_all(fd, bytes));
	return close(fd_move(&fd)) < 0 ? ERR_SYS : ERR_NONE;
}

static err_t copy_range(int from, off_t at, off_t end, int to, off_t shift)
{
	while (at < end) {
		const size_t step =
			end - at < COPY_STEP_BYTES ? (size_t)(end - at) : COPY_STEP_BYTES;
		off_t to_at = at + shift;
		/* This shares blocks where it can, but does not cross file systems. */
		ssize_t n = copy_file_range(from, &at, to, &to_at, step, 0);

		if (n < 0 && errno != ENOSPC && lseek(to, to_at, SEEK_SET) >= 0)
			n = sendfile(to, from, &at, step);
		if (n <= 0)
			return n < 0 ? ERR_SYS : ERR_NONE;
	}
	return ERR_NONE;
}

err_t tree_copy_bytes(int from, uint64_t size, int to, uint64_t offset)
{
	const off_t end = (off_t)size;

	for (off_t at = 0; at < end;) {
		const off_t data = lseek(from, at, SEEK_DATA);

		if (data < 0 && errno == ENXIO)
			break;

		const off_t hole = data < 0 ? end : lseek(from, data, SEEK_HOLE);
		const off_t stop = hole <= at || hole > end ? end : hole;

		TRY(copy_range(from, data < 0 ? at : data, stop, to, (off_t)offset));
		at = stop;
	}
	return ftruncate(to, (off_t)offset + end) < 0 ? ERR_SYS : ERR_NONE;
}

err_t tree_copy_status(int fd, const struct stat *status)
{
	const struct timespec times[] = { status->st_atim, status->st_mtim };
	const mode_t needed = S_ISDIR(status->st_mode) ? S_IRWXU : S_IRUSR;

	return fchmod(fd, (status->st_mode & 0777) | needed) < 0 || futimens(fd, times) < 0
		       ? ERR_SYS
		       : ERR_NONE;
}

static err_t copy_leaf(int from_dir, const char *name, int to_dir)
{
	AUTO_BUF struct buf target = { 0 };
	struct stat status;
	AUTO_FD int from = tree_open_regular(from_dir, name, &status);

	if (from < 0 && errno == ELOOP) {
		TRY(tree_read(from_dir, name, PATH_MAX, &target));
		return symlinkat(buf_text(&target), to_dir, name) < 0 ? ERR_SYS : ERR_NONE;
	}
	if (from < 0)
		return errno == EACCES || errno == ENOENT ? ERR_NONE : ERR_SYS;

	AUTO_FD int to = tree_create(to_dir, name, 0600);

	if (to < 0)
		return ERR_SYS;
	TRY(tree_copy_bytes(from, (uint64_t)status.st_size, to, 0));
	return tree_copy_status(to, &status);
}

static err_t copy_tree(int from_dir, const char *name, int to_dir, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	struct stat status;

	if (fstatat(from_dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == EACCES ? ERR_NONE : ERR_SYS;
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
		return copy_leaf(from_dir, name, to_dir);
	if (!S_ISDIR(status.st_mode) || depth > TREE_MAX_DEPTH)
		return ERR_NONE;

	AUTO_FD int from = tree_open_folder(from_dir, name);

	if (from < 0)
		return errno == EACCES ? ERR_NONE : ERR_SYS;

	AUTO_FD int to = tree_make_folder(to_dir, name);

	if (to < 0)
		return ERR_SYS;
	TRY(tree_list(from, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		TRY(copy_tree(from, entry.name, to, depth + 1));
	return tree_copy_status(to, &status);
}

err_t tree_copy(int from_dir, const char *name, int to_dir)
{
	return copy_tree(from_dir, name, to_dir, 0);
}

struct descriptor_path tree_path_of(int fd)
{
	struct descriptor_path path;

	(void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
	return path;
}

const char *path_within(const char *path, const char *folder)
{
	const size_t len = strlen(folder);

	if (strncmp(path, folder, len) != 0 || (path[len] != '/' && path[len] != '\0'))
		return NULL;
	return path + len + (path[len] == '/');
}

const char *path_last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool paths_hold(const struct strings *folders, const char *path)
{
	for (size_t i = 0; i < folders->count; i++)
		if (path_within(path, folders->items[i]))
			return true;
	return false;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void paths_sort(struct strings *paths)
{
	if (paths->count > 1)
		qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
}

bool paths_have(const struct strings *paths, const char *path)
{
	return paths->count > 0 &&
	       bsearch(&path, paths->items, paths->count, sizeof *paths->items, compare_paths);
}

static int compare_beneath(const void *folder, const void *item)
{
	const char *path = *(char *const *)item;
	const size_t len = strlen(folder);
	const int order = strncmp(folder, path, len);

	return order ? order : '/' - (uint8_t)path[len];
}

bool paths_have_beneath(const struct strings *paths, const char *folder)
{
	return paths->count > 0 &&
	       bsearch(folder, paths->items, paths->count, sizeof *paths->items, compare_beneath);
}

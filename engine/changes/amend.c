/*
 * A sync moves the start of some files. The index stays as it is, so that the cost follows those
 * files alone: their contents are appended, and then a batch of entries that count in its place.
 */
#include "changes/amend.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_AMENDMENTS_BYTES = 1 << 30 };

err_t amend_begin(int run_fd, struct start *batch)
{
	batch->contents_fd = openat(run_fd, START_CONTENTS, O_WRONLY | O_CLOEXEC);

	const off_t end = batch->contents_fd < 0 ? -1 : lseek(batch->contents_fd, 0, SEEK_END);

	batch->contents_bytes = (uint64_t)end;
	return end < 0 ? ERR_SYS : ERR_NONE;
}

err_t amend_add(struct start *batch, const char *path, struct version version, bool tracked)
{
	TRY(start_add(batch, path, &(struct stat){ .st_mode = version.mode }, version.bytes, -1));
	batch->files[batch->count - 1].tracked = tracked;
	return ERR_NONE;
}

err_t amend_save(int run_fd, const struct start *start, const struct start *batch)
{
	AUTO_BUF struct buf entries = { 0 }, whole = { 0 };
	AUTO_FD int fd =
		openat(run_fd, START_AMENDMENTS, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	start_put_files(batch, &entries);
	buf_add_u32(&whole, (uint32_t)entries.len);
	buf_add_cursor(&whole, buf_view(&entries));
	TRY(entries.failed ? ERR_MEMORY : buf_status(&whole));
	/* A kill may have left part of a batch. */
	if (fd < 0 || ftruncate(fd, (off_t)start->amended_bytes) < 0)
		return ERR_SYS;
	return fd_write_all(fd, buf_view(&whole));
}

/* Leaves in `all`, with a mode, only the entries for which the start has no place yet. */
static err_t replace_known(struct start *start, struct start *all, bool *reorders)
{
	__attribute__((cleanup(map_fini))) struct map done = { 0 };

	for (size_t i = all->count; i-- > 0;) {
		struct start_file *file = &all->files[i], *old = start_find(start, file->path);

		if (map_get(&done, 0, cursor_of_text(file->path))) {
			file->mode = 0;
			continue;
		}
		TRY(map_add(&done, 0, cursor_of_text(file->path), file));
		*reorders |= !old != !file->mode;
		if (!old)
			continue;

		char *path = old->path;

		*old = *file;
		old->path = path;
		file->mode = 0;
	}
	return ERR_NONE;
}

static err_t take_all(struct start *start, struct start *all)
{
	bool reorders = false;

	TRY(replace_known(start, all, &reorders));
	for (size_t i = 0; i < all->count; i++)
		if (all->files[i].mode)
			TRY(start_append(start, all->files[i].path, all->files[i]));
	if (reorders)
		start_sort(start);
	return ERR_NONE;
}

err_t amend_read(struct cursor text, struct start *start)
{
	AUTO_START struct start all = START_EMPTY;
	struct cursor rest = text, batch;

	all.contents_bytes = start->contents_bytes;
	while (cursor_counted(&rest, sizeof(uint32_t), &batch) == ERR_NONE)
		TRY(start_get_files(batch, &all));
	start->amended_bytes += text.left - rest.left;
	return take_all(start, &all);
}

err_t amend_catch_up(int run_fd, struct start *start)
{
	AUTO_FD int fd = openat(run_fd, START_AMENDMENTS, O_RDONLY | O_CLOEXEC);
	AUTO_BUF struct buf text = { 0 };

	if (fd < 0)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;
	if (lseek(fd, (off_t)start->amended_bytes, SEEK_SET) < 0)
		return ERR_SYS;
	TRY(fd_read_all(fd, MAX_AMENDMENTS_BYTES, &text));
	if (text.len == 0)
		return ERR_NONE;
	mapping_close(&start->contents);
	TRY(mapping_open_file(run_fd, START_CONTENTS, &start->contents));
	start->contents_bytes = start->contents.bytes.left;
	return amend_read(buf_view(&text), start);
}

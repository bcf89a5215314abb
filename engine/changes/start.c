#include "changes/start.h"

#include "base/array.h"
#include "base/files.h"
#include "base/replace.h"
#include "changes/amend.h"
#include "changes/hashes.h"
#include "changes/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define START_DROPPED START_FOLDER "/dropped"
#define START_MAGIC "postern start 1\n"

enum { BLOCK_BYTES = 4096, MAX_INDEX_BYTES = 1 << 30 };

void start_fini(struct start *start)
{
	for (size_t i = 0; i < start->count; i++)
		free(start->files[i].path);
	free(start->files);
	free(start->workspace);
	free(start->policy_file);
	free(start->git_folder);
	ignore_fini(&start->rules);
	mapping_close(&start->contents);
	mapping_close(&start->dropped);
	fd_drop(&start->contents_fd);
	*start = START_EMPTY;
}

uint32_t start_mode_of(mode_t mode)
{
	if (S_ISREG(mode))
		return mode & S_IXUSR ? PATCH_MODE_PROGRAM : PATCH_MODE_FILE;
	return S_ISLNK(mode) ? PATCH_MODE_LINK : 0;
}

uint64_t start_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

err_t start_begin(struct start *start, int run_fd)
{
	start->contents_fd = tree_create(run_fd, START_CONTENTS, 0600);
	return start->contents_fd < 0 ? ERR_SYS : ERR_NONE;
}

err_t start_append(struct start *start, const char *path, struct start_file file)
{
	struct start_file *files =
		array_with_room(start->files, start->count, &start->capacity, sizeof *files);

	if (!files)
		return ERR_MEMORY;
	start->files = files;
	file.path = strdup(path);
	if (!file.path)
		return ERR_MEMORY;
	start->files[start->count++] = file;
	return ERR_NONE;
}

err_t start_add(struct start *start, const char *path, const struct stat *status,
		struct cursor bytes, int fd)
{
	struct start_file file = { .mode = start_mode_of(status->st_mode),
				   .offset = start->contents_bytes,
				   .size = fd < 0 ? bytes.left : (uint64_t)status->st_size,
				   .inode = status->st_ino,
				   .changed_ns = start_nanoseconds(status->st_ctim),
				   .modified_ns = start_nanoseconds(status->st_mtim) };

	if (fd < 0) {
		TRY(fd_write_all(start->contents_fd, bytes));
	} else {
		/* Only whole blocks can be shared. */
		file.offset = (file.offset + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
		TRY(tree_copy_bytes(fd, file.size, start->contents_fd, file.offset));
		if (lseek(start->contents_fd, 0, SEEK_END) < 0)
			return ERR_SYS;
	}
	start->contents_bytes = file.offset + file.size;
	return start_append(start, path, file);
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct start_file *)a)->path, ((const struct start_file *)b)->path);
}

void start_sort(struct start *start)
{
	size_t kept = 0;

	for (size_t i = 0; i < start->count; i++) {
		if (start->files[i].mode)
			start->files[kept++] = start->files[i];
		else
			free(start->files[i].path);
	}
	start->count = kept;
	if (kept > 1)
		qsort(start->files, kept, sizeof *start->files, compare_files);
}

void start_put_files(const struct start *start, struct buf *out)
{
	buf_add_u64(out, start->count);
	for (size_t i = 0; i < start->count; i++) {
		const struct start_file *file = &start->files[i];
		const uint64_t numbers[] = { file->offset, file->size, file->inode,
					     file->changed_ns, file->modified_ns };

		buf_add_string(out, file->path);
		buf_add_u32(out, file->mode);
		buf_add_u8(out, file->tracked);
		for (size_t j = 0; j < COUNT_OF(numbers); j++)
			buf_add_u64(out, numbers[j]);
	}
}

static err_t write_index(const struct start *start, int fd)
{
	AUTO_BUF struct buf index = { 0 };

	buf_add_text(&index, START_MAGIC);
	buf_add_string(&index, start->workspace);
	buf_add_string(&index, start->policy_file);
	buf_add_string(&index, start->git_folder);
	ignore_put(&start->rules, &index);
	start_put_files(start, &index);
	TRY(buf_status(&index));
	return fd_write_all(fd, buf_view(&index));
}

err_t start_save(struct start *start, int run_fd)
{
	AUTO_REPLACEMENT struct replacement index = NO_REPLACEMENT;

	start_sort(start);
	TRY(replacement_begin(run_fd, START_INDEX, &index));
	TRY(write_index(start, index.fd));
	return replacement_commit(&index, false);
}

static err_t save_next_contents(struct start *start, int run_fd, bool lasting)
{
	AUTO_REPLACEMENT struct replacement contents = NO_REPLACEMENT;
	uint64_t offset = 0;

	TRY(replacement_begin(run_fd, START_NEXT_CONTENTS, &contents));
	for (size_t i = 0; i < start->count; i++) {
		TRY(fd_write_all(contents.fd, start_contents(start, &start->files[i])));
		start->files[i].offset = offset;
		offset += start->files[i].size;
	}
	return replacement_commit(&contents, lasting);
}

/* By these, a merge tells a file that the user has renamed from one that was always there. */
static err_t save_dropped(const struct start *start, int run_fd)
{
	AUTO_BUF struct buf hashes = { 0 };

	buf_add_cursor(&hashes, start->dropped.bytes);
	for (size_t i = 0; i < start->count; i++)
		if (start->files[i].seen)
			hashes_add(&hashes, cursor_of_text(start->files[i].path));
	TRY(buf_status(&hashes));
	hashes_sort(&hashes);
	return replacement_write(run_fd, START_DROPPED, buf_view(&hashes), true);
}

bool start_has_dropped(const struct start *start, const char *path)
{
	return hashes_have(start->dropped.bytes, cursor_of_text(path));
}

err_t start_save_unseen(struct start *start, int run_fd, bool lasting)
{
	AUTO_REPLACEMENT struct replacement index = NO_REPLACEMENT;
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  { (time_t)(start->ready_ns / 1000000000),
					    (long)(start->ready_ns % 1000000000) } };

	/* A box that changed nothing has nothing to merge. */
	if (lasting)
		TRY(save_dropped(start, run_fd));
	for (size_t i = 0; i < start->count; i++)
		if (start->files[i].seen)
			start->files[i].mode = 0;
	start_sort(start);
	TRY(save_next_contents(start, run_fd, lasting));
	TRY(replacement_begin(run_fd, START_NEXT_INDEX, &index));
	TRY(write_index(start, index.fd));
	return futimens(index.fd, times) < 0 ? ERR_SYS : replacement_commit(&index, lasting);
}

err_t start_adopt_next(int run_fd)
{
	if (renameat(run_fd, START_NEXT_CONTENTS, run_fd, START_CONTENTS) < 0 && errno != ENOENT)
		return ERR_SYS;
	if (unlinkat(run_fd, START_AMENDMENTS, 0) < 0 && errno != ENOENT)
		return ERR_SYS;
	return renameat(run_fd, START_NEXT_INDEX, run_fd, START_INDEX) < 0 ? ERR_SYS : ERR_NONE;
}

static err_t read_file(struct cursor *in, struct start *start)
{
	struct start_file file = { 0 };
	uint64_t *const numbers[] = { &file.offset, &file.size, &file.inode, &file.changed_ns,
				      &file.modified_ns };
	const char *path;
	uint8_t tracked;

	TRY(cursor_string(in, &path));
	TRY(cursor_u32(in, &file.mode));
	TRY(cursor_u8(in, &tracked));
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		TRY(cursor_u64(in, numbers[i]));
	if (file.offset > start->contents_bytes || file.size > start->contents_bytes - file.offset)
		return ERR_SYNTAX;
	file.tracked = tracked;
	return start_append(start, path, file);
}

err_t start_get_files(struct cursor in, struct start *start)
{
	uint64_t count;

	TRY(cursor_u64(&in, &count));
	for (uint64_t i = 0; i < count; i++)
		TRY(read_file(&in, start));
	return in.left ? ERR_SYNTAX : ERR_NONE;
}

err_t start_replace_files(struct start *start, struct cursor in)
{
	struct stat status;

	if (fstat(start->contents_fd, &status) < 0)
		return ERR_SYS;
	start->contents_bytes = (uint64_t)status.st_size;
	while (start->count > 0)
		free(start->files[--start->count].path);
	return start_get_files(in, start);
}

static err_t read_index(struct cursor in, struct start *start)
{
	const char *workspace, *policy_file, *git_folder;

	if (!cursor_eat(&in, START_MAGIC))
		return ERR_SYNTAX;
	TRY(cursor_string(&in, &workspace));
	TRY(cursor_string(&in, &policy_file));
	TRY(cursor_string(&in, &git_folder));
	start->git_folder = strdup(git_folder);
	start->workspace = strdup(workspace);
	start->policy_file = strdup(policy_file);
	if (!start->workspace || !start->policy_file || !start->git_folder)
		return ERR_MEMORY;
	TRY(ignore_get(&in, &start->rules));
	return start_get_files(in, start);
}

err_t start_load(int run_fd, struct why *why, struct start *start)
{
	AUTO_BUF struct buf index = { 0 };
	struct stat status;
	AUTO_FD int fd = tree_open_regular(run_fd, START_NEXT_INDEX, &status);
	const bool is_shrunk = fd >= 0;
	const bool is_next = is_shrunk && tree_has(run_fd, START_NEXT_CONTENTS);

	if (fd < 0 && errno == ENOENT)
		fd = tree_open_regular(run_fd, START_INDEX, &status);
	if (fd < 0 && errno == ENOENT)
		return FAIL(why, ERR_REFUSED,
			    "that run has no private workspace; only a box keeps its changes");
	if (fd < 0 || fd_read_all(fd, MAX_INDEX_BYTES, &index) != ERR_NONE ||
	    mapping_open_file(run_fd, is_next ? START_NEXT_CONTENTS : START_CONTENTS,
			      &start->contents) != ERR_NONE ||
	    (mapping_open_file(run_fd, START_DROPPED, &start->dropped) != ERR_NONE &&
	     errno != ENOENT))
		return FAIL_SYS(why, "cannot read the box's starting state");
	start->contents_bytes = start->contents.bytes.left;
	start->ready_ns = start_nanoseconds(status.st_mtim);

	err_t err = read_index(buf_view(&index), start);

	if (err == ERR_NONE && !is_shrunk)
		err = amend_catch_up(run_fd, start);
	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	return err ? FAIL(why, ERR_SYNTAX,
			  "the box's starting state is damaged; its files are in " START_TREE
			  " of the run's folder")
		   : ERR_NONE;
}

err_t start_read_workspace(int run_fd, struct buf *out)
{
	AUTO_MAPPING struct mapping index = { 0 };
	const char *workspace;

	TRY(mapping_open_file(run_fd, START_INDEX, &index));

	struct cursor in = index.bytes;

	TRY(cursor_eat(&in, START_MAGIC) ? cursor_string(&in, &workspace) : ERR_SYNTAX);
	buf_add_text(out, workspace);
	return buf_status(out);
}

/* The clock ticks slowly, and a copy has its original's time of modification. */
bool start_is_older(const struct start *start, const struct stat *status)
{
	return start_nanoseconds(status->st_ctim) > start->ready_ns ||
	       start_nanoseconds(status->st_mtim) == start->ready_ns;
}

static err_t move_path(char **path, const char *from, const char *to)
{
	const char *inside = path_within(*path, from);
	char *moved;

	if (!inside)
		return ERR_NONE;
	if (asprintf(&moved, "%s%s%s", to, *inside ? "/" : "", inside) < 0)
		return ERR_MEMORY;
	free(*path);
	*path = moved;
	return ERR_NONE;
}

err_t start_move(struct start *start, const char *path)
{
	TRY(move_path(&start->policy_file, start->workspace, path));
	TRY(move_path(&start->git_folder, start->workspace, path));
	return move_path(&start->workspace, start->workspace, path);
}

size_t start_seek(const struct start *start, const char *path)
{
	size_t low = 0, high = start->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (strcmp(start->files[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct start_file *start_find(const struct start *start, const char *path)
{
	const size_t at = start_seek(start, path);

	return at < start->count && strcmp(start->files[at].path, path) == 0 ? &start->files[at]
									     : NULL;
}

struct cursor start_contents(const struct start *start, const struct start_file *file)
{
	return file && file->size ? cursor_of(start->contents.bytes.at + file->offset, file->size)
				  : cursor_of_text("");
}

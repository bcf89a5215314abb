#include "image/pack.h"

#include "base/files.h"
#include "image/layer_tree.h"
#include "image/stream.h"
#include "record/files.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

struct packing {
	struct archive *archive;
	struct archive_entry *entry;
	struct arena arena;
	struct map linked; /* the first path of each inode that has several */
	struct buf path;
	struct stat top, avoided;
	uint64_t max_bytes, bytes;
	struct why *why;
};

static err_t cannot_write(const struct packing *p)
{
	return FAIL(p->why, ERR_SYS, "cannot copy %s: %s", buf_text(&p->path),
		    stream_archive_error(p->archive));
}

static err_t cannot_read(const struct packing *p)
{
	return FAIL(p->why, ERR_REFUSED, "cannot read %s in the folder: %s", buf_text(&p->path),
		    strerror(errno));
}

static err_t write_head(const struct packing *p)
{
	return archive_write_header(p->archive, p->entry) < ARCHIVE_WARN ? cannot_write(p)
									 : ERR_NONE;
}

static err_t write_piece(struct cursor piece, void *context)
{
	const struct packing *p = context;

	return archive_write_data(p->archive, piece.at, piece.left) < 0 ? ERR_CLOSED : ERR_NONE;
}

static err_t pack_file(struct packing *p, int dir, const char *name, const struct stat *status)
{
	const struct cursor no_key = cursor_of_text("");
	char *first = map_get(&p->linked, status->st_ino, no_key);

	if (first) {
		archive_entry_copy_hardlink(p->entry, first);
		return write_head(p);
	}
	if (status->st_nlink > 1) {
		first = arena_copy(&p->arena, buf_view(&p->path));
		if (!first || map_add(&p->linked, status->st_ino, no_key, first) != ERR_NONE)
			return FAIL_MEMORY(p->why);
	}
	if ((uint64_t)status->st_size > p->max_bytes - p->bytes)
		return FAIL(p->why, ERR_LIMIT,
			    "the folder holds more than %" PRIu64
			    " bytes; --max-bytes raises the limit",
			    p->max_bytes);
	p->bytes += (uint64_t)status->st_size;

	AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return cannot_read(p);
	archive_entry_set_size(p->entry, status->st_size);
	TRY(write_head(p));

	const err_t err = files_stream(fd, 0, status->st_size, write_piece, p);

	if (err != ERR_NONE)
		return err == ERR_CLOSED ? cannot_write(p) : cannot_read(p);
	return ERR_NONE;
}

static err_t pack_contents(struct packing *p, int dir, unsigned depth);

static err_t pack_entry(struct packing *p, int dir, const char *name, unsigned depth)
{
	char target[PATH_MAX] = "";
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_read(p);
	archive_entry_copy_pathname(archive_entry_clear(p->entry), buf_text(&p->path));
	archive_entry_set_mode(p->entry, status.st_mode);
	archive_entry_set_mtime(p->entry, status.st_mtime, 0);
	archive_entry_set_size(p->entry, 0);
	if (S_ISREG(status.st_mode))
		return pack_file(p, dir, name, &status);
	if (S_ISLNK(status.st_mode)) {
		if (readlinkat(dir, name, target, sizeof target - 1) < 0)
			return cannot_read(p);
		archive_entry_copy_symlink(p->entry, target);
		return write_head(p);
	}
	if (!S_ISDIR(status.st_mode))
		return ERR_NONE;
	if (status.st_dev == p->avoided.st_dev && status.st_ino == p->avoided.st_ino)
		return FAIL(p->why, ERR_REFUSED,
			    "the folder holds Postern's own state, in %s; import another",
			    buf_text(&p->path));
	TRY(write_head(p));
	if (status.st_dev != p->top.st_dev)
		return ERR_NONE;

	AUTO_FD int inner = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return inner < 0 ? cannot_read(p) : pack_contents(p, inner, depth + 1);
}

static err_t pack_contents(struct packing *p, int dir, unsigned depth)
{
	AUTO_STRINGS struct strings names = { 0 };
	const size_t len = p->path.len;

	if (depth > LAYER_MAX_DEPTH)
		return FAIL(p->why, ERR_LIMIT, "%.200s lies more than %d folders deep",
			    buf_text(&p->path), LAYER_MAX_DEPTH);
	if (tree_list_names(dir, ".", &names) != ERR_NONE)
		return cannot_read(p);
	for (size_t i = 0; i < names.count; i++) {
		buf_truncate(&p->path, len);
		buf_addf(&p->path, "/%s", names.items[i]);
		if (buf_status(&p->path) != ERR_NONE)
			return FAIL_MEMORY(p->why);
		TRY(pack_entry(p, dir, names.items[i], depth));
	}
	return ERR_NONE;
}

static err_t pack(struct packing *p, int folder, int avoid, int out)
{
	buf_add_text(&p->path, ".");
	if (!p->archive || !p->entry)
		return FAIL_MEMORY(p->why);
	if (fstat(folder, &p->top) < 0 || fstat(avoid, &p->avoided) < 0)
		return cannot_read(p);
	if (archive_write_set_format_gnutar(p->archive) || archive_write_open_fd(p->archive, out))
		return cannot_write(p);
	TRY(pack_contents(p, folder, 0));
	return archive_write_close(p->archive) ? cannot_write(p) : ERR_NONE;
}

err_t pack_folder(int folder, int avoid, uint64_t max_bytes, int out, struct why *why)
{
	struct packing p = { .archive = archive_write_new(),
			     .entry = archive_entry_new(),
			     .max_bytes = max_bytes,
			     .why = why };
	const err_t err = pack(&p, folder, avoid, out);

	archive_entry_free(p.entry);
	(void)archive_write_free(p.archive);
	map_fini(&p.linked);
	arena_fini(&p.arena);
	buf_fini(&p.path);
	return err;
}

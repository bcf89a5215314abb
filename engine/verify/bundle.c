#include "verify/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define WRONG(why, ...) FAIL(why, ERR_REFUSED, __VA_ARGS__)

enum { BLOCK_BYTES = 512, END_MARK_BYTES = 2 * BLOCK_BYTES };

static const char *const names[MEMBER_COUNT] = {
	[MEMBER_CHECKPOINTS] = RECORD_CHECKPOINTS,
	[MEMBER_PROOF] = RECORD_PROOF,
	[MEMBER_POLICY] = RECORD_POLICY,
	[MEMBER_EVENTS] = RECORD_EVENTS,
	[MEMBER_PATCH] = RECORD_PATCH,
};

const char *member_name(enum member member)
{
	return names[member];
}

struct part part_of_bytes(struct cursor bytes)
{
	return (struct part){ .present = true, .bytes = bytes.at, .size = (off_t)bytes.left };
}

err_t part_stream(const struct part *part, files_piece_fn take, void *context)
{
	if (part->bytes)
		return take(cursor_of(part->bytes, (size_t)part->size), context);
	return files_stream(part->fd, part->start, part->start + part->size, take, context);
}

static err_t keep_piece(struct cursor piece, void *out)
{
	buf_add_cursor(out, piece);
	return buf_status(out);
}

err_t part_load(const struct part *part, off_t max_bytes, struct buf *out)
{
	return part->size > max_bytes ? ERR_LIMIT : part_stream(part, keep_piece, out);
}

err_t bundle_open(const char *path, struct why *why, int *out)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return FAIL_SYS(why, "cannot read the bundle %s", path);
	if (!S_ISREG(status.st_mode))
		return FAIL(why, ERR_SYNTAX, "%s is not a regular file, as a bundle must be", path);
	*out = fd_move(&fd);
	return ERR_NONE;
}

/* Only a plain file's bytes lie in the archive exactly as they would be unpacked. */
static err_t note_member(struct archive_entry *entry, struct part part, struct why *why,
			 struct bundle *bundle)
{
	const char *name = archive_entry_pathname(entry);
	size_t member = 0;

	while (name && member < MEMBER_COUNT && strcmp(name, names[member]) != 0)
		member++;
	if (!name || member == MEMBER_COUNT)
		return WRONG(why, "the archive has an unexpected member, \"%.100s\"",
			     name ? name : "");
	if (bundle->parts[member].present)
		return WRONG(why, "the archive member %s is repeated", name);
	if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
	    archive_entry_sparse_count(entry) > 0)
		return WRONG(why, "the archive member %s is not a plain file", name);
	bundle->parts[member] = part;
	return ERR_NONE;
}

static err_t expect_zeros(struct cursor piece, UNUSED void *unused)
{
	for (size_t i = 0; i < piece.left; i++)
		if (piece.at[i] != 0)
			return ERR_REFUSED;
	return ERR_NONE;
}

/* `tar --ignore-zeros` would unpack a second archive over the first. */
static err_t check_end(int fd, off_t start, off_t file_size, struct why *why)
{
	if (file_size - start < END_MARK_BYTES)
		return WRONG(why, "the archive is cut off: it has no end mark");
	if (files_stream(fd, start, file_size, expect_zeros, NULL) != ERR_NONE)
		return WRONG(why, "something follows the end of the archive");
	return ERR_NONE;
}

static err_t read_headers(struct archive *archive, int fd, struct why *why, struct bundle *bundle)
{
	const off_t file_size = lseek(fd, 0, SEEK_END);
	struct archive_entry *entry;
	off_t end = 0;
	int status;

	if (lseek(fd, 0, SEEK_SET) != 0 || archive_read_support_format_tar(archive) != ARCHIVE_OK ||
	    archive_read_open_fd(archive, fd, BLOCK_BYTES) != ARCHIVE_OK)
		return WRONG(why, "this is not a tar archive");
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK) {
		const struct part part = { .present = true,
					   .fd = fd,
					   .start = archive_filter_bytes(archive, 0),
					   .size = archive_entry_size(entry) };

		TRY(note_member(entry, part, why, bundle));
		if (part.size < 0 || part.size > file_size - part.start)
			return WRONG(why, "the archive is cut off in %s",
				     archive_entry_pathname(entry));
		end = (part.start + part.size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
	}
	if (status != ARCHIVE_EOF)
		return WRONG(why, "the archive is damaged or cut off");
	return check_end(fd, end, file_size, why);
}

err_t bundle_index(int fd, struct why *why, struct bundle *out)
{
	struct archive *archive = archive_read_new();
	struct bundle bundle = { 0 };

	if (!archive)
		return FAIL_MEMORY(why);

	const err_t err = read_headers(archive, fd, why, &bundle);

	(void)archive_read_free(archive);
	if (err == ERR_NONE)
		*out = bundle;
	return err;
}

static err_t write_piece(struct cursor piece, void *archive)
{
	return archive_write_data(archive, piece.at, piece.left) == (ssize_t)piece.left ? ERR_NONE
											: ERR_SYS;
}

static err_t write_members(const struct bundle *bundle, int fd, struct archive *archive,
			   struct archive_entry *entry)
{
	if (archive_write_set_format_pax_restricted(archive) != ARCHIVE_OK ||
	    archive_write_open_fd(archive, fd) != ARCHIVE_OK)
		return ERR_SYS;
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_mtime(entry, time(NULL), 0);
	for (size_t member = 0; member < MEMBER_COUNT; member++) {
		if (!bundle->parts[member].present)
			continue;
		archive_entry_set_pathname(entry, names[member]);
		archive_entry_set_size(entry, bundle->parts[member].size);
		if (archive_write_header(archive, entry) != ARCHIVE_OK)
			return ERR_SYS;
		TRY(part_stream(&bundle->parts[member], write_piece, archive));
	}
	return archive_write_close(archive) == ARCHIVE_OK ? ERR_NONE : ERR_SYS;
}

err_t bundle_write(const struct bundle *bundle, int fd, struct why *why)
{
	struct archive *archive = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	const err_t err = archive && entry ? write_members(bundle, fd, archive, entry) : ERR_MEMORY;

	if (err != ERR_NONE)
		why_format_errno(why, "cannot write the bundle");
	archive_entry_free(entry);
	(void)archive_write_free(archive);
	return err;
}

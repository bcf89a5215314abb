/* Applies one archive to a root. Owners, extended attributes, devices and pipes are left out. */
#include "base/files.h"
#include "base/tree.h"
#include "image/layer_tree.h"
#include "image/stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

/* No set-id bits. The owner may change all of it, as root could in a container. */
enum { KEPT_MODE = 01777, FILE_MODE = S_IRUSR | S_IWUSR, FOLDER_MODE = S_IRWXU };

/* The paths that are kept for folders' times. Folders beyond that keep the present time. */
enum { MAX_DATED_BYTES = 64 << 20 };

struct layer {
	struct layer_tree tree;
	struct stream stream;
	struct archive *archive;
	enum unpack_kind kind;
	uint64_t bytes_before; /* those of lower layers */
	err_t stream_err;
	struct why stream_why;
	struct dated *dated; /* folders, whose times each new entry would change */
	size_t dated_bytes;
};

struct dated {
	struct dated *next;
	const char *path;
	time_t seconds;
};

/* Without "." and empty steps, in two parts. The root itself has an empty name. */
struct entry_path {
	char whole[PATH_MAX], folder[PATH_MAX];
	const char *name;
};

static err_t read_path(const char *text, struct why *why, struct entry_path *out)
{
	size_t len = 0, name_at = 0;

	if (!text || strlen(text) >= PATH_MAX)
		return FAIL(why, ERR_LIMIT, "its path is missing or too long");
	for (size_t n; *text; text += n + (text[n] == '/')) {
		n = strcspn(text, "/");
		if (n == 0 || cursor_is(cursor_of(text, n), "."))
			continue;
		if (cursor_is(cursor_of(text, n), ".."))
			return FAIL(why, ERR_SYNTAX, "a path in an image may not hold \"..\"");
		if (len > 0)
			out->whole[len++] = '/';
		name_at = len;
		memcpy(out->whole + len, text, n);
		len += n;
	}
	out->whole[len] = '\0';
	out->name = out->whole + name_at;
	return cursor_to_text(name_at ? cursor_of(out->whole, name_at - 1) : cursor_of_text("."),
			      sizeof out->folder, out->folder);
}

static err_t too_large(const struct layer *layer, struct why *why)
{
	return FAIL(why, ERR_LIMIT,
		    "the image unpacks to more than %" PRIu64
		    " bytes; --max-bytes raises the limit",
		    layer->tree.budget->max_bytes);
}

/* Padding and headers count too, or they could keep us decompressing for days. */
static err_t next_piece(struct layer *layer, struct why *why, struct cursor *out)
{
	TRY(stream_read(&layer->stream, why, out));
	if (layer->stream.bytes > layer->tree.budget->max_bytes - layer->bytes_before)
		return too_large(layer, why);
	return ERR_NONE;
}

static la_ssize_t feed(UNUSED struct archive *archive, void *context, const void **bytes)
{
	struct layer *layer = context;
	struct cursor piece = { 0 };

	if (layer->stream_err == ERR_NONE)
		layer->stream_err = next_piece(layer, &layer->stream_why, &piece);
	*bytes = piece.at;
	return layer->stream_err == ERR_NONE ? (la_ssize_t)piece.left : ARCHIVE_FATAL;
}

static err_t damaged(const struct layer *layer)
{
	if (layer->stream_err != ERR_NONE)
		return FAIL(layer->tree.why, layer->stream_err, "%s", layer->stream_why.text);
	return FAIL(layer->tree.why, ERR_SYNTAX, "the archive is damaged: %s",
		    stream_archive_error(layer->archive));
}

static err_t set_time(struct place place, time_t seconds)
{
	const struct timespec times[2] = { { .tv_sec = seconds }, { .tv_sec = seconds } };

	return utimensat(place.folder, place.name, times, AT_SYMLINK_NOFOLLOW) < 0 ? ERR_SYS
										   : ERR_NONE;
}

static err_t make_file(struct layer *layer, struct archive_entry *entry, struct place place)
{
	struct unpack_budget *budget = layer->tree.budget;
	const la_int64_t size = archive_entry_size(entry);
	const void *bytes;
	size_t len;
	la_int64_t offset;
	int result;

	/* A sparse file's holes are in no stream, but the disk's builder will read them. */
	if (size < 0 || (uint64_t)size > budget->max_bytes - budget->bytes)
		return too_large(layer, layer->tree.why);
	budget->bytes += (uint64_t)size;

	AUTO_FD int fd = openat(place.folder, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				(archive_entry_perm(entry) & KEPT_MODE) | FILE_MODE);

	if (fd < 0)
		return ERR_SYS;
	while ((result = archive_read_data_block(layer->archive, &bytes, &len, &offset)) ==
	       ARCHIVE_OK) {
		if (lseek(fd, offset, SEEK_SET) < 0)
			return ERR_SYS;
		TRY(fd_write_all(fd, cursor_of(bytes, len)));
	}
	if (result != ARCHIVE_EOF)
		return damaged(layer);
	return ftruncate(fd, size) < 0 ? ERR_SYS : set_time(place, archive_entry_mtime(entry));
}

static err_t date_later(struct layer *layer, const char *path, time_t seconds)
{
	layer->dated_bytes += sizeof(struct dated) + strlen(path);
	if (layer->dated_bytes > MAX_DATED_BYTES)
		return ERR_NONE;

	struct dated *dated = arena_take(&layer->tree.arena, sizeof *dated);
	const char *copy = arena_copy(&layer->tree.arena, cursor_of_text(path));

	if (!dated || !copy)
		return FAIL_MEMORY(layer->tree.why);
	*dated = (struct dated){ layer->dated, copy, seconds };
	layer->dated = dated;
	return ERR_NONE;
}

static err_t make_folder(struct layer *layer, struct archive_entry *entry, struct place place,
			 const char *path)
{
	const mode_t mode = (archive_entry_perm(entry) & KEPT_MODE) | FOLDER_MODE;

	if (mkdirat(place.folder, place.name, mode) < 0 &&
	    (errno != EEXIST || fchmodat(place.folder, place.name, mode, 0) < 0))
		return ERR_SYS;
	return date_later(layer, path, archive_entry_mtime(entry));
}

static err_t make_hard_link(const struct layer *layer, const char *target, struct place place)
{
	struct entry_path path;

	TRY(read_path(target, layer->tree.why, &path));

	AUTO_FD int folder = tree_open_within(layer->tree.root, path.folder, O_PATH);

	if (folder >= 0 && linkat(folder, path.name, place.folder, place.name, 0) == 0)
		return ERR_NONE;
	if (errno == ENOENT || errno == ENOTDIR || errno == EPERM)
		return FAIL(layer->tree.why, ERR_SYNTAX,
			    "it is a hard link to \"%.200s\", which is no file in the image",
			    target);
	return ERR_SYS;
}

/* A folder over a folder keeps what is in it. In any other clash the old entry goes. */
static err_t clear(struct place place, bool for_folder)
{
	struct stat status;

	if (fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;
	return for_folder && S_ISDIR(status.st_mode) ? ERR_NONE
						     : tree_remove(place.folder, place.name);
}

static err_t make(struct layer *layer, struct archive_entry *entry, struct place place,
		  const char *path)
{
	const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
	const mode_t type = hard ? 0 : archive_entry_filetype(entry);

	TRY(clear(place, type == AE_IFDIR));
	if (hard)
		TRY(make_hard_link(layer, hard, place));
	else if (type == AE_IFREG)
		TRY(make_file(layer, entry, place));
	else if (type == AE_IFDIR)
		TRY(make_folder(layer, entry, place, path));
	else if (type != AE_IFLNK)
		return ERR_NONE;
	else if (symlinkat(soft ? soft : "", place.folder, place.name) < 0 ||
		 set_time(place, archive_entry_mtime(entry)) != ERR_NONE)
		return ERR_SYS;
	return layer_tree_claim(&layer->tree, place.folder, place.name);
}

static err_t white_out(struct layer *layer, const struct entry_path *path)
{
	const char *victim = path->name + strlen(WHITEOUT);

	if (!*victim || !strcmp(victim, ".") || !strcmp(victim, ".."))
		return FAIL(layer->tree.why, ERR_SYNTAX, "this whiteout names no entry");

	AUTO_FD int folder = tree_open_within(layer->tree.root, path->folder, O_PATH | O_DIRECTORY);

	if (folder < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	return layer_tree_white_out(&layer->tree, folder,
				    strcmp(path->name, OPAQUE) ? victim : NULL);
}

static err_t apply_entry(struct layer *layer, struct archive_entry *entry)
{
	AUTO_FD int folder = -1;
	struct entry_path path;

	TRY(layer_tree_count(&layer->tree));
	TRY(read_path(archive_entry_pathname(entry), layer->tree.why, &path));
	if (!*path.name)
		return ERR_NONE;
	if (layer->kind == UNPACK_LAYER) {
		/* What lies below a whiteout's name is the bookkeeping of aufs. */
		if (!strncmp(path.folder, WHITEOUT, strlen(WHITEOUT)) ||
		    strstr(path.folder, "/" WHITEOUT))
			return ERR_NONE;
		if (!strncmp(path.name, WHITEOUT, strlen(WHITEOUT)))
			return white_out(layer, &path);
	}
	TRY(layer_tree_open_folder(&layer->tree, path.folder, &folder));
	return make(layer, entry, (struct place){ folder, path.name }, path.whole);
}

static err_t blame(const struct layer *layer, struct archive_entry *entry, err_t err)
{
	const char *path = archive_entry_pathname(entry);
	struct why *why = layer->tree.why;

	if (err == ERR_SYS || !*why->text) {
		if (errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG || errno == ENOENT)
			err = ERR_SYNTAX;
		why_format(why, "%s", strerror(errno));
	}
	return FAIL(why, err, "cannot unpack \"%.200s\": %s", path ? path : "", why->text);
}

static void date_folders(const struct layer *layer)
{
	for (const struct dated *dated = layer->dated; dated; dated = dated->next) {
		AUTO_FD int folder = tree_open_within(layer->tree.root, dated->path,
						      O_PATH | O_DIRECTORY | O_NOFOLLOW);

		/* A later entry may have replaced it. */
		if (folder < 0 || set_time((struct place){ folder, "." }, dated->seconds))
			continue;
	}
}

static err_t apply(struct layer *layer, int fd)
{
	struct archive_entry *entry;
	struct cursor rest;
	int result;

	TRY(stream_open(fd, layer->tree.why, &layer->stream));
	if ((layer->kind == UNPACK_DEB ? archive_read_support_format_ar(layer->archive)
				       : archive_read_support_format_tar(layer->archive)) ||
	    archive_read_support_format_empty(layer->archive) ||
	    archive_read_open(layer->archive, layer, NULL, feed, NULL))
		return damaged(layer);
	/* A name that is not ASCII brings a warning, and arrives as its bytes. */
	while ((result = archive_read_next_header(layer->archive, &entry)) == ARCHIVE_OK ||
	       result == ARCHIVE_WARN) {
		const err_t err = apply_entry(layer, entry);

		if (err != ERR_NONE)
			return blame(layer, entry, err);
	}
	if (result != ARCHIVE_EOF || layer->stream_err != ERR_NONE)
		return damaged(layer);
	date_folders(layer);
	do
		TRY(next_piece(layer, layer->tree.why, &rest));
	while (rest.left > 0);
	return ERR_NONE;
}

err_t layer_apply(int archive, enum unpack_kind kind, int root, struct unpack_budget *budget,
		  struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	struct layer layer = { .tree = { .root = root, .budget = budget, .why = why },
			       .archive = archive_read_new(),
			       .kind = kind,
			       .bytes_before = budget->bytes };

	*why->text = '\0';

	const err_t err = layer.archive ? apply(&layer, archive) : FAIL_MEMORY(why);

	if (err == ERR_NONE) {
		image_digest_format(digester_finish(&layer.stream.digester), digest);
		if (budget->bytes < layer.bytes_before + layer.stream.bytes)
			budget->bytes = layer.bytes_before + layer.stream.bytes;
	}
	(void)archive_read_free(layer.archive);
	stream_close(&layer.stream);
	layer_tree_fini(&layer.tree);
	return err;
}

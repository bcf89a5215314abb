#include "base/tree.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool listing_next(struct listing *listing, struct folder_entry *out)
{
	const struct dirent64 *entry;
	struct stat status;

	do {
		if (listing->at == listing->len) {
			const ssize_t len =
				getdents64(listing->dir, listing->block, sizeof listing->block);

			/* A folder that has been removed is empty, as it is to readdir(). */
			listing->err = len < 0 && errno != ENOENT ? ERR_SYS : ERR_NONE;
			if (len <= 0)
				return false;
			listing->at = 0;
			listing->len = (size_t)len;
		}
		entry = (const void *)(listing->block + listing->at);
		listing->at += entry->d_reclen;
	} while (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0);
	*out = (struct folder_entry){ entry->d_type, entry->d_name };
	if (out->type == DT_UNKNOWN &&
	    fstatat(listing->dir, out->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		out->type = (uint8_t)IFTODT(status.st_mode);
	return true;
}

err_t tree_list(int dir, struct buf *out)
{
	struct listing listing = { .dir = dir };

	if (lseek(dir, 0, SEEK_SET) < 0)
		return ERR_SYS;
	for (struct folder_entry entry; listing_next(&listing, &entry);) {
		buf_add_u8(out, entry.type);
		buf_add_string(out, entry.name);
		if (out->len > TREE_MAX_LISTING_BYTES) {
			errno = EFBIG;
			return ERR_LIMIT;
		}
	}
	return listing.err ? listing.err : buf_status(out);
}

bool tree_next(struct cursor *listing, struct folder_entry *out)
{
	return cursor_u8(listing, &out->type) == ERR_NONE &&
	       cursor_string(listing, &out->name) == ERR_NONE;
}

err_t tree_list_names(int dir, const char *path, struct strings *out)
{
	AUTO_FD int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct listing listing = { .dir = fd };

	if (fd < 0)
		return ERR_SYS;
	for (struct folder_entry entry; listing_next(&listing, &entry);)
		TRY(strings_add(out, entry.name));
	paths_sort(out);
	return listing.err;
}

err_t tree_make(int dir, const char *path, mode_t mode)
{
	char partial[PATH_MAX];

	if (mkdirat(dir, path, mode) == 0 || errno == EEXIST)
		return ERR_NONE;
	if (errno != ENOENT || cursor_to_text(cursor_of_text(path), sizeof partial, partial))
		return ERR_SYS;
	for (char *slash = strchr(partial, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (*partial && mkdirat(dir, partial, mode) < 0 && errno != EEXIST)
			return ERR_SYS;
		*slash = '/';
	}
	return mkdirat(dir, path, mode) == 0 || errno == EEXIST ? ERR_NONE : ERR_SYS;
}

/* Unlinks all but folders, and puts those on `pending`. */
static err_t remove_files(int folder, struct strings *pending)
{
	AUTO_FD int readable = tree_open_folder(folder, ".");
	struct listing listing = { .dir = readable };

	if (readable < 0)
		return ERR_SYS;
	for (struct folder_entry entry; listing_next(&listing, &entry);)
		if (unlinkat(folder, entry.name, 0) < 0)
			TRY(errno == EISDIR ? strings_add(pending, entry.name) : ERR_SYS);
	return listing.err;
}

static err_t step_to(int *folder, const char *name)
{
	const int next = openat(*folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	fd_drop(folder);
	*folder = next;
	return next < 0 ? ERR_SYS : ERR_NONE;
}

/* One descriptor at a time, so depth costs nothing. An empty name on the stack means "go up". */
err_t tree_remove(int dir, const char *name)
{
	AUTO_STRINGS struct strings pending = { 0 };

	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return ERR_NONE;
	if (errno != EISDIR)
		return ERR_SYS;

	AUTO_FD int folder = openat(dir, *name == '/' ? "/" : ".", O_PATH | O_CLOEXEC);

	if (folder < 0)
		return ERR_SYS;
	TRY(strings_add(&pending, name));
	while (pending.count > 0) {
		const char *top = pending.items[pending.count - 1];

		if (*top) {
			if (fchmodat(folder, top, S_IRWXU, 0) < 0 && errno != EPERM)
				return ERR_SYS;
			TRY(step_to(&folder, top));
			TRY(strings_add(&pending, ""));
			TRY(remove_files(folder, &pending));
			continue;
		}
		strings_remove(&pending, pending.count - 1);
		TRY(step_to(&folder, ".."));
		if (unlinkat(pending.count == 1 ? dir : folder, pending.items[pending.count - 1],
			     AT_REMOVEDIR) < 0)
			return ERR_SYS;
		strings_remove(&pending, pending.count - 1);
	}
	return ERR_NONE;
}

static uint64_t size_of(int dir, const char *name, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;

	const bool is_folder = S_ISDIR(status.st_mode);
	AUTO_FD int folder =
		is_folder && depth <= TREE_MAX_DEPTH ? tree_open_folder(dir, name) : -1;
	/* Each name of a file bears its share. */
	uint64_t bytes = (uint64_t)status.st_blocks * S_BLKSIZE /
			 (is_folder || status.st_nlink == 0 ? 1 : status.st_nlink);

	if (folder >= 0 && tree_list(folder, &listing) == ERR_NONE)
		for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
			bytes += size_of(folder, entry.name, depth + 1);
	return bytes;
}

uint64_t tree_size(int dir, const char *name)
{
	return size_of(dir, name, 0);
}

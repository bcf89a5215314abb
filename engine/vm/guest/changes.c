/* Sends what the overlay's upper layer says has changed. The host trusts none of it. */
#include "base/files.h"
#include "vm/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { CONTENT_BYTES = 256 << 10 };

struct walk {
	struct guest *guest;
	struct buf path;
};

static void tell(const struct walk *walk, enum vm_change_kind kind, const struct stat *status,
		 const char *target)
{
	const struct vm_change change = {
		.kind = kind,
		.permissions = status->st_mode & 0777,
		.modified_seconds = status->st_mtime < 0 ? 0 : (uint64_t)status->st_mtime,
		.path = buf_text(&walk->path),
		.target = target,
	};

	vm_change_put(&walk->guest->link->out, &change);
	guest_wait_for_room(walk->guest);
}

static void send_file(const struct walk *walk, int dir, const char *name, const struct stat *status)
{
	AUTO_FD int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	struct buf *out = &walk->guest->link->out;

	tell(walk, VM_FILE, status, "");
	for (off_t sent = 0; sent < status->st_size;) {
		const off_t data = lseek(fd, sent, SEEK_DATA);
		const off_t hole = (data >= 0        ? data
				    : errno == ENXIO ? status->st_size
						     : sent) -
				   sent;
		const uint32_t skipped = hole < UINT32_MAX ? (uint32_t)hole : UINT32_MAX;
		const size_t begun = vm_frame_begin(out, VM_CONTENT, skipped);
		uint8_t *room = buf_reserve(out, CONTENT_BYTES);
		const ssize_t n = room ? pread(fd, room, skipped ? 0 : CONTENT_BYTES, sent) : -1;

		MUST(n > 0 || (n == 0 && skipped), "cannot read %s", buf_text(&walk->path));
		buf_commit(out, (size_t)n);
		vm_frame_end(out, begun);
		guest_wait_for_room(walk->guest);
		sent += skipped + n;
	}
}

static void send_link(const struct walk *walk, int dir, const char *name, const struct stat *status)
{
	char target[PATH_MAX] = "";

	MUST(readlinkat(dir, name, target, sizeof target - 1) > 0, "cannot read %s",
	     buf_text(&walk->path));
	tell(walk, VM_LINK, status, target);
}

static bool is_writable(const struct walk *walk)
{
	const struct strings *writable = &walk->guest->writable;

	for (size_t i = 0; i < writable->count; i++) {
		struct cursor rest = buf_view(&walk->path);

		if (cursor_eat(&rest, writable->items[i]) && (rest.left == 0 || rest.at[0] == '/'))
			return true;
	}
	return false;
}

static void send_folder(struct walk *walk, int dir, unsigned depth, bool whole);

/* A folder that was made anew, or renamed, keeps nothing of what had that name. */
static void enter_folder(struct walk *walk, int dir, const char *name, const struct stat *status,
			 unsigned depth, bool whole)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	AUTO_FD int folder = openat(dir, name, flags);

	if (!whole && (fgetxattr(folder, "trusted.overlay.opaque", NULL, 0) > 0 ||
		       fgetxattr(folder, "trusted.overlay.redirect", NULL, 0) > 0)) {
		tell(walk, VM_REMOVED, status, "");
		fd_drop(&folder);
		folder = openat(walk->guest->files_fd, buf_text(&walk->path) + 1, flags);
		whole = true;
	}
	if (is_writable(walk))
		tell(walk, VM_FOLDER, status, "");
	if (depth < VM_MAX_DEPTH)
		send_folder(walk, folder, depth + 1, whole);
}

static void send_entry(struct walk *walk, int dir, const char *name, unsigned depth, bool whole)
{
	struct stat status;

	MUST(fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0, "cannot look at %s",
	     buf_text(&walk->path));
	if (S_ISDIR(status.st_mode))
		enter_folder(walk, dir, name, &status, depth, whole);
	else if (!is_writable(walk))
		return;
	else if (S_ISREG(status.st_mode))
		send_file(walk, dir, name, &status);
	else if (S_ISLNK(status.st_mode))
		send_link(walk, dir, name, &status);
	else /* a whiteout, or a special file, which no patch can hold */
		tell(walk, VM_REMOVED, &status, "");
}

/* `dir` is a folder of the upper layer or, if `whole`, of the overlay itself. */
static void send_folder(struct walk *walk, int dir, unsigned depth, bool whole)
{
	struct listing listing = { .dir = dir };

	for (struct folder_entry entry; listing_next(&listing, &entry);) {
		const size_t len = path_push(&walk->path, entry.name);

		MUST(!walk->path.failed, "out of memory");
		if (walk->path.len < PATH_MAX)
			send_entry(walk, dir, entry.name, depth, whole);
		buf_truncate(&walk->path, len);
	}
	MUST(listing.err == ERR_NONE, "cannot list %s", buf_text(&walk->path));
}

void guest_send_changes(struct guest *guest)
{
	struct walk walk = { .guest = guest };

	send_folder(&walk, guest->upper_fd, 1, false);
	fd_drop(&guest->upper_fd);
	buf_fini(&walk.path);
}

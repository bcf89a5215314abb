/*
 * Sends, in rounds, what the overlay's upper layer says has changed. The host trusts none of it.
 * The job runs on meanwhile, so any entry may change or vanish between two calls.
 */
#include "base/clock.h"
#include "base/files.h"
#include "vm/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	CONTENT_BYTES = 256 << 10,
	/* A file that keeps changing is sent at about 4 MiB a second, whatever its size. */
	RESENT_BYTES_PER_MS = 4 << 10,
	MAX_PASSES = 3,
	LEAST_PAUSE_MS = 1000,
	/* So that looking for changes takes a tenth of an idle guest's time at most. */
	PAUSE_PER_SEARCH = 9,
};

struct walk {
	struct guest *guest;
	struct buf path;
	bool last;   /* the job has ended, so nothing can wait for another round */
	bool checks; /* this pass reads the files that have not settled */
	bool changed;
	uint64_t reading_ms, bytes;
};

/* The next round tries again, if there is one. */
static void pass_over(const struct walk *walk)
{
	MUST(!walk->last, "cannot read %s", buf_text(&walk->path));
}

static void tell(struct walk *walk, enum vm_change_kind kind, const struct stat *status,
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
	walk->changed = true;
	walk->bytes += VM_ENTRY_BYTES;
	guest_attend(walk->guest, walk->path.len);
}

/* Not one that was moved or replaced: the host would be left with a part of it, or with none. */
static bool is_deleted(int dir, const char *name, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink == 0 &&
	       (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode));
}

/* Gives the checksum of its bytes, and sends them too if `sends`. */
static uint64_t read_file(struct walk *walk, int dir, struct sent *file, int fd, off_t size,
			  bool sends)
{
	struct buf *out = &walk->guest->link->out;
	uint64_t checksum = 0;

	for (off_t at = 0; at < size;) {
		const off_t data = lseek(fd, at, SEEK_DATA);
		const off_t hole = MIN(data >= 0 ? data : errno == ENXIO ? size : at, size) - at;
		const uint32_t skipped = hole < UINT32_MAX ? (uint32_t)hole : UINT32_MAX;
		const size_t wanted = skipped ? 0 : (size_t)MIN(size - at, CONTENT_BYTES);
		const size_t begun = vm_frame_begin(out, VM_CONTENT, skipped);
		uint8_t *room = buf_reserve(out, wanted);

		MUST(room, "out of memory");

		const ssize_t n = pread(fd, room, wanted, at);

		if (n < 0 || (n == 0 && !skipped)) {
			buf_truncate(out, begun);
			pass_over(walk);
			break;
		}
		checksum = sent_checksum(checksum + skipped, cursor_of(room, (size_t)n));
		buf_commit(out, (size_t)n);
		vm_frame_end(out, begun);
		if (!sends)
			buf_truncate(out, begun);
		walk->bytes += sends ? (uint64_t)n : 0;
		guest_attend(walk->guest, sends ? (size_t)n : 0);
		at += skipped + n;
		/* The job gets its room back only when we let go of it. */
		if (at < size && is_deleted(dir, file->name, fd)) {
			file->gone = true;
			file->inode = 0; /* a new file of this name may get the same number */
			break;
		}
	}
	return checksum;
}

/*
 * A file's times do not show a write that was under way as we read, one in the same tick, or one
 * through mmap(). So its bytes are compared until they have stayed the same, and again at the end.
 */
static bool is_due(const struct walk *walk, const struct sent *file, const struct stat *status)
{
	if (walk->last || file->kind != VM_FILE || file->inode != status->st_ino)
		return true;
	return clock_ms() >= file->due_ms &&
	       (file->stamp != sent_stamp(status) || (walk->checks && !file->settled));
}

static void send_file(struct walk *walk, int dir, struct sent *file)
{
	const uint64_t began_ms = clock_ms();
	struct stat status;
	AUTO_FD int fd = tree_open_regular(dir, file->name, &status);

	if (fd < 0) {
		walk->changed = true;
		pass_over(walk);
		return;
	}

	const uint64_t bytes_before = walk->bytes;

	file->settled = file->stamp == sent_stamp(&status) &&
			file->checksum == read_file(walk, dir, file, fd, status.st_size, false);
	if (!file->settled) {
		tell(walk, VM_FILE, &status, "");
		sent_become(file, VM_FILE);
		file->stamp = sent_stamp(&status);
		file->inode = status.st_ino;
		file->checksum = read_file(walk, dir, file, fd, status.st_size, true);
	}
	file->due_ms = clock_ms() + (walk->bytes - bytes_before) / RESENT_BYTES_PER_MS;
	walk->reading_ms += clock_ms() - began_ms;
}

static void send_link(struct walk *walk, int dir, struct sent *link, const struct stat *status)
{
	char target[PATH_MAX] = "";

	if (readlinkat(dir, link->name, target, sizeof target - 1) <= 0) {
		pass_over(walk);
		return;
	}

	const uint64_t stamp = sent_checksum(sent_stamp(status), cursor_of_text(target));

	if (link->stamp == stamp)
		return;
	tell(walk, VM_LINK, status, target);
	sent_become(link, VM_LINK);
	link->stamp = stamp;
}

static bool is_writable(const struct walk *walk)
{
	return paths_hold(&walk->guest->writable, buf_text(&walk->path));
}

/* The folder at hand as it is below `root`, by a way with no link. */
static int open_below(const struct walk *walk, int root)
{
	const char *name;
	AUTO_FD int parent = tree_open_parent(root, buf_text(&walk->path) + 1, false, &name);

	return parent < 0 ? -1 : tree_open_folder(parent, name);
}

/* So that those of the packed entries which the folder no longer has are found to be gone. */
static void add_packed(const struct walk *walk, struct sent *folder)
{
	AUTO_FD int packed = open_below(walk, walk->guest->packed_fd);
	AUTO_STRINGS struct strings names = { 0 };

	MUST(packed >= 0 ? tree_list_names(packed, ".", &names) == ERR_NONE
			 : errno == ENOENT || errno == ENOTDIR || errno == ELOOP,
	     "cannot list %s as it was", buf_text(&walk->path));
	sent_add(folder, &names);
	folder->packed = false;
}

static void send_folder(struct walk *walk, int dir, struct sent *folder, unsigned depth,
			bool whole);

/* A folder that was made anew, or renamed, keeps nothing of what had that name. */
static void enter_folder(struct walk *walk, int dir, struct sent *folder, const struct stat *status,
			 unsigned depth, bool whole)
{
	AUTO_FD int fd = tree_open_folder(dir, folder->name);

	if (!whole && (fgetxattr(fd, "trusted.overlay.opaque", NULL, 0) > 0 ||
		       fgetxattr(fd, "trusted.overlay.redirect", NULL, 0) > 0)) {
		fd_drop(&fd);
		fd = open_below(walk, walk->guest->files_fd);
		whole = true;
	}
	if (fd < 0) {
		walk->changed = true;
		pass_over(walk);
		return;
	}
	if (folder->stamp != sent_stamp(status) && is_writable(walk))
		tell(walk, VM_FOLDER, status, "");
	sent_become(folder, VM_FOLDER);
	folder->stamp = sent_stamp(status);
	if (depth >= VM_MAX_DEPTH)
		return;
	if (whole && folder->packed)
		add_packed(walk, folder);
	send_folder(walk, fd, folder, depth + 1, whole);
}

static void send_entry(struct walk *walk, int dir, struct sent *entry, unsigned depth, bool whole)
{
	const bool was_there = !entry->gone && !(entry->known && entry->kind == VM_REMOVED);
	struct stat status = { .st_mode = 0 };

	if (fstatat(dir, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT) {
		pass_over(walk);
		return;
	}
	/* A whiteout counts as gone, and so does a special file, which no patch can hold. */
	entry->gone =
		!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode);
	walk->changed |= entry->gone && was_there;
	/* While it has a name here it is remembered, or each round would remove it again. */
	entry->listed = status.st_mode != 0;
	if (S_ISDIR(status.st_mode))
		enter_folder(walk, dir, entry, &status, depth, whole);
	else if (S_ISREG(status.st_mode) && is_due(walk, entry, &status) && is_writable(walk))
		send_file(walk, dir, entry);
	else if (S_ISLNK(status.st_mode) && is_writable(walk))
		send_link(walk, dir, entry, &status);
}

/* `dir` is a folder of the upper layer or, if `whole`, of the overlay itself. */
static void send_folder(struct walk *walk, int dir, struct sent *folder, unsigned depth, bool whole)
{
	AUTO_STRINGS struct strings names = { 0 };

	if (tree_list_names(dir, ".", &names) != ERR_NONE) {
		pass_over(walk);
		return;
	}
	sent_add(folder, &names);
	strings_fini(&names);
	for (size_t i = 0; i < folder->count; i++) {
		const size_t len = path_push(&walk->path, folder->children[i].name);

		MUST(!walk->path.failed, "out of memory");
		if (walk->path.len < PATH_MAX)
			send_entry(walk, dir, &folder->children[i], depth, whole);
		buf_truncate(&walk->path, len);
		guest_attend(walk->guest, 0);
	}
}

/* Last, so that a host which is killed as it writes the round has lost no file that was moved. */
static void send_removals(struct walk *walk, struct sent *folder)
{
	for (size_t i = 0; i < folder->count; i++) {
		struct sent *entry = &folder->children[i];
		const size_t len = path_push(&walk->path, entry->name);

		MUST(!walk->path.failed, "out of memory");
		if (!entry->gone) {
			send_removals(walk, entry);
		} else if (!(entry->known && entry->kind == VM_REMOVED) && is_writable(walk)) {
			tell(walk, VM_REMOVED, &(struct stat){ 0 }, "");
			sent_become(entry, VM_REMOVED);
		}
		entry->gone &= !entry->listed;
		buf_truncate(&walk->path, len);
	}
	sent_prune(folder);
}

/* Another pass may send all of it again, and the host limits a round by the disk's size. */
static bool has_room_for_pass(const struct walk *walk)
{
	struct statvfs disk;

	return fstatvfs(walk->guest->upper_fd, &disk) == 0 &&
	       walk->bytes < disk.f_blocks * disk.f_frsize / 4;
}

uint64_t guest_send_round(struct guest *guest, bool last)
{
	struct walk walk = { .guest = guest, .last = last };
	uint64_t search_ms = 0;

	/* One pass misses a file that moves against it, or the objects of a commit made meanwhile.
	 */
	for (unsigned pass = 0; pass < (last ? 1 : MAX_PASSES); pass++) {
		const uint64_t began_ms = clock_ms();

		walk.checks = pass == 0;
		walk.changed = false;
		walk.reading_ms = 0;
		send_folder(&walk, guest->upper_fd, &guest->sent, 1, false);
		search_ms = clock_ms() - began_ms - walk.reading_ms;
		if (!walk.changed || !has_room_for_pass(&walk))
			break;
	}
	send_removals(&walk, &guest->sent);
	if (last || walk.bytes > 0)
		vm_frame_put(&guest->link->out, last ? VM_DONE : VM_ROUND, 0, cursor_of("", 0));
	buf_fini(&walk.path);
	return clock_ms() + MAX(LEAST_PAUSE_MS, PAUSE_PER_SEARCH * search_ms);
}

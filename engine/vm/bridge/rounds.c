#include "vm/bridge/rounds.h"

#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

enum { STORE_STEP_BYTES = 256 << 10 };

void vm_rounds_init(struct vm_rounds *rounds, const struct strings *writable, uint64_t max_bytes,
		    int store_fd)
{
	*rounds = (struct vm_rounds){ .writable = writable,
				      .max_bytes = max_bytes,
				      .store_fd = store_fd };
	/* The clock that files get their times from. */
	(void)clock_gettime(CLOCK_REALTIME_COARSE, &rounds->began);
	vm_changes_init(&rounds->changes, writable);
}

void vm_rounds_fini(struct vm_rounds *rounds)
{
	vm_changes_fini(&rounds->changes);
	fd_drop(&rounds->store_fd);
	buf_fini(&rounds->unstored);
}

static err_t spend(struct vm_rounds *rounds, uint64_t bytes)
{
	if (bytes > rounds->max_bytes - rounds->round_bytes)
		return ERR_LIMIT;
	rounds->round_bytes += bytes;
	return ERR_NONE;
}

static err_t check_change(struct vm_rounds *rounds, struct cursor body)
{
	struct vm_change change;

	TRY(vm_change_get(body, &change));
	if (!paths_hold(rounds->writable, change.path))
		return ERR_REFUSED;
	rounds->in_file = change.kind == VM_FILE;
	return spend(rounds, change.kind == VM_REMOVED    ? VM_FRAME_HEAD_BYTES + body.left
			     : body.left > VM_ENTRY_BYTES ? body.left
							  : VM_ENTRY_BYTES);
}

static err_t check_content(struct vm_rounds *rounds, uint32_t hole_bytes, struct cursor bytes)
{
	if (!rounds->in_file || (hole_bytes == 0 && bytes.left == 0))
		return ERR_SYNTAX;
	return spend(rounds, VM_FRAME_HEAD_BYTES + bytes.left + (hole_bytes ? VM_ENTRY_BYTES : 0));
}

static err_t store(struct vm_rounds *rounds)
{
	TRY(buf_status(&rounds->unstored));
	if (fd_write_all(rounds->store_fd, buf_view(&rounds->unstored)) != ERR_NONE)
		return ERR_SYS;
	buf_truncate(&rounds->unstored, 0);
	return ERR_NONE;
}

static err_t write_frames(struct vm_rounds *rounds, struct buf *frames)
{
	struct cursor rest = buf_view(frames);

	for (struct vm_frame frame; vm_frame_read(&rest, &frame) == ERR_NONE;)
		TRY(vm_changes_take(&rounds->changes, &frame));
	buf_consume(frames, frames->len - rest.left);
	return ERR_NONE;
}

static err_t write_round(struct vm_rounds *rounds)
{
	AUTO_BUF struct buf frames = { 0 };
	const int fd = rounds->store_fd;

	TRY(store(rounds));
	for (off_t at = 0;;) {
		uint8_t *room = buf_reserve(&frames, STORE_STEP_BYTES);
		const ssize_t n = room ? pread(fd, room, STORE_STEP_BYTES, at) : -1;

		if (n <= 0)
			return n < 0 || ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0
				       ? ERR_SYS
				       : ERR_NONE;
		/* So that the round does not take its room twice. */
		(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, n);
		at += n;
		buf_commit(&frames, (size_t)n);
		TRY(write_frames(rounds, &frames));
	}
}

/* What we wrote at or below `name`, and is still there. A guest cannot choose a ctime. */
static uint64_t measure(const struct vm_rounds *rounds, int dir, const char *name, unsigned depth)
{
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;

	const bool is_ours = status.st_ctim.tv_sec != rounds->began.tv_sec
				     ? status.st_ctim.tv_sec > rounds->began.tv_sec
				     : status.st_ctim.tv_nsec >= rounds->began.tv_nsec;
	const bool enters = S_ISDIR(status.st_mode) && depth < VM_MAX_DEPTH;
	AUTO_FD int folder = enters ? tree_open_folder(dir, name) : -1;
	struct listing listing = { .dir = folder };
	uint64_t bytes = is_ours ? VM_ENTRY_BYTES + (uint64_t)status.st_blocks * S_BLKSIZE : 0;

	for (struct folder_entry entry; folder >= 0 && listing_next(&listing, &entry);)
		bytes += measure(rounds, folder, entry.name, depth + 1);
	return bytes;
}

static bool lies_in_another(const struct strings *paths, size_t index)
{
	for (size_t i = 0; i < paths->count; i++) {
		const char *rest = path_within(paths->items[index], paths->items[i]);

		if (rest && (*rest || i < index))
			return true;
	}
	return false;
}

/* Rounds replace one another's files, so their sum only tells when to look. */
static err_t check_held(struct vm_rounds *rounds)
{
	rounds->held_bytes += rounds->round_bytes;
	rounds->round_bytes = 0;
	if (rounds->held_bytes <= rounds->max_bytes)
		return ERR_NONE;
	rounds->held_bytes = 0;
	for (size_t i = 0; i < rounds->writable->count; i++)
		if (!lies_in_another(rounds->writable, i))
			rounds->held_bytes +=
				measure(rounds, AT_FDCWD, rounds->writable->items[i], 0);
	return rounds->held_bytes > rounds->max_bytes ? ERR_LIMIT : ERR_NONE;
}

err_t vm_rounds_take(struct vm_rounds *rounds, const struct vm_frame *frame)
{
	const bool ends = frame->type != VM_CHANGE && frame->type != VM_CONTENT;

	if (ends && frame->body.left > 0)
		return ERR_SYNTAX;
	if (!ends)
		TRY(frame->type == VM_CHANGE ? check_change(rounds, frame->body)
					     : check_content(rounds, frame->id, frame->body));
	vm_frame_put(&rounds->unstored, frame->type, frame->id, frame->body);
	if (!ends)
		return rounds->unstored.len < STORE_STEP_BYTES ? buf_status(&rounds->unstored)
							       : store(rounds);
	rounds->in_file = false;
	TRY(write_round(rounds));
	return check_held(rounds);
}

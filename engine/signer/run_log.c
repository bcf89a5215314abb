#include "signer/run_log.h"

#include "base/replace.h"
#include "record/files.h"
#include "record/line.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#define LOG_FILE "runs.log"
#define CHECKPOINT_FILE "checkpoint"

enum { CHECKPOINT_MAX_BYTES = 1024 };

void run_log_fini(struct run_log *run_log)
{
	buf_fini(&run_log->leaves);
}

static const struct digest *leaves_of(const struct run_log *run_log)
{
	return (const struct digest *)buf_view(&run_log->leaves).at;
}

static uint64_t size_of(const struct run_log *run_log)
{
	return run_log->leaves.len / sizeof(struct digest);
}

int run_log_open_file(const struct store *store)
{
	return files_open_growing(store->folder, LOG_FILE);
}

static err_t write_entry(int fd, struct cursor entry)
{
	AUTO_BUF struct buf line = { 0 };

	buf_addf(&line, "%.*s\n", CURSOR_ARGS(entry));
	TRY(buf_status(&line));
	TRY(files_drop_torn_line(fd));
	return fd_write_all(fd, buf_view(&line));
}

err_t run_log_append(int fd, struct cursor entry)
{
	TRY(files_lock(fd, LOCK_EX));

	const err_t err = write_entry(fd, entry);

	(void)flock(fd, LOCK_UN);
	return err;
}

static err_t add_leaf(struct cursor entry, void *context)
{
	const struct digest leaf = merkle_leaf(entry);
	struct run_log *run_log = context;

	buf_add(&run_log->leaves, &leaf, sizeof leaf);
	return buf_status(&run_log->leaves);
}

static err_t read_leaves(int fd, struct run_log *run_log)
{
	struct line_feed lines = { .take = add_leaf, .context = run_log };
	off_t end;

	TRY(files_whole_lines(fd, &end));

	const err_t err = files_stream(fd, 0, end, line_feed_add, &lines);

	buf_fini(&lines.partial);
	return err;
}

/* A log must never sign two checkpoints that no consistency proof can join. */
static err_t check_not_rewritten(const struct store *store, const struct run_log *run_log,
				 struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	struct checkpoint last;

	if (fd_read_file(store->folder, CHECKPOINT_FILE, CHECKPOINT_MAX_BYTES, &text) != ERR_NONE)
		return errno == ENOENT ? ERR_NONE
				       : FAIL_SYS(why, "cannot read %s/checkpoint", store->path);

	struct cursor note = buf_view(&text);

	if (checkpoint_read(&note, &last) == ERR_NONE && last.head.size <= size_of(run_log)) {
		const struct digest root = merkle_root_of(leaves_of(run_log), last.head.size);

		if (digest_equal(&root, &last.head.root))
			return ERR_NONE;
	}
	return FAIL(why, ERR_SYNTAX,
		    "%s/" LOG_FILE " no longer matches what was signed: restore it, or move that "
		    "folder away to start a new log with a new key",
		    store->path);
}

static err_t enter(int fd, struct cursor entry, struct run_log *run_log, uint64_t *index)
{
	const struct digest leaf = merkle_leaf(entry);

	for (*index = 0; *index < size_of(run_log); ++*index)
		if (digest_equal(&leaves_of(run_log)[*index], &leaf))
			return ERR_NONE;
	TRY(add_leaf(entry, run_log));
	return write_entry(fd, entry);
}

static err_t sign(const struct store *store, const struct run_log *run_log, struct buf *note)
{
	const struct tree_head head = { size_of(run_log),
					merkle_root_of(leaves_of(run_log), size_of(run_log)) };

	TRY(key_sign_checkpoint(&store->key, cursor_of_text(store->key.public.name), &head, note));
	return replacement_write(store->folder, CHECKPOINT_FILE, buf_view(note), true);
}

err_t run_log_prove(const struct store *store, struct cursor entry, struct why *why,
		    struct run_log *run_log, struct buf *out)
{
	AUTO_FD int fd = run_log_open_file(store);
	AUTO_BUF struct buf note = { 0 };
	struct proof proof;
	uint64_t index;

	if (fd < 0 || files_lock(fd, LOCK_EX) != ERR_NONE || read_leaves(fd, run_log) != ERR_NONE)
		return FAIL_SYS(why, "cannot read %s/" LOG_FILE, store->path);
	TRY(check_not_rewritten(store, run_log, why));
	if (enter(fd, entry, run_log, &index) != ERR_NONE || fsync(fd) < 0 ||
	    sign(store, run_log, &note) != ERR_NONE)
		return FAIL_SYS(why, "cannot add to %s/" LOG_FILE, store->path);
	fd_drop(&fd);
	merkle_prove_inclusion(leaves_of(run_log), size_of(run_log), index, &proof);
	buf_addf(out, NOTE_PROOF_PREFIX "%" PRIu64 "\n", index);
	proof_write(&proof, out);
	buf_add_cursor(out, buf_view(&note));
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

err_t run_log_prove_growth(const struct run_log *run_log, uint64_t old_size, struct buf *out)
{
	struct proof proof;

	if (old_size > size_of(run_log))
		return ERR_LIMIT;
	merkle_prove_consistency(leaves_of(run_log), size_of(run_log), old_size, &proof);
	proof_write(&proof, out);
	return buf_status(out);
}

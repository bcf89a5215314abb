/* The job's files are read by a confined child, which hands back their bytes and no more. */
#include "base/files.h"
#include "changes/lfs_pointer.h"
#include "changes/patch.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "confine/call.h"
#include "live/pair.h"

#include <fcntl.h>
#include <stdlib.h>

enum { BATCH_FILES = 2000, BATCH_BYTES = 64 << 20, HEAD_BYTES = 9 };

enum fitness { FIT, UNREADABLE, TOO_LARGE, POINTER, IN_WORKTREE, FITNESSES };

static const char *const unfit_reasons[FITNESSES] = {
	[UNREADABLE] = "it is unreadable in the box",
	[TOO_LARGE] = "it is over 128 MiB in the box",
	[POINTER] = "the box has a Git LFS pointer in its place",
	[IN_WORKTREE] = "", /* its work is collected as commits */
};

struct peek {
	const struct pair *pair;
	int root;
	char *const *paths;
	size_t count;
};

void batch_fini(struct batch *batch)
{
	free(batch->items);
	for (size_t i = 0; i < COUNT_OF(batch->answers); i++)
		buf_fini(&batch->answers[i]);
	arena_fini(&batch->arena);
}

static bool is_in_new_worktree(const struct peek *peek, const char *path)
{
	AUTO_BUF struct buf folder = { 0 };

	buf_add_text(&folder, path);
	for (path_pop(&folder); folder.len > 0; path_pop(&folder)) {
		const size_t len = path_push(&folder, ".git");
		AUTO_BUF struct buf pointer = { 0 };
		uint32_t mode;

		if (scan_read(peek->root, buf_text(&folder), &mode, &pointer) == ERR_NONE &&
		    strstr(buf_text(&pointer), "/worktrees/")) {
			const struct start *start = &peek->pair->start;

			buf_truncate(&folder, len + 1);

			const size_t at = start_seek(start, buf_text(&folder));

			return at == start->count ||
			       strncmp(start->files[at].path, buf_text(&folder), folder.len) != 0;
		}
		buf_truncate(&folder, len);
	}
	return false;
}

static enum fitness read_one(const struct peek *peek, const char *path, uint32_t *mode,
			     struct buf *bytes)
{
	const struct version base = pair_base(peek->pair, path);
	const err_t err = scan_read(peek->root, path, mode, bytes);
	struct lfs_pointer pointer;

	if (err != ERR_NONE)
		return err == ERR_LIMIT ? TOO_LARGE : UNREADABLE;
	if (base.mode && lfs_pointer_read(buf_view(bytes), &pointer) &&
	    !lfs_pointer_read(base.bytes, &pointer))
		return POINTER;
	return *mode && !base.mode && is_in_new_worktree(peek, path) ? IN_WORKTREE : FIT;
}

static err_t read_all(void *context, UNUSED struct why *why, struct buf *answer)
{
	const struct peek *peek = context;

	for (size_t i = 0; i < peek->count && answer->len < BATCH_BYTES; i++) {
		AUTO_BUF struct buf bytes = { 0 };
		uint32_t mode;
		const enum fitness fitness = read_one(peek, peek->paths[i], &mode, &bytes);

		if (fitness != FIT)
			buf_truncate(&bytes, 0);
		buf_add_u8(answer, (uint8_t)fitness);
		buf_add_u32(answer, fitness == FIT ? mode : 0);
		buf_add_u32(answer, (uint32_t)bytes.len);
		buf_add_cursor(answer, buf_view(&bytes));
	}
	return ERR_NONE;
}

static err_t ask(struct peek peek, enum grant_access access, struct buf *answer)
{
	const struct grant root = { access, NULL, peek.root };
	const struct confined_call call = { .confinement = { HELPER_WALKER, &root, 1 },
					    .work = read_all,
					    .context = &peek,
					    .max_answer_bytes =
						    BATCH_BYTES + HEAD_BYTES + PATCH_MAX_FILE_BYTES,
					    .max_ms = COLLECT_MAX_MS };

	return confine_call(&call, peek.pair->why, answer);
}

static err_t take_one(struct cursor *answer, struct version *version, const char **unfit)
{
	uint8_t fitness;

	TRY(cursor_u8(answer, &fitness));
	TRY(cursor_u32(answer, &version->mode));
	TRY(cursor_counted(answer, sizeof(uint32_t), &version->bytes));
	if (fitness >= FITNESSES || version->bytes.left > PATCH_MAX_FILE_BYTES ||
	    (version->mode ? start_mode_of(version->mode) != version->mode
			   : version->bytes.left > 0))
		return ERR_SYNTAX;
	*unfit = unfit_reasons[fitness];
	return ERR_NONE;
}

static err_t take_all(const struct pair *pair, char *const *paths, size_t count, struct batch *out)
{
	struct cursor own = buf_view(&out->answers[0]), shown = buf_view(&out->answers[1]);

	for (; out->count < count && own.left > 0 && (shown.left > 0 || !pair->is_overlay);
	     out->count++) {
		struct item *item = &out->items[out->count];
		const char *unused;

		item->path = paths[out->count];
		TRY(take_one(&own, &item->job, &item->unfit));
		if (pair->is_overlay)
			TRY(take_one(&shown, &item->shown, &unused));
		if (!pair->is_overlay || item->job.mode)
			item->shown = item->job;
	}
	return out->count > 0 ? ERR_NONE : ERR_SHORT;
}

/* The view is read first: then what it has and the upper layer lacks is not the job's. */
err_t peek_batch(struct pair *pair, char *const *paths, size_t count, struct batch *out)
{
	struct peek peek = { pair, pair->attachment->view_fd, paths,
			     count < BATCH_FILES ? count : BATCH_FILES };

	out->items = calloc(peek.count, sizeof *out->items);
	if (!out->items)
		return FAIL_MEMORY(pair->why);
	if (pair->is_overlay)
		TRY(ask(peek, GRANT_ROOT, &out->answers[1]));
	peek.root = pair->roots[SIDE_BOX];
	TRY(ask(peek, GRANT_READ, &out->answers[0]));
	if (take_all(pair, paths, peek.count, out) != ERR_NONE)
		return FAIL(pair->why, ERR_CLOSED, "cannot read the box's files");
	return ERR_NONE;
}

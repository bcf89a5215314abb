/* One batch of the checkout's changes, into the box: screened, merged, recorded, then written. */
#include "base/files.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/patch_path.h"
#include "live/pair.h"

#include <fcntl.h>
#include <stdio.h>

/* Pieces overlap by more than any form of a secret's value takes. */
enum { SCAN_OVERLAP_BYTES = 1 << 20, MAX_MERGED_BYTES = 256 << 20 };

struct sending {
	struct pair *pair;
	struct batch *batch;
	struct merge merge;
	struct item **items; /* one for each of the merge's files */
	struct placement *placements;
	size_t *placed; /* the file of each */
	size_t placement_count;
};

static void sending_fini(struct sending *s)
{
	merge_fini(&s->merge);
	free(s->items);
	free(s->placements);
	free(s->placed);
}

static bool is_screened(struct pair *pair, const struct merge_file *file, struct item *item)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(pair->roots[SIDE_CHECKOUT], file->path, false, &name);

	item->is_withheld = screen_hides(pair->screen, file->path, false);
	/* The screen may have read the file, and must have seen the bytes that go in. */
	item->has_moved = !item->is_withheld && file->ours.mode && file->outcome != MERGE_APART &&
			  !checkout_holds(dir, name, file->ours.mode, file->ours.bytes);
	return item->is_withheld || item->has_moved;
}

static err_t add_changed(struct sending *s, struct item *item)
{
	struct pair *pair = s->pair;
	struct merge *merge = &s->merge;
	struct why *why = merge->why, failure;

	if (item->is_in_conflict || !pair_follows(pair, SIDE_CHECKOUT, item->path, false))
		return ERR_NONE;
	if (merge->read_bytes > MAX_MERGED_BYTES) {
		item->has_moved = true;
		return ERR_NONE;
	}
	merge->why = &failure;

	const err_t err = merge_add(merge, item->path, pair_base(pair, item->path), item->job);

	merge->why = why;
	if (err != ERR_NONE) {
		item->held = item->held ?: "yours is unreadable";
		return ERR_NONE;
	}

	const struct merge_file *file = &merge->files[--merge->count];

	if (version_equal(file->ours, file->base) || is_screened(pair, file, item))
		return ERR_NONE;
	if (file->outcome == MERGE_APART || item->unfit)
		item->held = item->unfit ?: file->detail;
	else
		s->items[merge->count++] = item;
	return ERR_NONE;
}

static err_t holds_secret(struct pair *pair, struct cursor bytes, bool *found)
{
	uint8_t answer = 0;

	while (!answer && bytes.left > 0) {
		const bool is_last = bytes.left <= LIVE_MAX_SCAN_BYTES;

		TRY(attachment_ask(pair->attachment, LIVE_SCAN,
				   cursor_of(bytes.at, is_last ? bytes.left : LIVE_MAX_SCAN_BYTES),
				   pair->why, &answer));
		TRY(cursor_skip(&bytes,
				is_last ? bytes.left : LIVE_MAX_SCAN_BYTES - SCAN_OVERLAP_BYTES));
	}
	*found = answer;
	return ERR_NONE;
}

static err_t drop_secrets(struct sending *s)
{
	struct merge *merge = &s->merge;
	size_t kept = 0;

	for (size_t i = 0; i < merge->count; i++) {
		bool in_name, in_bytes;

		TRY(holds_secret(s->pair, cursor_of_text(merge->files[i].path), &in_name));
		TRY(holds_secret(s->pair, merge->files[i].ours.bytes, &in_bytes));
		/* Such a name must stay out of the record too. */
		s->items[i]->is_withheld = in_name;
		if (in_bytes && !in_name)
			s->items[i]->held = "yours holds a secret's value";
		if (in_name || in_bytes)
			continue;
		s->items[kept] = s->items[i];
		merge->files[kept++] = merge->files[i];
	}
	merge->count = kept;
	return ERR_NONE;
}

static bool can_go_in(const struct merge_file *file, bool marks)
{
	return file->outcome == MERGE_CLEAN || (file->outcome == MERGE_MARKED && marks);
}

static err_t hold_conflict(struct sending *s, const struct merge_file *file, struct item *item)
{
	AUTO_BUF struct buf text = { 0 };

	buf_addf(&text, "in conflict (%s)", file->detail ? file->detail : "part of a rename");
	item->held = text.failed ? NULL : arena_copy(&s->batch->arena, buf_view(&text));
	item->is_in_conflict = true;
	return item->held ? ERR_NONE : FAIL_MEMORY(s->pair->why);
}

/* It gets the user's permissions, and the folders that the user has stay. */
static err_t add_placement(struct sending *s, size_t number)
{
	const struct merge_file *file = &s->merge.files[number];
	struct cursor levels;
	uint16_t bits = 0644;

	if (permissions_read(s->pair->roots[SIDE_CHECKOUT], file->path, &s->batch->arena, &levels))
		return FAIL_MEMORY(s->pair->why);

	const size_t known = levels.left / sizeof bits;

	if (cursor_skip(&levels, path_depth(file->path) * sizeof bits) == ERR_NONE &&
	    cursor_u16(&levels, &bits) != ERR_NONE)
		bits = 0644;

	const mode_t plain = (bits & 0666) | S_IRUSR;

	s->placed[s->placement_count] = number;
	s->placements[s->placement_count++] = (struct placement){
		.path = file->path,
		.old = s->items[number]->shown,
		.new = file->result,
		.permissions = file->result.mode == PATCH_MODE_PROGRAM ? plain | (plain & 0444) >> 2
								       : plain,
		.kept_folders = known,
		.is_old_name = file->renamed && !file->result.mode,
	};
	return ERR_NONE;
}

/* The two ends of a rename go together, or the job's edit would have no file to be in. */
static err_t choose(struct sending *s, bool marks)
{
	const struct merge *merge = &s->merge;
	bool breaks_rename = false;

	for (size_t i = 0; i < merge->count; i++)
		breaks_rename |= merge->files[i].renamed && !can_go_in(&merge->files[i], marks);
	for (size_t i = 0; i < merge->count; i++) {
		const struct merge_file *file = &merge->files[i];

		if (!can_go_in(file, marks) || (file->renamed && breaks_rename))
			TRY(hold_conflict(s, file, s->items[i]));
		else if (!version_equal(file->result, file->theirs))
			TRY(add_placement(s, i));
	}
	return ERR_NONE;
}

static void record_placement(struct sending *s, const struct merge_file *file)
{
	const struct digest digest = digest_of(file->result.bytes);
	AUTO_BUF struct buf fields = { 0 };
	char mode[16], sha256[DIGEST_HEX_SIZE] = "";

	if (file->result.mode)
		digest_format(&digest, sha256);
	(void)snprintf(mode, sizeof mode, "%06o", file->result.mode);
	fields_text(&fields, "path", file->path);
	fields_text(&fields, "change",
		    !file->result.mode  ? "delete"
		    : file->theirs.mode ? "modify"
					: "add");
	fields_text(&fields, "mode", mode);
	fields_text(&fields, "sha256", sha256);
	if (!version_equal(file->result, file->ours))
		fields_text(&fields, "merge", file->outcome == MERGE_CLEAN ? "clean" : "conflict");
	record_append_event(&s->pair->attachment->record, "file.send", &fields);
}

static err_t write_placements(struct sending *s)
{
	struct record_append *record = &s->pair->attachment->record;
	AUTO_BUF struct buf fields = { 0 };
	size_t written = 0;

	for (size_t i = 0; i < s->placement_count; i++)
		record_placement(s, &s->merge.files[s->placed[i]]);
	TRY(record_append_commit(record, s->pair->why));
	TRY(place_all(s->pair, s->placements, s->placement_count));
	for (size_t i = 0; i < s->placement_count; i++) {
		struct item *item = s->items[s->placed[i]];
		const enum placing result = s->placements[i].result;

		item->is_sent = result == PLACING_DONE;
		item->is_marked =
			item->is_sent && s->merge.files[s->placed[i]].outcome == MERGE_MARKED;
		item->has_moved = result == PLACING_MOVED;
		if (result == PLACING_BLOCKED)
			item->held =
				"the job has something else in its way, or has closed its folder";
		written += item->is_sent;
	}
	fields_number(&fields, "files", written);
	fields_number(&fields, "skipped", s->placement_count - written);
	record_append_event(record, "file.sync", &fields);
	return ERR_NONE;
}

/* A kill before this leaves both sides with the same change, which the next merge takes once. */
static err_t move_bases(struct sending *s)
{
	AUTO_FREE struct merge_file **done = calloc(s->merge.count + 1, sizeof(void *));
	size_t count = 0;

	if (!done)
		return FAIL_MEMORY(s->pair->why);
	for (size_t i = 0; i < s->merge.count; i++) {
		struct merge_file *file = &s->merge.files[i];

		if (s->items[i]->is_sent ||
		    (!s->items[i]->is_in_conflict && version_equal(file->result, file->theirs)))
			done[count++] = file;
	}
	return count > 0 ? rebase_files(s->pair, done, count) : ERR_NONE;
}

err_t send_batch(struct pair *pair, struct batch *batch, bool marks)
{
	__attribute__((cleanup(sending_fini))) struct sending s = {
		.pair = pair,
		.batch = batch,
		.merge = { .run_fd = pair->run_fd,
			   .ours_fd = pair->roots[SIDE_CHECKOUT],
			   .why = pair->why },
		.items = calloc(batch->count, sizeof(void *)),
		.placements = calloc(batch->count, sizeof *s.placements),
		.placed = calloc(batch->count, sizeof *s.placed),
	};

	if (!s.items || !s.placements || !s.placed)
		return FAIL_MEMORY(pair->why);
	for (size_t i = 0; i < batch->count; i++)
		TRY(add_changed(&s, &batch->items[i]));
	if (pair->attachment->has_secrets)
		TRY(drop_secrets(&s));
	TRY(merge_run(&s.merge));
	TRY(choose(&s, marks));
	if (s.placement_count > 0)
		TRY(write_placements(&s));
	TRY(move_bases(&s));
	return s.placement_count > 0 ? record_append_commit(&pair->attachment->record, pair->why)
				     : ERR_NONE;
}

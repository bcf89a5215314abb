#include "live/round.h"

#include "base/files.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"

#include <stdlib.h>

/* What both sides have changed alike is the user's, and moves the start. */
static bool is_offered(const struct pair *pair, const struct item *item)
{
	const char *name;

	if (item->unfit || version_equal(item->job, pair_base(pair, item->path)) ||
	    !pair_follows(pair, SIDE_BOX, item->path, false))
		return false;

	AUTO_FD int dir = tree_open_parent(pair->roots[SIDE_CHECKOUT], item->path, false, &name);
	const bool is_alike = item->job.mode
				      ? checkout_holds(dir, name, item->job.mode, item->job.bytes)
				      : dir < 0 || !tree_has(dir, name);

	return !is_alike || !pair_follows(pair, SIDE_CHECKOUT, item->path, false);
}

static void take_answers(const struct offering *offering, bool has_moved, struct batch *batch)
{
	struct item *item = batch->items;

	for (size_t i = 0; i < offering->count; i++) {
		const struct offer *offer = &offering->offers[i];

		while (item->path != offer->path)
			item++;
		item->held = offer->held;
		item->is_sensitive = offer->is_sensitive;
		item->is_in_conflict = offer->is_in_conflict;
		item->has_moved = has_moved;
	}
}

/* *is_whole is false if the user got in the way, and the batch must be read anew. */
static err_t bring_out(struct live *live, struct batch *batch, bool *is_whole)
{
	struct pair *pair = &live->pair;
	struct offering *offering = &live->offering;
	const struct apply_request request = {
		.usual_state_folder = pair->attachment->usual_state_folder,
		.supervisor_fd = attachment_fd(pair->attachment),
	};
	AUTO_FREE struct offer *offers = calloc(batch->count + 1, sizeof *offers);
	size_t count = 0;

	if (!offers)
		return FAIL_MEMORY(pair->why);
	for (size_t i = 0; i < batch->count; i++) {
		struct item *item = &batch->items[i];

		if (item->unfit && *item->unfit)
			item->held = item->unfit;
		if (is_offered(pair, item))
			offers[count++] = (struct offer){ .path = item->path, .job = item->job };
	}
	*is_whole = true;
	if (count == 0 && !tree_has(pair->run_fd, SAVED_APPLYING))
		return ERR_NONE;
	offering->offers = offers;
	offering->count = count;

	const err_t err = apply_offers(&pair->attachment->place, offering, &request, pair->why);

	*is_whole = err == ERR_NONE;
	take_answers(offering, !*is_whole, batch);
	offering->offers = NULL;
	return err == ERR_NONE || err == ERR_REFUSED ? pair_catch_up(pair) : err;
}

/* Puts the batch's paths that pass `test` in the sorted list, and takes the others out. */
static err_t revise(struct strings *list, const struct batch *batch,
		    bool (*test)(const struct item *item))
{
	AUTO_STRINGS struct strings next = { 0 };
	size_t at = 0;

	for (size_t i = 0; i <= batch->count; i++) {
		const struct item *item = i < batch->count ? &batch->items[i] : NULL;

		for (; at < list->count && (!item || strcmp(list->items[at], item->path) <= 0);
		     at++)
			if (!item || strcmp(list->items[at], item->path) != 0)
				TRY(strings_add(&next, list->items[at]));
		if (item && test(item))
			TRY(strings_add(&next, item->path));
	}
	strings_fini(list);
	*list = next;
	next = (struct strings){ 0 };
	return ERR_NONE;
}

static bool is_held(const struct item *item)
{
	return item->held;
}

static bool is_withheld(const struct item *item)
{
	return item->is_withheld;
}

static bool is_behind(const struct item *item)
{
	return item->is_in_conflict || item->has_moved;
}

static err_t conclude(struct live *live, const struct batch *batch, bool is_whole)
{
	bool has_news = false;

	for (size_t i = 0; i < batch->count; i++) {
		const struct item *item = &batch->items[i];

		if (item->held && *item->held && !paths_have(&live->held, item->path)) {
			pair_record_hold(&live->pair, item);
			has_news = true;
		}
		if (item->has_moved || !is_whole)
			TRY(watch_hint(&live->watch, item->path));
	}
	TRY(revise(&live->held, batch, is_held));
	TRY(revise(&live->withheld, batch, is_withheld));
	TRY(revise(&live->behind, batch, is_behind));
	return has_news ? record_append_commit(&live->pair.attachment->record, live->pair.why)
			: ERR_NONE;
}

/* A file may have been held for the sake of one above it, or of a folder in its place. */
static err_t add_held_nearby(const struct live *live, struct strings *paths)
{
	AUTO_STRINGS struct strings nearby = { 0 };

	for (size_t i = 0; i < live->held.count; i++) {
		AUTO_BUF struct buf folder = { 0 };
		bool is_near = paths_have_beneath(paths, live->held.items[i]);

		buf_add_text(&folder, live->held.items[i]);
		for (path_pop(&folder); !is_near && folder.len > 0; path_pop(&folder))
			is_near = paths_have(paths, buf_text(&folder));
		if (is_near)
			TRY(strings_add(&nearby, live->held.items[i]));
	}
	for (size_t i = 0; i < nearby.count; i++)
		TRY(strings_add(paths, nearby.items[i]));
	paths_make_unique(paths);
	return ERR_NONE;
}

err_t round_make(struct live *live, bool is_last, bool with_open)
{
	struct pair *pair = &live->pair;
	AUTO_STRINGS struct strings paths = { 0 };

	TRY(pair_catch_up(pair));
	TRY(watch_take(&live->watch, with_open, &paths));
	TRY(add_held_nearby(live, &paths));
	for (size_t at = 0; at < paths.count;) {
		AUTO_BATCH struct batch batch = { 0 };
		bool is_whole;

		TRY(peek_batch(pair, paths.items + at, paths.count - at, &batch));
		TRY(bring_out(live, &batch, &is_whole));
		if (is_whole && !is_last)
			TRY(send_batch(pair, &batch, false));
		TRY(conclude(live, &batch, is_whole));
		at += batch.count;
	}
	return ERR_NONE;
}

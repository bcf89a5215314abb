#include "live/sync.h"

#include "base/files.h"
#include "base/say.h"
#include "changes/saved.h"
#include "live/heads.h"
#include "live/pair.h"

enum { MAX_TRIES = 8, MAX_LISTED = 200 };

struct tally {
	size_t sent;
	struct strings held, marked, withheld, again;
	struct buf workspace;
};

static void tally_fini(struct tally *tally)
{
	strings_fini(&tally->held);
	strings_fini(&tally->marked);
	strings_fini(&tally->withheld);
	strings_fini(&tally->again);
	buf_fini(&tally->workspace);
}

static err_t note(struct pair *pair, const struct item *item, struct tally *tally)
{
	tally->sent += item->is_sent;
	if (item->held) {
		pair_record_hold(pair, item);
		return strings_addf(&tally->held, "%.700s: %s", item->path, item->held);
	}
	if (item->has_moved || item->is_withheld)
		return strings_add(item->has_moved ? &tally->again : &tally->withheld, item->path);
	return item->is_marked ? strings_add(&tally->marked, item->path) : ERR_NONE;
}

static err_t send_paths(struct pair *pair, const struct strings *paths, bool marks,
			struct tally *tally)
{
	for (size_t at = 0; at < paths->count;) {
		AUTO_BATCH struct batch batch = { 0 };

		TRY(peek_batch(pair, paths->items + at, paths->count - at, &batch));
		TRY(send_batch(pair, &batch, marks));
		for (size_t i = 0; i < batch.count; i++)
			if (note(pair, &batch.items[i], tally) != ERR_NONE)
				return FAIL_MEMORY(pair->why);
		TRY(record_append_commit(&pair->attachment->record, pair->why));
		at += batch.count;
	}
	return ERR_NONE;
}

static err_t send_files(struct attachment *attachment, bool marks, struct why *why,
			struct tally *tally)
{
	const struct strings whole = { (char *[]){ "", NULL }, 1, 1 };
	AUTO_PAIR struct pair pair = { 0 };
	AUTO_WALKED struct walked walked = { 0 };

	TRY(attachment_lock(attachment, why));
	if (tree_has(attachment->place.folder_fd, SAVED_APPLYING))
		return FAIL(why, ERR_REFUSED,
			    "an apply or undo of %s is unfinished; run it again first",
			    attachment->run);
	TRY(pair_open(attachment, why, &pair));
	buf_add_text(&tally->workspace, pair.start.workspace);
	TRY(walk_side(&pair, SIDE_CHECKOUT, &whole, &walked));
	for (unsigned tries = 0; walked.files.count > 0 && tries < MAX_TRIES; tries++) {
		paths_make_unique(&walked.files);
		TRY(send_paths(&pair, &walked.files, marks, tally));
		strings_fini(&walked.files);
		walked.files = tally->again;
		tally->again = (struct strings){ 0 };
	}
	for (size_t i = 0; i < walked.files.count; i++)
		TRY(strings_addf(&tally->held, "%.700s: it keeps changing", walked.files.items[i]));
	return ERR_NONE;
}

static void list(const char *heading, const struct strings *lines)
{
	if (lines->count > 0)
		say("%s:", heading);
	say_items(lines, MAX_LISTED);
}

static err_t send_commits(int run_fd, const char *run, const struct tally *tally, struct why *why)
{
	const struct heads_request request = { run_fd, run, buf_text(&tally->workspace),
					       &tally->withheld };
	AUTO_STRINGS struct strings moved = { 0 }, left = { 0 };

	TRY(heads_follow(&request, why, &moved, &left));
	for (size_t i = 0; i < moved.count; i++)
		say("%s", moved.items[i]);
	for (size_t i = 0; i < left.count; i++)
		say("%s", left.items[i]);
	return left.count > 0
		       ? FAIL(why, ERR_REFUSED,
			      "the job can merge them itself, as `checkout/HEAD`; or sync again "
			      "once that is mended")
		       : ERR_NONE;
}

err_t sync_box(struct attachment *attachment, bool marks, struct why *why)
{
	__attribute__((cleanup(tally_fini))) struct tally tally = { 0 };
	AUTO_FD int run_fd = tree_open_folder(attachment->place.folder_fd, ".");

	TRY(send_files(attachment, marks, why, &tally));
	attachment_fini(attachment);
	list("kept from the box, as credentials or by --exclude", &tally.withheld);
	list("left as the job has them", &tally.held);
	list("written, but in conflict, for the job to resolve", &tally.marked);
	if (tally.sent > 0)
		say("synced %zu file%s into %s", tally.sent, tally.sent == 1 ? "" : "s",
		    attachment->run);
	else if (tally.held.count == 0)
		say("%s already has your files", attachment->run);
	/* Else the job's next commit would take back what those commits did to such a file. */
	if (tally.held.count > 0)
		return FAIL(why, ERR_REFUSED,
			    "%ssync again once that is mended; your commits wait until then",
			    marks ? ""
				  : "--conflict-markers gives the job a conflict to resolve; or ");
	TRY(send_commits(run_fd, attachment->run, &tally, why));
	return tally.marked.count > 0
		       ? FAIL(why, ERR_REFUSED,
			      "apply stops at those files until the markers are gone")
		       : ERR_NONE;
}

/*
 * Keeps the ledger in step with the checkout. A round is unfinished from before its first write
 * until SAVED_APPLYING goes, and the next apply or undo goes on with it.
 */
#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/apply/early.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"
#include "changes/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { FREED_BLOCK_BYTES = 4096 };

static err_t cannot_write(const struct plan *plan)
{
	return FAIL_SYS(plan->why, "cannot write to the run's folder");
}

/* The first release kept only the two lists, so what it wrote cannot be taken back. */
static err_t load_from_lists(const struct plan *plan, struct ledger *out)
{
	const struct patch *patch = &plan->snapshot->patch;
	const bool applied = tree_has(plan->run_fd, SAVED_APPLIED);
	const bool applying = tree_has(plan->run_fd, SAVED_APPLYING);
	AUTO_STRINGS struct strings left = { 0 };

	if (applied)
		TRY(saved_read_paths(plan->run_fd, SAVED_APPLIED, &left));
	out->round = 1;
	(void)snprintf(out->tag, sizeof out->tag, "%.16s", plan->snapshot->changes.sha256);
	for (size_t i = 0; i < patch->count; i++) {
		const bool done = applied && !paths_have(&left, patch->files[i].path);
		const struct ledger_entry entry = { .path = patch->files[i].path,
						    .number = (uint32_t)i,
						    .mark = done ? LEDGER_CLOSED : LEDGER_PLANNED,
						    .in_patch = true,
						    .source = digest_of(patch->files[i].text) };

		if (done || applying)
			TRY(ledger_add(out, entry));
	}
	return applying ? ERR_NONE : ledger_fold(out);
}

static err_t load(const struct plan *plan, struct ledger *out)
{
	if (tree_has(plan->run_fd, SAVED_EARLY))
		return early_load(plan->run_fd, plan->why, out);
	if (!tree_has(plan->run_fd, SAVED_APPLIED) && !tree_has(plan->run_fd, SAVED_APPLYING))
		return ERR_NONE;
	return tree_has(plan->run_fd, SAVED_LEDGER) ? ledger_load(plan->run_fd, out)
						    : load_from_lists(plan, out);
}

err_t progress_load(const struct plan *plan, struct ledger *out)
{
	const err_t err = load(plan, out);

	if (err == ERR_SYS || err == ERR_MEMORY)
		return FAIL_SYS(plan->why, "cannot read what %s has applied", plan->run);
	return err ? FAIL(plan->why, ERR_CLOSED,
			  "the run's " SAVED_LEDGER
			  " is damaged; `postern box --resume %s` goes on "
			  "with its unapplied files",
			  plan->run)
		   : ERR_NONE;
}

static err_t save(const struct plan *plan, struct ledger *ledger)
{
	AUTO_BUF struct buf text = { 0 };

	ledger->workspace = plan->start.workspace;
	ledger_write(ledger, &text);
	return text.failed || replacement_write(plan->run_fd, SAVED_LEDGER, buf_view(&text), true)
		       ? cannot_write(plan)
		       : ERR_NONE;
}

/* A kill can leave a temporary file cut short. */
static bool is_start_of(const struct buf *bytes, struct version whole)
{
	return bytes->len <= whole.bytes.left &&
	       cursor_equal(buf_view(bytes), cursor_of(whole.bytes.at, bytes->len));
}

/* It holds the new contents or the old, unless the user wrote to the file at the last moment. */
static err_t clear_leftover(const struct plan *plan, const struct ledger *ledger,
			    struct ledger_entry *entry, int dir)
{
	const struct staged staged = write_staged_of(ledger, entry->number);
	const struct version after = ledger_version(ledger, entry->after);
	AUTO_BUF struct buf bytes = { 0 };
	uint32_t mode;

	if (scan_read(dir, staged.name, &mode, &bytes) != ERR_NONE)
		return FAIL(plan->why, ERR_REFUSED,
			    "%s may hold your last edit of %.300s; move it away first", staged.name,
			    entry->path);
	if (!mode)
		return ERR_NONE;

	const struct version found = { mode, buf_view(&bytes) };

	if (!is_start_of(&bytes, after) &&
	    !is_start_of(&bytes, ledger_version(ledger, entry->before)))
		TRY(kept_save_one(plan, entry->path, found));
	/* The new contents are still here, so whoever put the same in place, it was not this run.
	 */
	if (entry->mark == LEDGER_BEGUN && version_equal(found, after))
		entry->mark = LEDGER_PLANNED;
	return unlinkat(dir, staged.name, 0) < 0
		       ? FAIL_SYS(plan->why, "cannot remove %s", staged.name)
		       : ERR_NONE;
}

static bool is_in_place(const struct plan *plan, const char *path, struct version version)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(plan->checkout_fd, path, false, &name);

	return version.mode ? dir >= 0 && checkout_holds(dir, name, version.mode, version.bytes)
			    : dir < 0 || !tree_has(dir, name);
}

static err_t settle_entry(const struct plan *plan, const struct ledger *ledger,
			  struct ledger_entry *entry)
{
	const char *path = entry->path;

	for (const char *at = path; at; at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL) {
		AUTO_FD int dir = write_open_start_of(plan, path, (size_t)(at - path));

		if (dir >= 0)
			TRY(clear_leftover(plan, ledger, entry, dir));
	}
	if (entry->mark == LEDGER_BEGUN &&
	    is_in_place(plan, path, ledger_version(ledger, entry->after)))
		entry->mark = LEDGER_WRITTEN;
	return ERR_NONE;
}

/*
 * Once all contents are written, only the old names of renamed files can be left. A new merge could
 * not tell that the user's edit has its new name already, so they go now.
 */
static void remove_old_names(const struct plan *plan, struct ledger *ledger)
{
	bool has_contents = false;

	for (size_t i = 0; i < ledger->count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];

		if (entry->mark < LEDGER_WRITTEN && entry->after.mode)
			return;
		has_contents |= entry->mark == LEDGER_WRITTEN && entry->after.mode;
	}
	for (size_t i = 0; has_contents && i < ledger->count; i++) {
		struct ledger_entry *entry = &ledger->entries[i];
		const char *name;

		if (entry->mark >= LEDGER_WRITTEN || !entry->before.mode ||
		    !is_in_place(plan, entry->path, ledger_version(ledger, entry->before)))
			continue;

		AUTO_FD int dir = tree_open_parent(plan->checkout_fd, entry->path, false, &name);

		if (dir >= 0 && unlinkat(dir, name, 0) == 0)
			entry->mark = LEDGER_WRITTEN;
	}
}

/* Finds out what a round that stopped did write, and leaves only that in the ledger. */
static err_t settle(const struct plan *plan, size_t *written)
{
	AUTO_LEDGER struct ledger ledger = { 0 };
	bool open = false;

	TRY(progress_load(plan, &ledger));
	for (size_t i = 0; i < ledger.count; i++) {
		struct ledger_entry *entry = &ledger.entries[i];

		if (entry->mark == LEDGER_CLOSED)
			continue;
		open = true;
		TRY(settle_entry(plan, &ledger, entry));
		*written += entry->mark == LEDGER_WRITTEN;
	}
	if (!open)
		return ERR_NONE;
	remove_old_names(plan, &ledger);
	return ledger_fold(&ledger) ? FAIL_MEMORY(plan->why) : save(plan, &ledger);
}

err_t progress_recover(struct plan *plan)
{
	size_t written = 0;

	plan->unfinished = tree_has(plan->run_fd, SAVED_APPLYING);
	TRY(settle(plan, &written));
	TRY(marked_load(plan));
	return progress_load(plan, &plan->ledger);
}

struct store {
	int fd;
	uint64_t end;
};

static err_t store_version(struct store *store, struct version version, struct stored *out)
{
	*out = (struct stored){ version.mode, store->end, version.bytes.left };
	store->end += version.bytes.left;
	return fd_write_all(store->fd, version.bytes);
}

static err_t add_entry(struct plan *plan, struct step *step, struct store *store)
{
	struct ledger_entry entry = { .path = step->path,
				      .round = plan->ledger.round,
				      .number = (uint32_t)(step - plan->steps),
				      .in_patch = step->section || plan->offering,
				      .source = step->source };

	if (!step->in_place) {
		TRY(store_version(store, step_old(step), &entry.before));
		TRY(store_version(store, step_new(step), &entry.after));
		TRY(permissions_read(plan->checkout_fd, step->path, &plan->arena,
				     &entry.permissions));
	}
	if (!step->in_place && version_equal(step->job, step_new(step)))
		entry.job = entry.after;
	else if (!plan->undoes)
		TRY(store_version(store, step->job, &entry.job));
	step->entry = plan->ledger.count;
	return ledger_add(&plan->ledger, entry);
}

static err_t add_entries(struct plan *plan)
{
	AUTO_FD int fd = openat(plan->run_fd, SAVED_LEDGER_CONTENTS,
				O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	struct store store = { fd, ledger_contents_end(&plan->ledger) };

	if (fd < 0 || ftruncate(fd, (off_t)store.end) < 0)
		return ERR_SYS;
	for (size_t i = 0; i < plan->patch.count; i++)
		if (!step_is_left_alone(&plan->steps[i]))
			TRY(add_entry(plan, &plan->steps[i], &store));
	return fsync(fd) < 0 ? ERR_SYS : ERR_NONE;
}

/* An unfinished apply goes on in its round, unless that would have a path twice. */
static uint32_t choose_round(const struct plan *plan)
{
	const struct ledger *ledger = &plan->ledger;
	const uint32_t last = ledger->count ? ledger->entries[ledger->count - 1].round : 0;
	bool goes_on = plan->unfinished && (plan->undoes || !ledger->undoes);

	for (size_t i = 0; !plan->undoes && i < plan->patch.count; i++) {
		const struct ledger_entry *entry = ledger_latest(ledger, plan->steps[i].path);

		goes_on &= !entry || entry->round != ledger->round;
	}
	return goes_on ? ledger->round : last + !plan->undoes;
}

static err_t save_paths(const struct plan *plan, const char *name, const struct buf *paths)
{
	return paths->failed || replacement_write(plan->run_fd, name, buf_view(paths), true)
		       ? cannot_write(plan)
		       : ERR_NONE;
}

static err_t leave_mark(const struct plan *plan, const char *name)
{
	return tree_has(plan->run_fd, name) ? ERR_NONE : save_paths(plan, name, &(struct buf){ 0 });
}

static err_t begin(struct plan *plan)
{
	AUTO_STRINGS struct strings earlier = { 0 };
	AUTO_BUF struct buf due = { 0 };
	uint64_t tag;

	if (plan->request->supervisor_fd)
		TRY(leave_mark(plan, SAVED_EARLY));
	if (plan->request->supervisor_fd && plan->undoes && tree_has(plan->run_fd, SAVED_LIVE))
		TRY(leave_mark(plan, SAVED_LIVE_ENDED));
	plan->ledger.round = choose_round(plan);
	plan->ledger.undoes = plan->undoes;
	if (fd_random(sizeof tag, &tag) != ERR_NONE || add_entries(plan) != ERR_NONE ||
	    marked_save(plan) != ERR_NONE ||
	    (plan->unfinished && saved_read_paths(plan->run_fd, SAVED_APPLYING, &earlier)))
		return cannot_write(plan);
	(void)snprintf(plan->ledger.tag, sizeof plan->ledger.tag, "%016llx",
		       (unsigned long long)tag);
	TRY(save(plan, &plan->ledger));
	plan->ledger_fd = openat(plan->run_fd, SAVED_LEDGER, O_WRONLY | O_CLOEXEC);
	if (plan->ledger_fd < 0)
		return cannot_write(plan);
	for (size_t i = 0; i < earlier.count; i++)
		buf_add_string(&due, earlier.items[i]);
	for (size_t i = 0; i < plan->patch.count; i++)
		if (!step_is_left_alone(&plan->steps[i]) &&
		    !paths_have(&earlier, plan->steps[i].path))
			buf_add_string(&due, plan->steps[i].path);
	return save_paths(plan, SAVED_APPLYING, &due);
}

err_t progress_mark(struct plan *plan, const struct step *step, enum ledger_mark mark)
{
	struct ledger_entry *entry = &plan->ledger.entries[step->entry];

	entry->mark = (uint8_t)mark;
	return pwrite(plan->ledger_fd, &entry->mark, 1, (off_t)entry->mark_offset) != 1
		       ? cannot_write(plan)
		       : ERR_NONE;
}

static err_t remove_saved(const struct plan *plan, const char *name)
{
	return unlinkat(plan->run_fd, name, 0) < 0 && errno != ENOENT ? cannot_write(plan)
								      : ERR_NONE;
}

/*
 * A live box is taken back as a whole, so a file that only the job has written since its last round
 * keeps one entry. `spent` gets the versions in between.
 */
static void join_rounds(struct plan *plan, struct buf *spent)
{
	struct ledger *ledger = &plan->ledger;

	for (size_t i = 0; i < plan->patch.count; i++) {
		if (!plan->steps[i].goes_on)
			continue;

		struct ledger_entry *entry = &ledger->entries[plan->steps[i].entry];
		struct ledger_entry *earlier = &ledger->entries[plan->steps[i].earlier_entry];
		const struct stored between[] = { earlier->after, earlier->job, entry->before };

		buf_add(spent, between, sizeof between);
		entry->before = earlier->before;
		entry->permissions = earlier->permissions;
		earlier->mark = LEDGER_PLANNED;
	}
}

/* Otherwise a job that keeps rewriting one file would fill the disk. */
static void free_contents(const struct plan *plan, struct cursor spent)
{
	AUTO_FD int fd = openat(plan->run_fd, SAVED_LEDGER_CONTENTS, O_WRONLY | O_CLOEXEC);

	for (struct stored stored; cursor_copy(&spent, sizeof stored, &stored) == ERR_NONE;)
		if (stored.size >= FREED_BLOCK_BYTES)
			(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
					(off_t)stored.offset, (off_t)stored.size);
}

static err_t list_unapplied(const struct plan *plan)
{
	const struct patch *patch = &plan->snapshot->patch;
	AUTO_BUF struct buf left = { 0 };

	/* While the job runs, no such list would stay true. */
	if (plan->request->supervisor_fd)
		return ERR_NONE;
	if (tree_has(plan->run_fd, SAVED_EARLY))
		return early_list_unapplied(plan->run_fd, plan->why);
	for (size_t i = 0; i < patch->count; i++)
		if (!steps_are_done_with(&plan->ledger, &patch->files[i]))
			buf_add_string(&left, patch->files[i].path);
	return plan->ledger.count > 0 ? save_paths(plan, SAVED_APPLIED, &left)
				      : remove_saved(plan, SAVED_APPLIED);
}

static err_t end(struct plan *plan)
{
	struct ledger *ledger = &plan->ledger;
	AUTO_BUF struct buf spent = { 0 };

	for (size_t i = 0; i < ledger->count; i++)
		if (ledger->entries[i].mark != LEDGER_CLOSED)
			ledger->entries[i].mark = LEDGER_WRITTEN;
	join_rounds(plan, &spent);
	if (ledger_fold(ledger) != ERR_NONE)
		return FAIL_MEMORY(plan->why);
	TRY(save(plan, ledger));
	free_contents(plan, buf_view(&spent));
	TRY(list_unapplied(plan));
	TRY(remove_saved(plan, SAVED_RESUMED));
	return remove_saved(plan, SAVED_APPLYING);
}

static err_t explain_failure(struct plan *plan, err_t err)
{
	const struct why failure = *plan->why;
	size_t written = 0;

	if (settle(plan, &written) != ERR_NONE ||
	    (written == 0 && !plan->unfinished && remove_saved(plan, SAVED_APPLYING) != ERR_NONE))
		say("%s", plan->why->text);
	if (err == ERR_REFUSED)
		return FAIL(plan->why, err, "%s", failure.text);
	return FAIL(plan->why, err, "%s. %zu of %zu files were written; %s again to finish",
		    failure.text, plan->written, plan->patch.count,
		    plan->undoes ? "undo" : "apply");
}

err_t progress_write(struct plan *plan)
{
	if (plan->patch.count == 0)
		return plan->unfinished ? end(plan) : ERR_NONE;

	err_t err = begin(plan);

	if (err == ERR_NONE)
		err = write_all(plan);
	if (err != ERR_NONE)
		return explain_failure(plan, err);
	err = end(plan);
	return err ? FAIL(plan->why, err, "%s. All files were written; %s again to finish",
			  plan->why->text, plan->undoes ? "undo" : "apply")
		   : ERR_NONE;
}

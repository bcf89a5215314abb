/*
 * After a sync, the user's version of a file is its base. The start takes the user's change too,
 * but none of the job's, so the patch goes on showing the job's work alone, and undo can give it
 * back. Where the two cannot be told apart, the start stays.
 */
#include "base/replace.h"
#include "changes/amend.h"
#include "changes/saved.h"
#include "live/pair.h"

#include <fcntl.h>
#include <unistd.h>

static err_t amend_start(struct pair *pair, struct merge_file *const *files, size_t count)
{
	AUTO_MERGE struct merge merge = { .run_fd = pair->run_fd,
					  .ours_fd = pair->roots[SIDE_CHECKOUT],
					  .why = pair->why };
	AUTO_START struct start batch = START_EMPTY;

	for (size_t i = 0; i < count; i++)
		TRY(merge_add_read(&merge, files[i]->path, files[i]->base, files[i]->ours,
				   version_at_start(&pair->start, files[i]->path)));
	TRY(merge_run(&merge));
	TRY(amend_begin(pair->run_fd, &batch));
	for (size_t i = 0; i < count; i++) {
		const struct merge_file *file = &merge.files[i];
		const bool is_yours = !file->ours.mode || version_equal(file->theirs, file->base);

		if (is_yours || (file->outcome == MERGE_CLEAN && !file->renamed))
			TRY(amend_add(&batch, file->path, is_yours ? file->ours : file->result,
				      pair_is_tracked(pair, file->path)));
	}
	return amend_save(pair->run_fd, &pair->start, &batch);
}

static err_t amend_ledger(struct pair *pair, struct merge_file *const *files, size_t count)
{
	struct ledger *ledger = &pair->ledger;
	uint64_t end = ledger_contents_end(ledger);
	AUTO_BUF struct buf text = { 0 };
	AUTO_FD int fd = -1;

	for (size_t i = 0; i < count; i++) {
		struct ledger_entry *entry =
			map_get(&ledger->latest, 0, cursor_of_text(files[i]->path));
		const struct version ours = files[i]->ours;

		if (!entry)
			continue;
		if (fd < 0)
			fd = openat(pair->run_fd, SAVED_LEDGER_CONTENTS, O_WRONLY | O_CLOEXEC);
		if (fd < 0 || lseek(fd, (off_t)end, SEEK_SET) < 0)
			return ERR_SYS;
		TRY(fd_write_all(fd, ours.bytes));
		entry->job = (struct stored){ ours.mode, end, ours.bytes.left };
		entry->in_patch = true;
		end += ours.bytes.left;
	}
	if (fd < 0)
		return ERR_NONE;
	ledger_write(ledger, &text);
	TRY(fsync(fd) < 0 ? ERR_SYS : buf_status(&text));
	return replacement_write(pair->run_fd, SAVED_LEDGER, buf_view(&text), true);
}

err_t rebase_files(struct pair *pair, struct merge_file *const *files, size_t count)
{
	*pair->why->text = '\0';
	if (amend_start(pair, files, count) == ERR_NONE &&
	    amend_ledger(pair, files, count) == ERR_NONE)
		return pair_catch_up(pair);
	return *pair->why->text ? ERR_CLOSED
				: FAIL_SYS(pair->why, "cannot write to the run's folder");
}

#include "signer/stopped.h"

#include "base/replace.h"
#include "record/files.h"
#include "signer/checkpointer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* One a second for a fortnight. */
enum { CHECKPOINTS_MAX_BYTES = 256 << 20, NOTE_LINES = 5, REASON_BYTES = 256 };

/* A signer's own notes all have five lines, so a torn one at the end is easy to leave out. */
static bool take_note(struct cursor *in, struct cursor *out)
{
	struct cursor rest = *in, line;

	for (int i = 0; i < NOTE_LINES; i++)
		if (cursor_until(&rest, '\n', &line) != ERR_NONE)
			return false;
	return cursor_take(in, in->left - rest.left, out) == ERR_NONE;
}

err_t stopped_read_checkpoints(int folder, struct why *why, struct buf *out)
{
	AUTO_BUF struct buf all = { 0 };
	struct cursor rest, note;
	size_t count = 0;

	if (fd_read_file(folder, RECORD_CHECKPOINTS, CHECKPOINTS_MAX_BYTES, &all) != ERR_NONE &&
	    errno != ENOENT)
		return FAIL_SYS(why, "cannot read the run's checkpoints");
	for (rest = buf_view(&all); take_note(&rest, &note);)
		count++;

	const size_t step = count / AUDIT_MAX_CHECKPOINTS + 1;

	for (rest = buf_view(&all); take_note(&rest, &note);)
		if (--count % step == 0)
			buf_add_cursor(out, note);
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

static err_t run_audit(const struct stopped *record, struct cursor notes, off_t end,
		       struct why *why, struct audit *audit)
{
	audit_fini(audit);
	*audit = (struct audit){ .key = &record->store->key.public, .notes = notes, .why = why };

	err_t err = files_stream(record->journal.fd, 0, end, audit_feed, audit);

	if (err == ERR_NONE)
		err = audit_finish(audit);
	if (err == ERR_REFUSED)
		return FAIL(why, ERR_SYNTAX, "the saved record is not what this signer wrote: %s",
			    why->text);
	return err == ERR_NONE ? ERR_NONE : FAIL_SYS(why, "cannot read the record");
}

/* Leaves both files ending at a whole line and a whole checkpoint that agree. */
static err_t cut_back(struct stopped *record, const struct audit *audit, struct cursor notes)
{
	const int events = record->journal.fd;

	notes.left -= audit->notes.left;
	if (lseek(events, 0, SEEK_END) != (off_t)audit->bytes &&
	    ftruncate(events, (off_t)audit->bytes) < 0)
		return ERR_SYS;
	record->checkpoints = files_open_growing(record->folder, RECORD_CHECKPOINTS);
	if (record->checkpoints >= 0 &&
	    lseek(record->checkpoints, 0, SEEK_END) != (off_t)notes.left) {
		fd_drop(&record->checkpoints);
		TRY(replacement_write(record->folder, RECORD_CHECKPOINTS, notes, true));
		record->checkpoints = files_open_growing(record->folder, RECORD_CHECKPOINTS);
	}
	return record->checkpoints < 0 ? ERR_SYS : ERR_NONE;
}

static err_t load(struct stopped *record, struct why *why, struct audit *audit)
{
	AUTO_BUF struct buf notes = { 0 };
	off_t end;

	TRY(stopped_read_checkpoints(record->folder, why, &notes));
	if (files_whole_lines(record->journal.fd, &end) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the record");
	TRY(run_audit(record, buf_view(&notes), end, why, audit));
	/* A seal that was never signed was never given out. */
	if (audit->facts.sealed && audit->facts.signed_records < audit->facts.records)
		TRY(run_audit(record, buf_view(&notes), (off_t)audit->last_line_at, why, audit));
	if (cut_back(record, audit, buf_view(&notes)) != ERR_NONE)
		return FAIL_SYS(why, "cannot mend the record");
	record->facts = audit->facts;
	record->journal.tree = audit->tree;
	record->journal.first_leaf = audit->first_leaf;
	record->journal.written_bytes = audit->bytes;
	return ERR_NONE;
}

/* Unsigned lines are kept, for they tell what led to the crash, but never pass as complete. */
static const char *find_gap(const struct audit *audit)
{
	const struct run_facts *facts = &audit->facts;

	if (facts->sealed)
		return NULL;
	if (audit->awaited_size > 0)
		return "signed records are missing from the end of the saved file";
	if (facts->records == 0)
		return "the run was stopped before its first record";
	if (facts->signed_records < facts->records)
		return "the signer was stopped before it signed the last records";
	return facts->ended || facts->has_gap ? NULL
					      : "the signer was stopped before the run's end";
}

err_t stopped_open(struct stopped *record, const char *run, const char *gap_reason, struct why *why)
{
	__attribute__((cleanup(audit_fini))) struct audit audit = { 0 };

	record->journal.fd = files_open_growing(record->folder, RECORD_EVENTS);
	if (record->journal.fd < 0)
		return FAIL_SYS(why, "cannot open the record");
	if (files_lock(record->journal.fd, LOCK_EX) != ERR_NONE)
		return FAIL(why, ERR_LIMIT, "the record is still being written; try again");
	TRY(load(record, why, &audit));
	if (journal_set_run(&record->journal, cursor_of_text(audit.bytes ? audit.facts.run : run)))
		return FAIL(why, ERR_SYNTAX, "the run has no usable name");

	const char *gap = find_gap(&audit);

	if (!gap)
		return ERR_NONE;

	struct buf *line = journal_begin(&record->journal, "record.gap");

	line_cut_text(line, "reason", *gap_reason ? gap_reason : gap, REASON_BYTES);
	line_number(line, "signed_records", audit.facts.signed_records);
	(void)journal_end(&record->journal);
	return stopped_commit(record, why);
}

/* The signature is made first, so that the two writes follow each other at once. */
static err_t sign_pending(const struct stopped *record, struct buf *note)
{
	struct cursor lines = buf_view(&record->journal.pending), line;
	struct digest first_leaf = record->journal.first_leaf;
	struct merkle tree = record->journal.tree;

	TRY(buf_status(&record->journal.pending));
	while (cursor_until(&lines, '\n', &line) == ERR_NONE) {
		const struct digest leaf = merkle_leaf(line);

		if (tree.size == 0)
			first_leaf = leaf;
		merkle_add(&tree, &leaf);
	}

	const struct tree_head head = merkle_head(&tree);

	return checkpointer_sign(&record->store->key, &first_leaf, &head, note);
}

static err_t write_pending(struct stopped *record, struct why *why)
{
	const off_t before = (off_t)record->journal.written_bytes;
	AUTO_BUF struct buf note = { 0 };

	if (sign_pending(record, &note) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (journal_write(&record->journal) != ERR_NONE)
		return FAIL_SYS(why, "cannot write the record");
	journal_clear(&record->journal);
	if (fd_write_all(record->checkpoints, buf_view(&note)) == ERR_NONE)
		return ERR_NONE;
	why_format_errno(why, "cannot write the record's checkpoint");
	if (ftruncate(record->journal.fd, before) < 0)
		return FAIL_SYS(why, "%s, nor take the unsigned records back", why->text);
	return ERR_SYS;
}

err_t stopped_commit(struct stopped *record, struct why *why)
{
	if (record->journal.pending_count > 0)
		TRY(write_pending(record, why));
	if (fsync(record->journal.fd) < 0 || fsync(record->checkpoints) < 0 ||
	    fsync(record->folder) < 0)
		return FAIL_SYS(why, "cannot sync the record");
	return ERR_NONE;
}

void stopped_fini(struct stopped *record)
{
	fd_drop(&record->checkpoints);
	journal_fini(&record->journal);
}

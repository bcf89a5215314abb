#include "base/replace.h"
#include "base/tree.h"
#include "signer/stopped.h"
#include "tests/signer/transcript.h"
#include "tests/support/pretend.h"
#include "tests/support/record.h"

#include <fcntl.h>

static char path[] = "/tmp/postern-stopped-XXXXXX";
static struct store store;
static struct sample sample;
static struct stopped record = STOPPED_CLOSED;

static void set_up(void)
{
	pretend_begin();
	cr_assert(mkdtemp(path));
	sample = sample_started();
	store.key = sample.key;
	record.store = &store;
	record.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void tear_down(void)
{
	stopped_fini(&record);
	sample_fini(&sample);
	OK(tree_remove(AT_FDCWD, path));
}

TestSuite(stopped, .init = set_up, .fini = tear_down);

static void save(void)
{
	stopped_fini(&record);
	record = (struct stopped){ &store, record.folder, -1, .journal.fd = -1 };
	OK(replacement_write(record.folder, RECORD_EVENTS, buf_view(&sample.members[MEMBER_EVENTS]),
			     true));
	OK(replacement_write(record.folder, RECORD_CHECKPOINTS,
			     buf_view(&sample.members[MEMBER_CHECKPOINTS]), true));
}

static void save_and_open(void)
{
	struct why why;

	save();
	cr_assert_eq(stopped_open(&record, "job", "", &why), ERR_NONE, "%s", why.text);
}

Test(stopped, a_long_runs_checkpoints_are_thinned_to_fit_a_bundle)
{
	for (size_t i = 0; i <= AUDIT_MAX_CHECKPOINTS; i++) {
		sample_add(&sample, i < AUDIT_MAX_CHECKPOINTS ? "dns.query" : "run.end", "");
		sample_sign(&sample);
	}
	save_and_open();
	cr_expect_eq(record.facts.checkpoints, AUDIT_MAX_CHECKPOINTS / 2 + 1);
	cr_expect_eq(record.facts.signed_records, sample.tree.size);
	cr_expect_eq(record.journal.tree.size, sample.tree.size, "no gap was added");
}

Test(stopped, events_whose_checkpoint_cannot_be_written_are_taken_back)
{
	AUTO_BUF struct buf events = { 0 };
	struct why why;

	sample_add(&sample, "run.end", "");
	sample_sign(&sample);
	save_and_open();
	fd_drop(&record.checkpoints);
	record.checkpoints = open("/dev/full", O_WRONLY | O_CLOEXEC);
	(void)journal_begin(&record.journal, "file.apply");
	(void)journal_end(&record.journal);
	cr_expect_eq(stopped_commit(&record, &why), ERR_SYS);
	read_whole(record.journal.fd, &events);
	cr_expect_str_eq(buf_text(&events), buf_text(&sample.members[MEMBER_EVENTS]));
}

/* The steps: run.start (s), end (e), gap (g), seal (z), another event (q), a checkpoint (C), and
 * a torn end of the events (-) or the checkpoints (~). */
static void build(const char *steps)
{
	struct buf *events = &sample.members[MEMBER_EVENTS];
	struct buf *notes = &sample.members[MEMBER_CHECKPOINTS];

	sample_fini(&sample);
	sample = sample_empty();
	for (; *steps; steps++) {
		if (*steps == 's')
			sample_start(&sample);
		else if (*steps == 'C')
			sample_sign(&sample);
		else if (*steps == '-' || *steps == '~')
			buf_truncate(*steps == '-' ? events : notes,
				     (*steps == '-' ? events : notes)->len - 1);
		else
			sample_add(&sample,
				   *steps == 'e'   ? "run.end"
				   : *steps == 'g' ? "record.gap"
				   : *steps == 'z' ? "run.sealed"
						   : "dns.query",
				   "");
	}
}

/* The saved lines, all of which must be signed. */
static const char *saved_lines(void)
{
	static struct buf lines;
	AUTO_BUF struct buf events = { 0 };
	AUTO_BUF struct buf notes = { 0 };
	struct why why;

	OK(fd_read_file(record.folder, RECORD_EVENTS, 1 << 20, &events));
	OK(fd_read_file(record.folder, RECORD_CHECKPOINTS, 1 << 20, &notes));

	struct audit audit = { .key = &store.key.public, .notes = buf_view(&notes), .why = &why };

	OK(audit_feed(buf_view(&events), &audit));
	OK(audit_finish(&audit));
	cr_expect(audit.facts.signed_records == audit.facts.records && audit.notes.left == 0);
	buf_truncate(&lines, 0);
	transcribe_lines(buf_view(&events), &lines);
	return buf_text(&lines);
}

#define GAP "record.gap reason:"
#define UNSIGNED GAP "the signer was stopped before it signed the last records signed_records:"

Test(stopped, what_a_crash_left_is_cut_back_and_marked_with_its_cause)
{
	static const char *const rows[][2] = {
		{ "", GAP "the run was stopped before its first record signed_records:0\n" },
		{ "s-", GAP "the run was stopped before its first record signed_records:0\n" },
		{ "s", "run.start\n" UNSIGNED "0\n" },
		{ "sC", "run.start\n" GAP
			"the signer was stopped before the run's end signed_records:1\n" },
		{ "sCe", "run.start\nrun.end\n" UNSIGNED "1\n" },
		{ "sCeC~", "run.start\nrun.end\n" UNSIGNED "1\n" },
		{ "sC-", GAP
		  "signed records are missing from the end of the saved file signed_records:0\n" },
		{ "sCeC-",
		  "run.start\n" GAP "signed records are missing from the end of the saved file "
		  "signed_records:1\n" },
		{ "sgC", "run.start\nrecord.gap\n" },
		{ "seCq-", "run.start\nrun.end\n" },
		{ "seCz", "run.start\nrun.end\n" },
		{ "szC", "run.start\nrun.sealed\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		build(rows[i][0]);
		save_and_open();
		cr_expect_str_eq(saved_lines(), rows[i][1], "%s: %s", rows[i][0], saved_lines());
		cr_expect_eq(record.facts.sealed, i + 1 == COUNT_OF(rows));
	}
}

Test(stopped, the_callers_reason_is_cut_and_the_records_own_name_stands)
{
	char reason[300] = { 0 };
	struct why why;

	memset(reason, 'x', sizeof reason - 1);
	save();
	OK(stopped_open(&record, "renamed", reason, &why));
	EXPECT_WHOLE(saved_lines(), "run.start\n"
				    "record.gap reason:x*255... signed_records:0\n");
}

Test(stopped, a_record_that_was_changed_is_left_as_it_is)
{
	struct why why;

	build("sqCe");
	replace(&sample.members[MEMBER_EVENTS], "dns.query", "dns.other");
	save();
	cr_expect_eq(stopped_open(&record, "job", "", &why), ERR_SYNTAX);
	EXPECT_HAS(why.text,
		   "the saved record is not what this signer wrote: a record was changed");
}

Test(stopped, a_call_that_fails_while_it_is_mended_is_reported)
{
	static const char *const crashes[] = { "sCeC-", "seCz" };
	struct why why;

	for (size_t i = 0; i < COUNT_OF(crashes); i++) {
		build(crashes[i]);
		for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
			save();
			*why.text = '\0';
			pretend_fail("", passes);

			const err_t err = stopped_open(&record, "job", "", &why);

			pretend_fail(NULL, 0);
			cr_expect(err == ERR_NONE
					  ? !*pretend.failed || strstr(pretend.failed, "lseek")
					  : pretend_cause_is_in(why.text) ||
						    strstr(pretend.failed, "flock"),
				  "%s", pretend.failed);
		}
	}
}

Test(stopped, any_of_its_descriptors_may_be_number_0)
{
	struct why why;

	build("sCeC-");
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		save();
		pretend_begin();
		pretend_fail(PRETEND_ZERO, passes);
		OK(stopped_open(&record, "job", "", &why));
		pretend_fail(NULL, 0);
		EXPECT_HAS(saved_lines(), "signed records are missing");
	}
}

#include "base/replace.h"
#include "base/tree.h"
#include "signer/stopped.h"
#include "tests/support/record.h"

#include <fcntl.h>

static char path[] = "/tmp/postern-stopped-XXXXXX";
static struct store store;
static struct sample sample;
static struct stopped record = STOPPED_CLOSED;

static void set_up(void)
{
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

static void save_and_open(void)
{
	struct why why;

	OK(replacement_write(record.folder, RECORD_EVENTS, buf_view(&sample.members[MEMBER_EVENTS]),
			     true));
	OK(replacement_write(record.folder, RECORD_CHECKPOINTS,
			     buf_view(&sample.members[MEMBER_CHECKPOINTS]), true));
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

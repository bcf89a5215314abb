/* What a write leaves in the ledger and beside the files, and how the next one goes on. */
#include "tests/apply/writing.h"

SUITE(progress);

/* Leaves "a" about to be written, with its temporary file. Gives that file's name. */
static const char *killed_before_the_swap(void)
{
	err_t err;

	rig_clear("");
	put("a=old");
	ready("a=old", "a=new");
	world.dies_at_rename = true;
	(void)write_with((struct mishap){ 0 }, &err);
	world_reset();
	return spelt("%s", write_staged_of(&rig.plan.ledger, 0).name);
}

Test(progress, a_leftover_is_kept_unless_it_is_the_start_of_either_version)
{
	static const struct {
		const char *leftover, *checkout, *kept, *ledger;
	} rows[] = {
		{ "=new", "a=old", "nothing", "" },    { "=new", "a=new", "nothing", "" },
		{ "=old", "a=new", "nothing", "a:1" }, { "=ne", "a=old", "nothing", "" },
		{ "=o", "a=mine", "nothing", "" },     { "=newer", "a=new", "a=newer@600", "a:1" },
		{ "->x", "-a", "a->x", "" },
	};

	EACH(row, rows) {
		const char *name = killed_before_the_swap();

		rig.row = row->leftover;
		IS(write_is_staged(&rig.plan, name), true);
		IS(write_is_staged(&rig.plan, name + strlen(".postern-")), false);
		IS(write_is_staged(&rig.plan, ".postern-mine"), false);
		put(spelt("%s%s %s", name, row->leftover, row->checkout));
		IS(write_is_staged(plan_from("", ""), name), false);
		OK(progress_recover(&rig.plan));
		IS(rig.plan.unfinished, true);
		IS(tree_has(rig.work_fd, name), false);
		SAME(kept(), row->kept);
		SAME(ledger_paths(), row->ledger);
	}
}

Test(progress, a_leftover_that_cannot_be_dealt_with_stays)
{
	static const struct {
		struct mishap mishap;
		const char *complaint;
	} rows[] = {
		{ { "openat", 1, EIO, .name = ".postern" },
		  "may hold your last edit of a; move it away first" },
		{ { "unlinkat", 1, EIO, .name = ".postern" }, "cannot remove .postern-" },
		{ { "mkdirat", 1, EIO, true },
		  "cannot keep a copy of your files in TOP/state/kept" },
		{ { "fsync", 1, EIO }, "cannot keep a copy of your files in TOP/state/kept" },
		{ { "openat", 1, EIO, .name = SAVED_LEDGER }, "cannot read what job has applied" },
		{ { "openat", 1, EIO, .name = SAVED_LEDGER_CONTENTS },
		  "cannot read what job has applied" },
		{ { "reallocarray", 1, ENOMEM }, "cannot read what job has applied" },
	};

	EACH(row, rows) {
		const char *name = killed_before_the_swap();

		put(spelt("%s=mine", name));
		plan_from("", "");
		mishap_plan(row->mishap);
		IS(progress_recover(&rig.plan) == ERR_NONE, false);
		(void)mishap_end();
		HAS(complaint(), row->complaint);
		HAS(files(), "=mine");
	}
	put_in(rig.run_fd, SAVED_LEDGER "=damaged");
	IS(progress_recover(plan_from("", "")), ERR_CLOSED);
	HAS(complaint(), "changes.ledger is damaged");
}

Test(progress, an_old_name_is_cleared_up_only_when_all_contents_are_written_and_it_is_unchanged)
{
	static const struct {
		const char *after, *edit, *files, *ledger;
		size_t marks;
	} rows[] = {
		{ "n=1", "", "n=1", "a:1 b:1 n:1", 2 },
		{ "n=1", "a=mine", "a=mine n=1", "b:1 n:1", 2 },
		{ "m=1 n=1", "", "a=1 b=1 m=1", "m:1", 2 },
		{ "", "", "b=1", "a:1", 2 },
		{ "n=1", "a=1", "a=1 n=1", "a:1 b:1 n:1", 4 },
	};

	EACH(row, rows) {
		err_t err;

		rig_clear(row->ledger);
		put("a=1 b=1");
		ready("a=1 b=1", row->after);
		step_at("a")->renamed = step_at("b")->renamed = true;
		(void)write_with(
			(struct mishap){ "pwrite", row->marks + 1, EIO, .edit = row->edit }, &err);
		SAME(files(), row->files);
		SAME(ledger_paths(), row->ledger);
	}
}

static void fail_round(const char *before, const char *after, bool undoes)
{
	err_t err;

	ready(before, after)->undoes = undoes;
	(void)write_with((struct mishap){ "pwrite", 3, EIO }, &err);
	HAS(complaint(), undoes ? "undo again" : "apply again");
}

Test(progress, an_unfinished_apply_goes_on_in_its_round_unless_a_path_would_be_there_twice)
{
	err_t err;

	OK(progress_write(ready("", "b=0")));
	fail_round("b=0", "a=1 b=1 c=1", false);
	ready("b=0", "b=1 d=1 skipped=1");
	step_at("skipped")->skipped = true;
	(void)write_with((struct mishap){ "renameat2", 1, EIO }, &err);
	SAME(saved(SAVED_APPLYING), "a b c d");
	OK(progress_write(ready("b=0", "b=1")));
	SAME(ledger_paths(), "b:1 a:2 b:2");
	fail_round("", "e=1 f=1", false);
	OK(progress_write(ready("e=1", "e=2")));
	SAME(ledger_paths(), "b:1 a:2 b:2 e:3 e:4");
	fail_round("a=1 b=1", "", true);
	IS(rig.plan.ledger.round, 4);
	OK(progress_write(ready("", "g=1")));
	SAME(ledger_paths(), "b:1 b:2 e:3 e:4 g:5");
	fail_round("", "h=1 i=1", false);
	put_in(rig.run_fd, SAVED_RESUMED);
	OK(progress_write(ready("", "")));
	SAME(saved(SAVED_APPLYING), "absent");
	SAME(saved(SAVED_RESUMED), "absent");
}

Test(progress, written_conflicts_are_remembered_while_they_stay_as_written)
{
	put("placed=1");
	ready("", "b=1 a=1 clean=1 edited=1 placed=1 removed=");
	for (size_t i = 0; i < rig.plan.step_count; i++)
		rig.plan.steps[i].outcome = MERGE_MARKED;
	step_at("clean")->outcome = MERGE_CLEAN;
	step_at("a")->new = step_at("a")->job.bytes = BYTES("2");
	OK(progress_write(&rig.plan));
	put("edited=2 removed=1");
	SAME(joined(&ready("", "c=1")->marked_earlier), "a b");
	step_at("c")->outcome = MERGE_MARKED;
	OK(progress_write(&rig.plan));
	for (size_t turn = 1;; turn++) {
		plan_from("", "");
		mishap_plan((struct mishap){ "reallocarray", turn, ENOMEM });

		const err_t err = marked_load(&rig.plan);
		const bool struck = mishap_end();

		IS(err != ERR_NONE, struck);
		if (!struck)
			break;
	}
	SAME(joined(&rig.plan.marked_earlier), "a b c");
}

Test(progress, the_ledger_holds_each_version_once_and_drops_what_a_stopped_round_left)
{
	AUTO_LEDGER struct ledger ledger = { 0 };
	const char *all = "";

	put("merged=ours placed=same plain=old");
	put_in(rig.run_fd, SAVED_LEDGER_CONTENTS "=stale");
	ready("merged=ours placed=base plain=old", "merged=both placed=same plain=new");
	step_at("merged")->job.bytes = BYTES("jobs");
	step_at("merged")->source.bytes[0] = 7;
	OK(progress_write(&rig.plan));
	OK(ledger_load(rig.run_fd, &ledger));
	for (const struct ledger_entry *entry = ledger.entries;
	     entry < ledger.entries + ledger.count; entry++)
		all = spelt("%s%.*s>%.*s,%.*s ", all,
			    CURSOR_ARGS(ledger_version(&ledger, entry->before).bytes),
			    CURSOR_ARGS(ledger_version(&ledger, entry->after).bytes),
			    CURSOR_ARGS(ledger_version(&ledger, entry->job).bytes));
	SAME(all, "ours>both,jobs >,same old>new,new ");
	IS(ledger.contents.bytes.left, strlen("oursbothjobssameoldnew"));
	IS(ledger.entries->source.bytes[0], 7);
	IS(ledger.entries->in_patch, false);
	SAME(ledger.workspace, rig.work);
}

Test(progress, a_file_that_was_written_stays_written_whatever_is_left_beside_it)
{
	err_t err;

	ready("", "a=1 b=1");
	(void)write_with((struct mishap){ "pwrite renameat", 5, EIO, true }, &err);
	HAS(said(), "cannot write to the run's folder");
	put(spelt("%s=1 a=mine", write_staged_of(&rig.plan.ledger, 0).name));
	ready("", "");
	SAME(ledger_paths(), "a:1");
	world.noted_calls = "renameat";
	OK(progress_recover(plan_from("", "")));
	SAME(buf_text(&world.calls), "");
}

/* Writing a plan's files, whatever call fails or is killed. */
#include "tests/apply/writing.h"

#define BEFORE "dir/in/file=1 edited=1 gone/deep/file=1 kind=1 link->a up=1"
#define AFTER "dir=2 edited=2@755 kind->edited link->b made/deep/file=2 up/file=2"

SUITE(write);

Test(write, every_kind_of_change_is_written_with_or_without_the_flags_of_rename)
{
	for (int plain = 0; plain < 2; plain++) {
		rig_clear("");
		put(BEFORE " dir/empty/ same=2 skipped/");
		ready(BEFORE " same=1 skipped/x=1", AFTER " same=2");
		step_at("skipped/x")->skipped = true;
		world.renames_plainly = plain;
		OK(progress_write(&rig.plan));
		SAME(files(), "dir=2 edited=2@755 kind->edited link->b made/deep/file=2 same=2 "
			      "skipped/ up/file=2");
		IS(rig.plan.written, 9);
		SAME(saved(SAVED_APPLYING), "absent");
		SAME(ledger_paths(), "dir:1 dir/in/file:1 edited:1 gone/deep/file:1 kind:1 link:1 "
				     "made/deep/file:1 same:1 up:1 up/file:1");
	}
}

Test(write, an_edit_at_the_last_moment_stays)
{
	static const struct {
		const char *before, *after, *edit, *files;
		err_t wanted;
	} rows[] = {
		{ "a=1", "a=2", "a=3", "a=3", ERR_REFUSED },
		{ "a=1", "a=2", "-a", "", ERR_REFUSED },
		{ "a=1", "", "a=3", "a=3", ERR_REFUSED },
		{ "a=1", "", "-a", "", ERR_NONE },
		{ "", "a=2", "a=3", "a=3", ERR_REFUSED },
		{ "", "a=2", "a/b=3", "a/b=3", ERR_REFUSED },
		{ "", "d/a=2", "d=3", "d=3", ERR_REFUSED },
		{ "d/a=1", "d/a=2", "-d", "", ERR_REFUSED },
	};

	EACH(row, rows)
		for (int plain = 0; plain < 2; plain++) {
			err_t err;

			rig_clear(row->edit);
			put(row->before);
			ready(row->before, row->after);
			world.renames_plainly = plain;
			(void)write_with((struct mishap){ "pwrite", 1, .edit = row->edit }, &err);
			IS(err, row->wanted);
			SAME(files(), row->files);
			SAME(saved(SAVED_APPLYING), "absent");
			if (err)
				SAME(complaint(),
				     spelt("you changed %s just now, and it is kept as you left it",
					   rig.plan.steps->path));
		}
}

Test(write, an_edit_that_cannot_be_put_back_is_kept)
{
	static const char *const afters[] = { "a=2", "" };

	EACH(after, afters) {
		err_t err;

		rig_clear(*after);
		put("a=1");
		ready("a=1", *after);
		put("a=mine");
		(void)write_with((struct mishap){ "renameat2", 2, EIO }, &err);
		IS(err, ERR_SYS);
		SAME(kept(), "a=mine@600");
		SAME(said(), "what may be your last edit of a is kept in TOP/state/kept/job-*\n");
		SAME(files(), *after);
		SAME(ledger_paths(), "a:1");
	}
}

Test(write, each_file_is_on_the_disk_before_the_next_step_counts_on_it)
{
	put("a=1 b=1");
	ready("a=1 b=1", "a=2")->steps->unheld = true;
	world.noted_calls = "fsync syncfs renameat renameat2 pwrite";
	OK(progress_write(&rig.plan));
	SAME(buf_text(&world.calls),
	     "fsync fsync renameat fsync fsync renameat fsync " /* contents, ledger, its mark */
	     "fsync fsync "                                     /* the staged file, the kept one */
	     "pwrite renameat2 fsync pwrite pwrite renameat2 fsync pwrite "
	     "fsync renameat fsync fsync renameat fsync"); /* the ledger, what is left */
}

Test(write, over_64_files_are_synced_together)
{
	static const struct {
		size_t count, failing, syncs;
	} rows[] = { { 64, 0, 0 }, { 65, 0, 3 }, { 65, 1, 1 }, { 65, 2, 2 }, { 65, 3, 3 } };

	EACH(row, rows) {
		err_t err;

		rig_clear("");
		put(numbered("#=1 ", row->count));
		ready(numbered("#=1 ", row->count), numbered("#=2 ", row->count));
		for (size_t i = 0; i < row->count; i++)
			rig.plan.steps[i].unheld = true;
		world.noted_calls = row->failing ? "syncfs" : "fsync syncfs";
		(void)write_with((struct mishap){ "syncfs", row->failing, EIO }, &err);
		IS(err, row->failing ? ERR_SYS : ERR_NONE);

		size_t syncs = 0, separate = 0;

		for (struct cursor rest = buf_view(&world.calls); rest.left > 0;)
			++*(cursor_is(cursor_field(&rest, ' '), "syncfs") ? &syncs : &separate);
		IS(syncs, row->syncs);
		IS(separate / 64, row->syncs ? 0 : 3);
	}
}

Test(write, a_folder_goes_with_its_last_file_unless_an_undo_found_it_there)
{
	put("a/b/c/f=1 a/g=1 empty/e/ k/l/m/f=1 x/");
	ready("a/b/c/f=1 k/l/m/f=1 x/y/f=1 -empty/e/f", "");
	step_at("k/l/m/f")->permissions = BYTES("ab");
	OK(progress_write(&rig.plan));
	SAME(files(), "a/g=1 empty/e/");
	rig_clear("");
	put("k/l/m/f=1");
	ready("k/l/m/f=1", "")->undoes = true;
	step_at("k/l/m/f")->permissions = BYTES("ab");
	OK(progress_write(&rig.plan));
	SAME(files(), "k/");

	const char *longest =
		spelt("%s%s", repeated(spelt("%s/", repeated("n", 255)), 15), repeated("f", 255));

	put(longest);
	OK(progress_write(ready(longest, "")));
	SAME(files(), "k/");
}

/* As when an earlier try was killed among them. */
Test(write, the_empty_folders_above_a_deleted_file_go_however_many_have_gone_already)
{
	static const char *const left[] = { "a/b/c/d/", "a/b/c/", "a/b/", "a/" };

	EACH(folder, left) {
		rig_clear(*folder);
		put(*folder);
		ready("a/b/c/d/file=1", "");
		OK(progress_write(&rig.plan));
		SAME(files(), "");
	}
}

Test(write, an_old_name_goes_last_unless_it_is_in_the_way)
{
	static const struct {
		const char *before, *after, *first;
	} rows[] = {
		{ "a=1", "a.b=1 a0=1 b=1", "a=1 a.b=1" },
		{ "d/a=1", "d.b=1 e=1", "d/a=1 d.b=1" },
		{ "a=1", "a/b=1 a.b=1 a.c=1", "" },
		{ "a=1", "a/b=1 a0=1 a1=1 b=1", "" },
		{ "d/e/a=1", "d=1", "d/e/" },
	};

	EACH(row, rows) {
		err_t err;

		rig_clear(row->after);
		put(row->before);
		ready(row->before, row->after);
		for (size_t i = 0; i < rig.plan.step_count; i++)
			rig.plan.steps[i].renamed = true;
		(void)write_with((struct mishap){ "pwrite", 3, EIO }, &err);

		SAME(files(), row->first);
		OK(progress_write(ready(row->before, row->after)));
		SAME(files(), row->after);
	}
}

#define SMALL_BEFORE "a=1 d/b=1"
#define SMALL_AFTER "a=2 l->a n/c=2"
#define SMALL_LEDGER "a:1 d/b:1 l:1 n/c:1"

static void ready_small(void)
{
	rig_clear("");
	put(SMALL_BEFORE);
	ready(SMALL_BEFORE, SMALL_AFTER);
	step_at("a")->unheld = true;
	step_at("a")->outcome = MERGE_MARKED;
}

/* As a second apply does, it leaves out what the ledger has. */
static void finish_small(void)
{
	struct plan *plan = plan_from(SMALL_BEFORE, SMALL_AFTER);

	OK(progress_recover(plan));
	for (size_t i = 0; i < plan->step_count; i++)
		plan->steps[i].settled = ledger_latest(&plan->ledger, plan->steps[i].path);
	OK(checkout_compare(plan));
	/* Nothing was written that the ledger does not know of. */
	SAME(findings(), "");
	OK(progress_write(plan));
	put("-d");
	SAME(files(), SMALL_AFTER);
	SAME(saved(SAVED_APPLYING), "absent");
}

Test(write, any_call_that_fails_is_reported_and_a_second_try_finishes)
{
	for (size_t turn = 1;; turn++) {
		err_t err;

		ready_small();
		rig.row = write_with((struct mishap){ WRITES " " ALLOCATIONS, turn, ENOSPC }, &err);
		if (!rig.row)
			break;
		rig.row = spelt("%s, turn %zu", rig.row, turn);
		if (err == ERR_NONE) {
			/* Only these may fail unheard: tidying, and making room that is not needed.
			 */
			HAS("malloc create", spelt("%.6s", rig.row));
			HAS(files(), "a=2");
			continue;
		}
		/* A file that cannot be compared counts as changed. */
		if (err == ERR_REFUSED) {
			HAS(rig.row, "malloc");
			finish_small();
			continue;
		}
		HAS(complaint(), "files were written; apply again to finish");
		IS(strncmp(complaint(), "cannot ", 7) && strncmp(complaint(), "out of memory", 13),
		   0);
		IS(!strstr(files(), ".postern"), true);
		finish_small();
	}
	rig.row = "";
	SAME(ledger_paths(), SMALL_LEDGER);
}

Test(write, a_second_try_finishes_after_a_kill_at_any_call)
{
	for (size_t turn = 1;; turn++) {
		err_t err;

		ready_small();
		if (!write_with(
			    (struct mishap){
				    "create symlinkat renameat renameat2 write pwrite unlinkat",
				    turn, EIO, true },
			    &err))
			break;
		rig.row = spelt("turn %zu", turn);
		IS(err == ERR_NONE, false);
		finish_small();
		IS(!strstr(said(), "last edit"), true);
	}
}

Test(write, a_failure_says_how_far_it_came)
{
	static const struct {
		struct mishap mishap;
		const char *complaint, *applying;
	} rows[] = {
		{ { "renameat2", 1, EIO },
		  "cannot write d/b: Input/output error. 0 of 4 files were written; apply again to "
		  "finish",
		  "absent" },
		{ { "renameat2", 2, EIO },
		  "cannot write a: Input/output error. 1 of 4 files were written; apply again to "
		  "finish",
		  "a d/b l n/c" },
		{ { "unlinkat", 1, EIO, .name = ".postern" },
		  "cannot write d/b: Input/output error. 0 of 4 files were written; apply again to "
		  "finish",
		  "a d/b l n/c" },
		{ { "unlinkat", 2, EIO, .name = ".postern" },
		  "cannot write a: Input/output error. 1 of 4 files were written; apply again to "
		  "finish",
		  "a d/b l n/c" },
		{ { "unlinkat", 1, EIO, .name = SAVED_RESUMED },
		  "cannot write to the run's folder: Input/output error. All files were written; "
		  "apply again to finish",
		  "a d/b l n/c" },
		{ { "openat", 1, EIO, .name = "d" },
		  "cannot write d/b: Input/output error. 0 of 4 files were written; apply again to "
		  "finish",
		  "absent" },
		{ { "openat", 2, EIO, .name = "d" },
		  "cannot write d/b: Input/output error. 0 of 4 files were written; apply again to "
		  "finish",
		  "absent" },
	};

	EACH(row, rows) {
		err_t err;
		struct mishap mishap = row->mishap;

		ready_small();
		/* The first is for its permissions, and the copy of "a" has no folder. */
		mishap.turn += strcmp(mishap.calls, "openat") == 0;
		(void)write_with(mishap, &err);
		IS(err, ERR_SYS);
		SAME(complaint(), row->complaint);
		SAME(saved(SAVED_APPLYING), row->applying);
	}
	for (size_t turn = 1; turn <= 2; turn++) {
		err_t err;

		rig_clear("");
		put("a=1");
		ready("a=1", "a=2");
		world.renames_plainly = turn == 1;
		(void)write_with(turn == 1 ? (struct mishap){ "renameat", 1, EIO, .name = "a" }
					   : (struct mishap){ "fsync", 7, EINVAL },
				 &err);
		IS(err, turn == 1 ? ERR_SYS : ERR_NONE);
	}
}

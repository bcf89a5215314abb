/* Whole applies and undos, one after another, of a box that has stopped, runs, or is live. */
#include "changes/apply/early.h"
#include "tests/apply/rig.h"

#include <stdio.h>

SUITE(rounds);

static err_t settled(err_t err)
{
	(void)mishap_end();
	IS(world.open_records, 0);
	return err;
}

static err_t apply(void)
{
	world.remembers_git = true;
	return settled(apply_snapshot(&rig.place, &rig.snapshot, &rig.request, &rig.why));
}

static err_t undo(void)
{
	world.remembers_git = true;
	return settled(apply_undo(&rig.place, &rig.snapshot, &rig.request, &rig.why));
}

/* The last event, less its digest. */
static const char *result(void)
{
	const char *last = "nothing";

	for (const char *at = recorded(); (at = strstr(at, ",result:")); at++)
		last = spelt("%.*s", (int)strcspn(at + 8, "\n"), at + 8);
	return last;
}

static void only(const char *path)
{
	static char *paths[1];

	paths[0] = arena_copy(&rig.texts, cursor_of_text(path));
	rig.request.paths = paths;
	rig.request.path_count = *path != '\0';
}

/* Its files are ignored ones, so that git has no patch to read. */
static void start_plain_box(const char *job)
{
	rig_clear(rig.row);
	box_start(".gitignore=i", job);
	rig.request.ignored = true;
	only("i");
}

Test(rounds, each_undo_takes_back_one_apply)
{
	box_start("a=1 b=1", "");
	box_snapshot("a=2 -b");
	IS(undo(), ERR_REFUSED);
	SAME(complaint(), "nothing was written: job has no apply to take back");
	SAME(result(), "refused,files:0,undone:0,skipped:0");
	only("x");
	IS(apply(), ERR_SYNTAX);
	HAS(complaint(), "lists its changes, and an ignored path needs --ignored");
	SAME(result(), "nothing");
	only("a");
	OK(apply());
	SAME(result(), "applied,files:1,undone:0,skipped:0");
	SAME(saved(SAVED_APPLIED), "b");
	SAME(kept(), "a=1@600");
	only("");
	OK(apply());
	SAME(files(), "a=2");
	SAME(saved(SAVED_APPLIED), "");
	put_in(rig.run_fd, SAVED_INCOMPLETE);
	IS(apply(), ERR_REFUSED);
	HAS(complaint(), "nothing was written: the VM ended");
	OK(undo());
	SAME(result(), "undone,files:1,undone:0,skipped:0");
	SAME(files(), "a=2 b=1");
	OK(undo());
	SAME(files(), "a=1 b=1");
	SAME(saved(SAVED_APPLIED), "absent");
	SAME(saved(SAVED_EARLY), "absent");
}

Test(rounds, every_stage_has_its_say)
{
	static const char *const rows[][3] = {
		{ "a/HEAD a/commondir", "", "a/HEAD (in a git folder)" },
		{ "g/x", "g/HEAD g/commondir", "g/x (in a git folder)" },
		{ "l->..", "", "l (a link that points out" },
		{ "x", ".gitignore=x", "x (ignored by the checkout)" },
		{ ".envrc", "", ".envrc (run by the shell" },
		{ "a=1,2,3,4,5,7,", "-a h/HEAD h/commondir h/a=1,2,3,4,5,6,",
		  "h/a (in a git folder)" },
	};

	EACH(row, rows) {
		rig_clear((*row)[0]);
		box_start(*(*row)[1] == '-' ? "a=1,2,3,4,5,6," : "", "");
		box_snapshot((*row)[0]);
		put((*row)[1]);

		const char *before = files();

		IS(apply(), ERR_REFUSED);
		HAS(said(), (*row)[2]);
		SAME(files(), before);
		HAS(complaint(), "nothing was written: ");
		/* git is not given a patch that has a path in a closed folder. */
		IS(!strstr(buf_text(&world.recorded), "mode:100644,sha256:,"), row >= rows + 2);
		SAME(result(), "refused,files:0,undone:0,skipped:0");
	}
	start_plain_box("i/a=1@600");
	OK(apply());
	SAME(files(), ".gitignore=i i/a=1@600");
	put("i/HEAD i/commondir");
	IS(undo(), ERR_REFUSED);
	HAS(said(), "i/a (in a git folder)");
}

Test(rounds, a_checkout_that_has_moved_is_found_again)
{
	start_plain_box("i/a=1");
	IS(renameat(rig.top_fd, "work", rig.top_fd, "moved"), 0);
	IS(apply(), ERR_REFUSED);
	SAME(complaint(), "nothing was written: cannot open the checkout WORK: No such file or "
			  "directory; if it has moved, name it with --workspace");
	rig.request.workspace = spelt("%s/moved", rig.top);
	OK(apply());
	rig.request.workspace = NULL;
	OK(undo());
	SAME(files(), ".gitignore=i");
	put_in(rig.run_fd, "-" START_INDEX);
	IS(apply(), ERR_CLOSED);
	SAME(result(), "failed,files:0,undone:0,skipped:0");
}

/* Writes the first of two files. */
static void stop_half_way(void)
{
	start_plain_box("i/a=1 i/b=1");
	mishap_plan((struct mishap){ "renameat2", 2, ENOSPC });
	IS(apply(), ERR_SYS);
	SAME(complaint(), "cannot write i/b: No space left on device. 1 of 2 files were written; "
			  "apply again to finish");
	SAME(result(), "failed,files:1,undone:0,skipped:0");
}

Test(rounds, a_conflict_takes_back_an_unfinished_apply_unless_something_builds_on_it)
{
	static const struct {
		const char *edit, *in_run, *complaint, *result, *files;
		struct mishap mishap;
	} rows[] = {
		{ "i/b/x=", "", "the unfinished apply was undone: add --conflict",
		  "conflict,files:0,undone:1,skipped:0", "i/b/x=" },
		{ "i/b/x= i/a=mine", "", "nothing was written: add --conflict",
		  "conflict,files:0,undone:0,skipped:0", "i/a=mine i/b/x=" },
		{ "i/b/x=", SAVED_RESUMED, "an apply is still unfinished: add",
		  "conflict,files:0,undone:0,skipped:0", "i/a=1 i/b/x=" },
		{ "i/b/x=", SAVED_LIVE, "an apply is still unfinished: add",
		  "conflict,files:0,undone:0,skipped:0", "i/a=1 i/b/x=" },
		{ "i/b|", "", "an apply is still unfinished: name only",
		  "refused,files:0,undone:0,skipped:0", "i/a=1 i/b|" },
		{ "i/b/x=",
		  "",
		  ". The unfinished apply could not be undone: cannot write i/a",
		  "conflict,files:0,undone:0,skipped:0",
		  "i/a=1 i/b/x=",
		  { "renameat2", 1, EIO } },
		{ "",
		  "",
		  "the unfinished apply was undone: you changed i/b just now",
		  "conflict,files:0,undone:1,skipped:0",
		  "i/b=mine",
		  { "pwrite", 1, .edit = "i/b=mine" } },
	};

	EACH(row, rows) {
		rig.row = row->complaint;
		stop_half_way();
		put(row->edit);
		put_in(rig.run_fd, row->in_run);
		mishap_plan(row->mishap);
		IS(apply(), ERR_REFUSED);
		HAS(complaint(), row->complaint);
		SAME(result(), row->result);
		SAME(files(), spelt(".gitignore=i %s", row->files));
	}
	stop_half_way();
	put("i/a->x");
	IS(undo(), ERR_REFUSED);
	HAS(complaint(), "an apply is still unfinished: ");
	put("i/a=1");
	OK(apply());
	mishap_plan((struct mishap){ "renameat2", 2, EIO });
	IS(undo(), ERR_SYS);
	put("i/a/x=");
	IS(apply(), ERR_REFUSED);
	HAS(complaint(), "an undo is still unfinished: ");
	SAME(files(), ".gitignore=i i/a/x= i/b=1");
	OK(undo());
	SAME(files(), ".gitignore=i i/a/x=");
}

Test(rounds, nothing_is_written_without_the_record_and_its_failure_is_told)
{
	static const struct {
		struct mishap mishap;
		const char *files;
	} rows[] = {
		{ { "record_open", 1, EIO }, "" },
		{ { "record_commit", 1, EIO }, "" },
		{ { "record_commit", 2, EIO }, " i/a=1" },
		{ { "git", 1, EIO }, "" },
	};

	EACH(row, rows) {
		start_plain_box("i/a=1");
		mishap_plan(row->mishap);
		IS(apply(), ERR_CLOSED);
		HAS(complaint(), " failed");
		SAME(files(), spelt(".gitignore=i%s", row->files));
	}
	rig.request.supervisor_fd = 9;
	mishap_plan((struct mishap){ "record_through", 1, EIO });
	IS(apply(), ERR_CLOSED);
	put("-i i/a/x=");
	mishap_plan((struct mishap){ "record_commit", 2, EIO });
	IS(apply(), ERR_REFUSED);
	mishap_plan((struct mishap){ "flock", 1, ENOLCK });
	IS(apply(), ERR_SYS);
	HAS(complaint(), "nothing was written: cannot lock");
}

Test(rounds, without_memory_an_apply_fails_or_is_whole)
{
	start_plain_box("i/a=1");
	for (size_t turn = 1;; turn++) {
		put_in(rig.run_fd, "-" SAVED_APPLIED " -" SAVED_APPLYING " -" SAVED_LEDGER);
		put("-i");
		(void)snprintf(rig.why.text, sizeof rig.why.text, "stale");
		world.remembers_git = true;
		mishap_plan(
			(struct mishap){ "calloc reallocarray strdup arena_copy", turn, ENOMEM });

		const err_t err = apply_snapshot(&rig.place, &rig.snapshot, &rig.request, &rig.why);
		const char *call = mishap_end();

		if (!call)
			break;
		rig.row = spelt("%s, turn %zu", call, turn);
		IS(!strstr(complaint(), "stale") && !strstr(complaint(), ": .") &&
			   (!err || complaint()[strlen(complaint()) - 1] != ' '),
		   true);
		if (err == ERR_NONE)
			SAME(files(), ".gitignore=i i/a=1");
	}
}

Test(rounds, what_the_first_release_applied_is_known_from_its_lists)
{
	box_start("", "");
	box_snapshot("a=1 b=1 c=1");
	OK(tree_write(rig.run_fd, SAVED_APPLIED, BYTES("b\0c\0")));
	IS(undo(), ERR_REFUSED);
	HAS(complaint(), "an earlier release applied job");
	put_in(rig.run_fd, SAVED_APPLYING);
	put(".postern-feed-1");
	only("b");
	OK(apply());
	SAME(files(), "b=1");
	SAME(saved(SAVED_APPLIED), "c");
	OK(undo());
	SAME(files(), "");
	put_in(rig.run_fd, "-" SAVED_APPLIED " -" SAVED_LEDGER " " SAVED_APPLYING);
	put(".postern-feed-0");
	OK(apply());
	SAME(files(), "b=1");
	SAME(saved(SAVED_APPLIED), "a c");
}

Test(rounds, a_running_box_brings_what_has_changed_since_the_last_round)
{
	box_start("back=1 on=1 same=1 spared=1", "");
	box_snapshot("back=2 new=2 on=2 same=2 spared=2");
	rig.request.supervisor_fd = 9;
	OK(apply());
	SAME(saved(SAVED_EARLY), "");
	SAME(saved(SAVED_APPLIED), "absent");
	box_snapshot("back=1 -new on=3 later=3 spared=1");
	put("same=mine");
	OK(early_list_unapplied(rig.run_fd, &rig.why));
	SAME(saved(SAVED_APPLIED), "back later new on spared");
	only("spared");
	OK(apply());
	SAME(files(), "back=2 new=2 on=2 same=mine spared=1");
	put("spared=mine");
	only("");
	rig.request.supervisor_fd = 0;
	mishap_plan((struct mishap){ "confine_call", 1, EIO });
	IS(apply(), ERR_CLOSED);
	OK(apply());
	SAME(files(), "back=1 later=3 on=3 same=mine spared=mine");
	SAME(saved(SAVED_APPLIED), "");
	OK(undo());
	SAME(files(), "back=2 new=2 on=2 same=mine spared=mine");
	SAME(saved(SAVED_LIVE_ENDED), "absent");
	for (size_t turn = 1;; turn++) {
		put_in(rig.run_fd, "-" SAVED_APPLIED);
		mishap_plan(
			(struct mishap){ "confine_call reallocarray create renameat", turn, EIO });

		const err_t err = early_list_unapplied(rig.run_fd, &rig.why);
		const bool struck = mishap_end();

		IS(err != ERR_NONE, struck);
		if (!struck)
			break;
	}
	SAME(saved(SAVED_APPLIED), "back later new on");
	put_in(rig.run_fd, "-" SAVED_LEDGER);
	mishap_plan((struct mishap){ "unlinkat", 1, EIO });
	IS(early_list_unapplied(rig.run_fd, &rig.why), ERR_SYS);
	OK(early_list_unapplied(rig.run_fd, &rig.why)
		   ?: early_list_unapplied(rig.run_fd, &rig.why));
	SAME(saved(SAVED_APPLIED), "absent");
}

Test(rounds, an_ignored_file_goes_on_from_what_came_back_and_is_no_second_step_of_the_patch)
{
	start_plain_box("i/a=1 i/b=1 i/forced=1");
	OK(tree_write(rig.run_fd, SAVED_FORCED, BYTES("i/forced\0")));
	box_snapshot("");
	IS(rig.snapshot.patch.count, 1);
	OK(apply());
	SAME(result(), "applied,files:3,undone:0,skipped:0");
	put("i/b=mine");
	put_in(rig.tree_fd, "i/a=2");
	OK(apply());
	SAME(result(), "applied,files:1,undone:0,skipped:0");
	SAME(files(), ".gitignore=i i/a=2 i/b=mine i/forced=1");
	snapshot_fini(&rig.snapshot);
	OK(progress_recover(plan_from("", "")) ?: steps_of_snapshot(&rig.plan));
	IS(rig.plan.step_count, 1);
	IS(rig.plan.steps->job.mode, 0);
}

/* The checkout's files are older than the box until this is called, and newer afterwards. */
static void let_time_pass(void)
{
	REQUIRE(utimensat(rig.run_fd, START_INDEX, (struct timespec[2]){ { 1, 0 }, { 1, 0 } }, 0) ==
		0);
}

Test(rounds, an_ignored_file_that_undo_put_back_is_still_the_one_that_the_job_edited)
{
	start_plain_box("i/a=job i/b=job i/c=job");
	put("i/a=mine i/b=mine i/c=mine");
	only("i/a");
	mishap_plan((struct mishap){ "renameat renameat2", 1, ENOSPC });
	IS(apply(), ERR_SYS);
	HAS(complaint(), "cannot write to the run's folder: No space");
	OK(apply());
	only("i");
	OK(apply());
	let_time_pass();
	only("");
	OK(undo());
	OK(undo());
	SAME(files(), ".gitignore=i i/a=mine i/b=mine i/c=mine");
	only("i");
	for (size_t i = 0; i < 2; i++) {
		put(i ? "i/c=mine@755" : "i/c=later");
		IS(apply(), ERR_REFUSED);
	}
	put("i/c=mine");
	OK(apply());
	SAME(files(), ".gitignore=i i/a=job i/b=job i/c=job");
}

static struct offering offering;
static struct offer offers[10];

static void close_offering(void)
{
	strings_fini(&offering.guide);
	rig_close();
}

TestSuite(live, .init = rig_open, .fini = close_offering);

/* Gives the offers that were held, or else the complaint. */
static const char *offer(const char *job, struct mishap mishap)
{
	const struct plan *plan = plan_from("", job);
	const char *held = "";

	for (size_t i = 0; i < plan->step_count; i++)
		offers[i] = (struct offer){ plan->steps[i].path, plan->steps[i].job };
	offering.start = &plan->start;
	offering.offers = offers;
	offering.count = plan->step_count;
	rig.request.supervisor_fd = 9;
	world.remembers_git = true;
	put_in(rig.run_fd, SAVED_LIVE);
	mishap_plan(mishap);
	if (settled(apply_offers(&rig.place, &offering, &rig.request, &rig.why)) != ERR_NONE)
		return complaint();
	for (size_t i = 0; i < offering.count; i++)
		if (offers[i].held)
			held = spelt("%s%s%s%s: %s; ", held, offers[i].path,
				     offers[i].is_sensitive ? " S" : "",
				     offers[i].is_in_conflict ? " C" : "", offers[i].held);
	return held;
}
#define OFFER(job) offer((job), (struct mishap){ 0 })

Test(live, what_apply_would_not_write_unasked_is_held_with_all_that_needs_it)
{
	box_start("a=1 same=1", "");
	put("a->mine d/mine->x");
	SAME(OFFER(".envrc -a a/b=1 l->.. m=" MARKERS " new=1 same=1"),
	     ".envrc S: run by the shell on entering the folder; a C: you have changed it too; "
	     "a/b: reached through a symbolic link; l: a link that points out of the checkout; "
	     "m C: it has conflict markers; ");
	SAME(files(), "a->mine d/mine->x new=1 same=1");
	SAME(result(), "applied,files:1,undone:0,skipped:0,live:1");
	SAME(said(), "");
	paths_sort(&offering.guide);
	SAME(joined(&offering.guide), "a d/mine new");
	IS(offering.has_guide, true);
	SAME(OFFER("new=1"), "");
	SAME(result(), "nothing");
	put("unseen/.envrc=../script.sh");
	SAME(OFFER("script.sh"), "");
}

Test(live, all_rounds_are_taken_back_but_for_your_edits)
{
	struct stat status;

	box_start("a=0@600 b=0", "");
	IS(undo(), ERR_REFUSED);
	SAME(OFFER(spelt("a=%s b=1", repeated("1", 3 * 4096))), "");
	SAME(kept(), "a=0@600 b=0@600");
	IS(chmod("a", 0666), 0);
	SAME(OFFER("-a"), "");
	SAME(kept(), "nothing");
	IS(fstatat(rig.run_fd, SAVED_LEDGER_CONTENTS, &status, 0), 0);
	IS(status.st_size > 6 * 4096 && status.st_blocks * 512 < 5 * 4096, true);
	put("b=1@755");
	SAME(OFFER("b=2"), "");
	(void)recorded();
	OK(undo());
	SAME(files(), "a=0@600 b=0@755");
	HAS(recorded(), "result:undone,files:2,undone:0,skipped:0\nfile.allow,path:b,");
	SAME(saved(SAVED_LIVE_ENDED), "");
	IS(undo(), ERR_REFUSED);
}

Test(live, a_round_that_fails_says_so_and_the_next_finishes_it)
{
	static const struct {
		struct mishap mishap;
		const char *complaint, *result;
	} rows[] = {
		{ { "openat", 1, EIO, .name = "/dev" },
		  "cannot open the checkout WORK",
		  "nothing" },
		{ { "flock", 1, EIO }, "cannot lock", "nothing" },
		{ { "git", 1, EIO }, "git failed", "nothing" },
		{ { "record_through", 1, EIO }, "the record failed", "nothing" },
		{ { "record_commit", 1, EIO }, "the record failed", "nothing" },
		{ { "record_commit", 2, EIO }, "the record failed", "nothing" },
		{ { "renameat", 1, EIO },
		  "cannot write to the run's folder",
		  "failed,files:0,undone:0,skipped:0,live:1" },
		{ { "pwrite", 1, .edit = "a=mine" },
		  "you changed a just now",
		  "conflict,files:0,undone:0,skipped:0,live:1" },
		{ { "unlinkat", 1, EIO, .name = SAVED_RESUMED },
		  "All files were written",
		  "failed,files:1,undone:0,skipped:0,live:1" },
	};

	EACH(row, rows) {
		rig_clear(row->complaint);
		box_start("", "");
		HAS(offer("a=1", row->mishap), row->complaint);
		SAME(result(), row->result);
	}
	SAME(saved(SAVED_APPLYING), "a");
	SAME(OFFER("a=1"), "");
	SAME(saved(SAVED_APPLYING), "absent");
}

Test(live, the_first_failure_is_the_one_that_is_told)
{
	box_start("", "");
	HAS(offer("a=1", (struct mishap){ "record_commit create", 2, EIO, true }), "cannot write");
}

static size_t passes;

static void make_another_conflict(void)
{
	put(spelt("%03zu->mine", passes++));
}

Test(live, after_eight_passes_that_each_held_a_file_the_rest_is_held_too)
{
	box_start("", "");
	SAME(offer(numbered("# ", 10),
		   (struct mishap){ "git", 1, 0, true, .then = make_another_conflict }),
	     spelt("%s008: too many files around it are held; 009: too many files around it are "
		   "held; ",
		   numbered("# C: you have a file there too; ", 8)));
	SAME(result(), "nothing");
}

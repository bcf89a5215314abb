/* Which files are to change: named paths, ignored ones, git's reading of the patch, and merges. */
#include "tests/apply/rig.h"

SUITE(selection);

static void name_paths(const char *words)
{
	static char *paths[8];

	rig.request.paths = paths;
	rig.request.path_count = 0;
	for (struct cursor rest = cursor_of_text(words); rest.left > 0;)
		paths[rig.request.path_count++] = arena_copy(&rig.texts, cursor_field(&rest, ' '));
}

static err_t select_paths(const char *words, struct selection *out)
{
	name_paths(words);
	return selection_read(rig.request.paths, rig.request.path_count, rig.work, &rig.why, out);
}

Test(selection, a_word_is_taken_from_the_current_folder_if_that_is_in_the_workspace)
{
	static const char *const rows[][3] = {
		{ ".", "b a/./c// a/x/../d", "a/c a/d b" },
		{ "d", "a ../b", "b d/a" },
		{ "..", "a", "a" },
		{ ".", "l/x", "l/x" },
		{ ".", "../alias/l", "l" },
		{ ".", ".", "" },
		{ ".", "..", NULL },
		{ ".", "a  b", NULL },
		{ ".", "/a", NULL },
	};

	put("d/ l->d");
	put_in(rig.top_fd, "alias->work root->/");
	EACH(row, rows) {
		AUTO_SELECTION struct selection selection = { 0 };

		rig.row = (*row)[1];
		IS(fchdir(rig.work_fd) || chdir((*row)[0]), 0);
		IS(select_paths((*row)[1], &selection), (*row)[2] ? ERR_NONE : ERR_SYNTAX);
		SAME((*row)[2] ? joined(&selection.paths) : NULL, (*row)[2]);
	}
	HAS(complaint(), "\"/a\" is not a path in the workspace WORK");
	name_paths(spelt("%s/root%s/a", rig.top, rig.work));
	for (size_t turn = 1;; turn++) {
		AUTO_SELECTION struct selection selection = { 0 };

		mishap_plan((struct mishap){ ALLOCATIONS, turn, ENOMEM });

		const err_t err =
			selection_read(rig.request.paths, 1, rig.work, &rig.why, &selection);
		const bool struck = mishap_end();

		IS(err == ERR_NONE, !struck);
		if (struck)
			continue;
		SAME(joined(&selection.paths), "a");
		break;
	}
}

Test(selection, it_takes_whole_names_and_knows_which_took_nothing)
{
	AUTO_SELECTION struct selection some = { 0 };
	AUTO_SELECTION struct selection all = { 0 };
	static const char *const others[] = { "a", "a/bc", "b", "ccc", "e/c", "zz" };

	OK(select_paths("a/b c c c/d cc z", &some));
	EACH(other, others)
		IS(selection_takes(&some, *other), false);
	IS(selection_covers(&some, "a/b/x"), true);
	SAME(selection_unused(&some), "a/b");
	IS(selection_takes(&some, "a/b") && selection_takes(&some, "c/d/e"), true);
	SAME(selection_unused(&some), "cc");
	IS(selection_takes(&some, "cc") && selection_takes(&some, "z/y"), true);
	SAME(selection_unused(&some), NULL);
	OK(select_paths(".", &all));
	SAME(selection_unused(&all), NULL);
	IS(selection_takes(&all, "a/b"), true);
}

SUITE(ignored);

/* Each step as "PATH:OLD>NEW", with "?" if it may be ignored. */
static const char *steps(void)
{
	const char *all = "";

	for (const struct step *step = rig.plan.steps; step < rig.plan.steps + rig.plan.step_count;
	     step++)
		all = spelt("%s%s%s:%s%.*s>%s%.*s%s", all, *all ? " " : "", step->path,
			    step->file->old_mode ? "" : "-", CURSOR_ARGS(step->old),
			    step->file->new_mode ? "" : "-", CURSOR_ARGS(step->new),
			    step->may_be_ignored ? "?" : "");
	return all;
}

static err_t find_ignored(void)
{
	TRY(steps_of_snapshot(&rig.plan));
	return ignored_admit(&rig.plan);
}

static void start_ignoring(const char *job, const char *words)
{
	box_start(".gitignore=i,j, i/tracked=1", job);
	rig.request.ignored = true;
	name_paths(words);
}

Test(ignored, only_named_files_that_the_job_wrote_come_back)
{
	start_ignoring("i/a=2 i/d/b=2 i/l->x i/pipe| i/.git/c=2 i/old=2 i/tracked=2 j/a=2 j/b=2",
		       "i j/a");
	IS(utimensat(rig.tree_fd, "i/old", NULL, 0), 0);
	put("i/a=1");
	for (size_t turn = 1;; turn++) {
		plan_from("", "");
		mishap_plan((struct mishap){ ALLOCATIONS " tree_list", turn, ENOMEM });

		const err_t err = find_ignored();
		const bool struck = mishap_end();

		IS(err != ERR_NONE, struck);
		if (!struck)
			break;
	}
	SAME(steps(), "i/a:1>2? i/d/b:->2? i/l:->x? j/a:->2?");
	for (uint64_t later = 0; later < 2; later++) {
		struct stat status;

		IS(fstatat(rig.work_fd, "i/a", &status, 0), 0);
		put_in(rig.run_fd, "-" SAVED_IGNORED_BASES);
		plan_from("", "i/a=2")->start.ready_ns = start_nanoseconds(status.st_ctim) + later;
		OK(ignored_admit(&rig.plan));
		SAME(steps(), later ? "i/a:1>2?" : "i/a:->2?");
	}
	OK(ignored_admit(plan_from("i/a=0", "i/a=2")));
	SAME(steps(), "i/a:0>2?");
}

Test(ignored, what_cannot_be_read_or_is_too_much_is_an_error)
{
	static const struct {
		struct mishap mishap;
		const char *complaint;
	} rows[] = {
		{ { "fstatat", 1, EIO, .name = "a" }, "cannot read the box's i/a: " },
		{ { "openat", 1, EIO, .name = "a" }, "cannot read a: " },
		{ { "openat", 1, EIO, .name = "i" }, "cannot read the box's i: " },
		{ { "openat", 1, EIO, .name = START_TREE }, "cannot list the box's files: " },
	};

	start_ignoring("i/a=2 j/closed=2", "i");
	EACH(row, rows) {
		plan_from("", "");
		mishap_plan(row->mishap);
		IS(find_ignored(), ERR_SYS);
		(void)mishap_end();
		HAS(complaint(), row->complaint);
	}
	plan_from("", "");
	mishap_plan((struct mishap){ "openat", 1, EIO, .name = "j" });
	OK(find_ignored());
	(void)mishap_end();
	for (size_t depth = 127; depth <= 128; depth++) {
		put_in(rig.tree_fd, spelt("-j %sf=1", repeated("j/", depth)));
		name_paths("j");
		plan_from("", "");
		IS(find_ignored(), depth == 127 ? ERR_NONE : ERR_SYNTAX);
	}
	SAME(complaint(), "job has no change at j; `postern diff job --stat` lists its changes");
	for (size_t len = 253; len <= 254; len++) {
		put_in(rig.tree_fd,
		       spelt("-j j/%s%s", repeated(spelt("%s/", repeated("n", 255)), 15),
			     repeated("f", len)));
		plan_from("", "");
		IS(find_ignored(), len == 253 ? ERR_NONE : ERR_REFUSED);
	}
	HAS(complaint(), "the named paths pass the limits of a patch at j/nnn");
	name_paths("");
	plan_from("", "");
	IS(find_ignored(), ERR_SYNTAX);
	HAS(complaint(), "--ignored brings only the paths that you name");
}

Test(ignored, what_the_job_added_to_git_comes_unless_it_lies_in_an_ignored_folder_of_yours)
{
	static const struct patch_file section;

	start_ignoring("", "");
	put("d/i/ i/a=1 plain/a=1");
	OK(tree_write(rig.run_fd, SAVED_FORCED, BYTES("d/i/new/a\0d/j\0i/a\0j/a\0")));
	OK(steps_of_snapshot(plan_from("", "")));
	for (int asked = 0; asked < 2; asked++) {
		plan_from("", "d/i/new/a d/j i/a j/a plain/a");
		for (size_t i = 0; i < rig.plan.step_count; i++)
			rig.plan.steps[i].section = &section;
		OK(ignore_add(&rig.plan.rules, rig.top, BYTES("i\nj\nwork\n"), false));
		rig.request.ignored = asked;
		OK(ignored_admit(&rig.plan));
		SAME(steps(), asked ? "d/i/new/a:->? d/j:->? i/a:1>? j/a:->? plain/a:->"
				    : "d/i/new/a:-> d/j:->? i/a:-> j/a:->? plain/a:->");
	}
	mishap_plan((struct mishap){ "openat", 1, EIO, .name = SAVED_FORCED });
	IS(ignored_admit(&rig.plan), ERR_SYS);
	HAS(complaint(), "cannot read the run's changes.forced");
}

Test(ignored, they_count_towards_a_patchs_100000_files)
{
	AUTO_SELECTION struct selection selection = { 0 };

	start_ignoring("i/a=1", "i");
	OK(selection_read(rig.request.paths, 1, rig.work, &rig.why, &selection));
	free(plan_from("", "")->steps);
	rig.plan.steps = calloc(100000, sizeof *rig.plan.steps);
	rig.plan.step_capacity = 100000;
	rig.plan.step_count = 99999;
	OK(ignored_add_steps(&rig.plan, &selection));
	IS(ignored_add_steps(&rig.plan, &selection), ERR_REFUSED);
}

Test(ignored, they_count_towards_a_patchs_512_mib)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	size_t count = 0;

	start_ignoring("j/a j/b j/c j/d j/e", "j");

	AUTO_FD int dir = tree_open_folder(rig.tree_fd, "j");

	/* They are read in this order: the fourth reaches the limit, and the fifth passes it. */
	OK(tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); count < 5 && tree_next(&rest, &entry);) {
		AUTO_FD int fd = openat(dir, entry.name, O_WRONLY | O_CLOEXEC);

		IS(ftruncate(fd, ++count < 5 ? 128 << 20 : 1) ||
			   futimens(fd,
				    (struct timespec[]){ { READY_SECONDS }, { READY_SECONDS } }),
		   0);
	}
	plan_from("", "");
	IS(find_ignored(), ERR_REFUSED);
	HAS(complaint(), spelt("pass the limits of a patch at j/%s;", entry.name));
}

SUITE(build);

static err_t build(void)
{
	OK(steps_of_snapshot(plan_from("plain=0", "plain=3")));
	step_at("plain")->built = false;
	return build_result(&rig.plan);
}

Test(build, git_must_find_in_the_patch_what_the_reader_found)
{
	static const struct {
		const char *git_says[3], *complaint;
	} rows[] = {
		{ { "diff-index", ":100644 000000", ":100755 000000" }, "differently at d" },
		{ { "diff-index", " M", " T" }, "differently at l" },
		{ { "diff-index", "zed", "zee" }, "differently at zed" },
		{ { "diff-index", "", "x" }, "git finds more in the patch than Postern does" },
	};

	box_start("d=1 l->1 t=1 u->1 zed=1", "");
	box_snapshot("a=2 -d l->2 t->2 u=2 zed=2");
	OK(build());
	SAME(steps(), "a:->2 d:1>- l:1>2 plain:0>3 t:1>2 u:1>2 zed:1>2");
	IS(step_at("d")->built && step_at("plain")->built, true);
	EACH(row, rows) {
		memcpy(world.git_says, row->git_says, sizeof world.git_says);
		IS(build(), ERR_REFUSED);
		HAS(complaint(), row->complaint);
	}
	world_reset();
	rig.snapshot.patch.files->old_mode = PATCH_MODE_FILE;
	IS(build(), ERR_REFUSED);
	SAME(complaint(), "the patch is wrong about what a was when the box started");
}

Test(build, each_failure_is_reported)
{
	box_start("a=1", "");
	box_snapshot("a=2");
	for (size_t turn = 1;; turn++) {
		OK(steps_of_snapshot(plan_from("", "")));
		mishap_plan((struct mishap){ "git create write", turn, EIO });

		const err_t err = build_result(&rig.plan);

		if (!mishap_end())
			break;
		IS(err == ERR_SYS || err == ERR_CLOSED, true);
		HAS(complaint(), err == ERR_SYS ? "scratch repository" : "git failed");
	}
	SAME(steps(), "a:1>2");
}

SUITE(merging);

#define TOO " conflict: you have changed it too"

Test(merging, each_choice_deals_with_conflicts_in_its_own_way)
{
	static const struct {
		enum conflict_choice choice;
		bool undoes;
		const char *checkout, *before, *after, *findings, *steps;
	} rows[] = {
		{ CONFLICT_STOP, false, "a=1 b=2", "a=1 b=1", "a=2 b=2", "b in place",
		  "a:1>2 b:2>2" },
		{ CONFLICT_STOP, false, "a=3", "a=1", "a=2", "a" TOO, "a:1>2" },
		{ CONFLICT_MARK, false, "a=3", "a=1", "a=2", "",
		  "a:3><<<<<<< checkout\n3\n=======\n2\n>>>>>>> postern\n" },
		{ CONFLICT_STOP, false, "", "a=1", "a=2", "a conflict: you have removed it",
		  "a:1>2" },
		{ CONFLICT_MARK, false, "", "a=1", "a=2", "", "a:->2" },
		{ CONFLICT_MARK, false, "a=3", "a=1", "a/b=2",
		  "a skipped" TOO
		  "; a/b skipped conflict: a file of yours is in the place of its folder",
		  "a:1>- a/b:->2" },
		{ CONFLICT_SPARE, false, "a=3 b=1", "a=1 b=1", "a=2 b=2", "a skipped" TOO,
		  "a:1>2 b:1>2" },
		{ CONFLICT_NO_MERGE, false, "a=1@755", "a=1", "a=2", "a" TOO, "a:1>2" },
		{ CONFLICT_NO_MERGE, false, "", "", "a=" MARKERS, "a" TOO },
		{ CONFLICT_NO_MERGE, true, "", "", "a=" MARKERS, "" },
		{ CONFLICT_NO_MERGE, false, "a=" MARKERS, "a=" MARKERS, "a=1," MARKERS, "" },
	};

	EACH(row, rows) {
		rig_clear(row->findings);
		put(row->checkout);
		plan_from(row->before, row->after)->conflicts = row->choice;
		rig.plan.undoes = row->undoes;
		OK(steps_merge(&rig.plan) ?: steps_compare(&rig.plan));
		SAME(findings(), row->findings);
		SAME(row->steps ? steps() : NULL, row->steps);
		IS(rig.plan.steps->merged, row->choice == CONFLICT_MARK &&
						   strcmp(row->checkout, "a=3") == 0 &&
						   !*row->findings);
		IS(rig.plan.steps->outcome == MERGE_MARKED || *row->findings ||
			   row->choice != CONFLICT_MARK,
		   true);
	}
}

Test(merging, an_edit_follows_your_rename_in_an_apply_and_the_two_ends_go_together)
{
	box_start("a=1,2,3,4,5,6,", "");
	put("-a b=1,2,3,4,5,6, unrelated=x");
	OK(steps_merge(plan_from("a=1,2,3,4,5,6,", "a=1,2,3,4,5,7, c=1")));
	SAME(steps(), "a:->- b:1\n2\n3\n4\n5\n6\n>1\n2\n3\n4\n5\n7\n c:->1");
	IS(step_at("b")->built && step_at("b")->renamed && !step_at("b")->merged, true);
	step_at("c")->skipped = true;
	OK(steps_compare(&rig.plan));
	SAME(findings(), "a in place; c skipped");
	step_at("b")->skipped = true;
	step_at("c")->skipped = false;
	OK(steps_compare(&rig.plan));
	SAME(findings(), "a in place conflict: part of a rename that is left out; b skipped");
	for (int live = 0; live < 2; live++) {
		plan_from("a=1,2,3,4,5,6,", "a=7")->undoes = !live;
		rig.plan.offering = live ? &(struct offering){ 0 } : NULL;
		OK(steps_merge(&rig.plan));
		rig.plan.offering = NULL;
		IS(rig.plan.merge.count, 1);
		SAME(rig.plan.steps->detail, "the box has changed it");
	}
}

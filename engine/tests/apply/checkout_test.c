/* The checkout, compared with each step; links; and taking turns. */
#include "tests/apply/rig.h"

#include <sys/file.h>

SUITE(checkout);

Test(checkout, each_state_of_a_file_has_its_finding)
{
	static const struct {
		const char *checkout, *before, *after, *findings;
	} rows[] = {
		{ "a=1 b=1 l->a", "a=1 b=1 l->a", "a=2 l->b n=2", "" },
		{ "a=2 l->b", "a=1 b=1 l->a", "a=2 l->b", "a in place; b in place; l in place" },
		{ "", "a=1", "a=2", "a conflict: you have removed it" },
		{ "a=3 b=11", "a=1 b=1", "a=2",
		  "a conflict: you have changed it too; b conflict: you have changed it too" },
		{ "a=1@755", "a=1", "a=2", "a conflict: you have changed it too" },
		{ "a->1", "a=1", "a=2", "a conflict: you have changed it too" },
		{ "a=3 b=", "", "a=2 b=2",
		  "a conflict: you have a file there too; b conflict: you have a file there too" },
		{ "a|", "a=1", "a=2", "a refused: a special file is in its place" },
		{ "a/x=1", "a=1", "", "a in place" },
		{ "a/", "a=1", "a=2", "a conflict: a folder of yours is in its place" },
		{ "a/b/ a/c/x=1 a/y=1", "a/c/x=1 a/y=1", "a=2", "" },
		{ "a/c/x=1 a/y=1", "a/y=1", "a=2",
		  "a conflict: a folder of yours is in its place" },
		{ "a/y=1", "a/y=1", "a=2 a/y=2", "a conflict: a folder of yours is in its place" },
		{ "a=1", "a=1", "a/b/c=2", "" },
		{ "a->x", "a->x", "a/b=2", "" },
		{ "a=2", "a/b=1", "a=2", "a in place; a/b in place" },
		{ "a=1", "", "a/b=2",
		  "a/b conflict: a file of yours is in the place of its folder" },
		{ "a=1", "a=1", "a=2 a/b=2",
		  "a/b conflict: a file of yours is in the place of its folder" },
		{ "a->x x/b=1", "a/b=1", "", "a/b refused: reached through a symbolic link" },
		{ "d/a->x", "", "d/a/b=1", "d/a/b refused: reached through a symbolic link" },
		{ "a->x", "-a/b", "", "a/b in place" },
		{ "a=1", "-a", "", "a conflict: you have a file there too" },
	};

	EACH(row, rows) {
		rig_clear(row->checkout);
		put(row->checkout);
		OK(checkout_compare(plan_from(row->before, row->after)));
		SAME(findings(), row->findings);
	}
	plan_from("-a b=1", "")->undoes = true;
	put("b=2");
	OK(checkout_compare(&rig.plan));
	SAME(findings(), "a in place; b conflict: you have changed it too");
	plan_from("a=2", "")->steps->settled = true;
	OK(checkout_compare(&rig.plan));
	SAME(findings(), "");
	put("pipe|");
	IS(checkout_holds(rig.work_fd, "pipe", 0, BYTES("")), false);
	IS(checkout_holds(rig.work_fd, "absent", PATCH_MODE_FILE, BYTES("")), false);
}

Test(checkout, a_file_is_staged_in_its_deepest_folder_that_exists)
{
	put("a/bb/ f=1");
	OK(checkout_compare(plan_from("f=1", "a/bb/c/d=1 a/bb/e=1 a/x=1 f/g=1")));
	IS(step_at("a/bb/c/d")->staged_at, 5);
	IS(step_at("a/bb/e")->staged_at, 5);
	IS(step_at("a/x")->staged_at, 2);
	IS(step_at("f/g")->staged_at, 0);
}

Test(checkout, a_folder_that_cannot_be_read_to_its_end_is_not_taken_for_empty)
{
	static const struct mishap mishaps[] = { { "openat", 1, EACCES, .name = "b" },
						 { "tree_list", 2, EIO },
						 { "malloc", 1, ENOMEM },
						 { "openat", 1, EACCES, .name = "a" } };

	put("a/b/");
	EACH(mishap, mishaps) {
		plan_from("", "a=1");
		mishap_plan(*mishap);
		OK(checkout_compare(&rig.plan));
		IS(!mishap_end(), false);
		HAS(findings(), "a folder of yours");
	}
	for (size_t depth = 128; depth <= 129; depth++) {
		put(spelt("a/%s", repeated("b/", depth)));
		OK(checkout_compare(plan_from("", "a=1")));
		IS(step_at("a")->finding, depth == 128 ? FINDING_NONE : FINDING_CONFLICT);
	}
}

Test(checkout, a_path_that_cannot_be_looked_at_is_an_error)
{
	static const struct mishap mishaps[] = { { "openat", 1, EACCES },
						 { "openat", 2, EACCES },
						 { "fstatat", 1, EACCES },
						 { "fstatat", 2, EACCES } };

	put("a/b=1");
	EACH(mishap, mishaps) {
		plan_from("a/b=1", "");
		mishap_plan(*mishap);
		IS(checkout_compare(&rig.plan), ERR_SYS);
		(void)mishap_end();
		SAME(complaint(), "cannot look at a/b in the checkout: Permission denied");
	}
	OK(checkout_compare(plan_from("", spelt("%sb=1", repeated("n/", 2047)))));
}

SUITE(links);

#define OUT "a link that points out of the checkout"
#define CLOSED "a link into a git, hooks or state folder"
#define BENDS "with it, another link would point out"

Test(links, each_is_followed_as_the_patch_leaves_it)
{
	static const struct {
		const char *checkout, *before, *after, *findings;
	} rows[] = {
		{ "", "", "a->. b->./x//y/ d/c->../x d/e/f->.././../d g->..x", "" },
		{ "", "", "a->.. d/b->../.. d/c->.//../..",
		  "a refused: " OUT "; d/b refused: " OUT "; d/c refused: " OUT },
		{ "", "", "a->/x", "a refused: " OUT " (it is absolute)" },
		{ "", "", "a->.git d/b->../.GIT/x", "a refused: " CLOSED "; d/b refused: " CLOSED },
		{ "d/out->../..", "", "a->d/out/x", "a refused: " OUT },
		{ "d/up->..", "", "a->d/up/d/up/x", "" },
		{ "x->/", "", "a->x", "a refused: " OUT " (it is absolute)" },
		{ "x->/", "x->/", "a->x x=/", "" },
		{ "x->/", "x->/", "a->x", "" },
		{ "", "", "a->b b->..", "a refused: " OUT "; b refused: " OUT },
		{ "", "", "a->x/.. d/b->../x/./../y",
		  "a refused: a link that could come to point out (it has \"..\" after a name); "
		  "d/b refused: a link that could come to point out (it has \"..\" after a name)" },
		{ "", "", "a->x/../..", "a refused: " OUT },
		{ "", "", "d/e/a->.//../../x", "" },
		{ "", "", "a->", "a refused: a link with no usable target" },
		{ "mine->d/x/..", "", "d/x->.. f=1 z->f",
		  "d/x refused: " BENDS "; z refused: " BENDS },
		{ "mine->x/../.. x->a/b", "x->a/b", "", "x refused: " BENDS },
		{ "mine->x/../.. x->a/b", "x->a/b", "x=1", "x refused: " BENDS },
		{ "mine->..", "", "a->x", "" },
		{ "mine->x", "mine->x", "mine->.. a->x", "mine refused: " OUT },
	};

	world.remembers_git = true;
	EACH(row, rows) {
		rig_clear(row->after);
		put(row->checkout);
		OK(judge_read_checkout(plan_from(row->before, row->after)));
		links_judge(&rig.plan);
		SAME(findings(), row->findings);
	}
	plan_from("", "a->.. b->a")->steps->skipped = true;
	links_judge(&rig.plan);
	SAME(findings(), "a skipped");
	plan_from("", "a->x/..")->steps->skipped = true;
	links_judge(&rig.plan);
	SAME(findings(), "a skipped");
}

Test(links, a_target_has_limits)
{
	for (size_t i = 1; i < 40; i++)
		put(spelt("l%zu->l%zu", i, i + 1));
	links_judge(plan_from("", spelt("a->l1 b->a c->%sx d->%s e->x", repeated("./", 2047),
					repeated("./", 2048))));
	SAME(findings(), "b refused: a link that could not be followed to its end; "
			 "d refused: a link with no usable target");
	plan_from("", "a->x")->steps->new = BYTES("x\0/");
	links_judge(&rig.plan);
	SAME(findings(), "a refused: a link with no usable target");
}

Test(links, without_memory_a_link_is_refused)
{
	put("x->y");
	for (size_t turn = 1;; turn++) {
		plan_from("", "a->x");
		mishap_plan((struct mishap){ ALLOCATIONS, turn, ENOMEM });
		links_judge(&rig.plan);
		if (!mishap_end())
			break;
		IS(step_at("a")->finding, FINDING_REFUSED);
	}
	SAME(findings(), "");
}

SUITE(turn);

static bool can_lock(const char *path, int how)
{
	AUTO_FD int dir = tree_open_folder(rig.work_fd, path);

	return flock(dir, how | LOCK_NB) == 0;
}

static size_t locks_for(const char *path)
{
	AUTO_TURN struct turn turn = { 0 };

	OK(turn_take(spelt("%s/%s", rig.work, path), &rig.why, &turn));
	return turn.count;
}

Test(turn, the_checkout_is_ours_alone_and_our_folders_above_are_shared)
{
	struct turn turn = { 0 };

	put("a/b/ open/@757 open/c/");
	IS(fchmod(rig.top_fd, 0703), 0);
	OK(turn_take(spelt("%s/a/b", rig.work), &rig.why, &turn));
	IS(can_lock("a/b", LOCK_SH), false);
	IS(can_lock("a", LOCK_SH), true);
	IS(can_lock("a", LOCK_EX), false);
	IS(can_lock(".", LOCK_EX), false);
	turn_end(&turn);
	IS(can_lock("a/b", LOCK_EX) && can_lock(".", LOCK_EX), true);
	SAME(said(), "");
	IS(locks_for("open/c"), 1);
	IS(locks_for("open"), 2);
	put(repeated("d/", 130));
	IS(locks_for(spelt("%sd", repeated("d/", 129))), 128);
	mishap_plan((struct mishap){ "openat", 2, EACCES });
	IS(locks_for("a/b"), 1);
	world.uid = geteuid() + 1;
	IS(locks_for("a/b"), 1);
}

static int holder = -1;

static void expect_nothing_held(void)
{
	IS(can_lock("a", LOCK_EX), true);
}

static void let_go(void)
{
	fd_drop(&holder);
}

Test(turn, it_waits_a_minute_and_holds_nothing_meanwhile)
{
	AUTO_TURN struct turn turn = { 0 };
	const char *path = spelt("%s/a", rig.work);

	put("a/");
	holder = tree_open_folder(rig.work_fd, ".");
	IS(flock(holder, LOCK_EX), 0);
	world.on_pause = expect_nothing_held;
	IS(turn_take(path, &rig.why, &turn), ERR_REFUSED);
	IS(world.paused_us / 100000, 600);
	HAS(complaint(), "WORK/a was still locked after 60 seconds");
	SAME(said(), "waiting for another apply or undo in WORK/a\n");
	world.on_pause = let_go;
	OK(turn_take(path, &rig.why, &turn));
	IS(can_lock("a", LOCK_SH), false);
}

Test(turn, a_lock_that_cannot_be_had_is_an_error)
{
	static const struct mishap mishaps[] = { { "flock", 1, ENOLCK },
						 { "flock", 2, ENOLCK },
						 { "openat", 1, EACCES },
						 { "malloc", 1, ENOMEM } };

	EACH(mishap, mishaps) {
		AUTO_TURN struct turn turn = { 0 };

		mishap_plan(*mishap);
		IS(turn_take(rig.work, &rig.why, &turn), ERR_SYS);
		SAME(complaint(),
		     spelt("cannot lock the checkout WORK: %s", strerror(mishap->error)));
	}
}

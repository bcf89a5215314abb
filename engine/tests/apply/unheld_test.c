/* Which of the replaced files git does not hold, and which of them take the user's work away. */
#include "tests/apply/rig.h"

SUITE(unheld);

/* "+" marks one that takes work away, and "!" one that does so though git holds what goes. */
static const char *unheld(void)
{
	const char *all = "";

	OK(unheld_find(&rig.plan));
	for (const struct step *step = rig.plan.steps; step < rig.plan.steps + rig.plan.step_count;
	     step++)
		if (step->unheld || step->takes_your_work)
			all = spelt("%s%s%s%s", all, *all ? " " : "", step->path,
				    !step->takes_your_work ? ""
				    : step->unheld         ? "+"
							   : "!");
	return all;
}

static void commit(void)
{
	put(git_folder(".git/"));
	put("a=1,2, b=1,2, d/a=3, empty big=version^https://git-lfs.github.com/spec/v1");
	shell("git add .; git update-index --add --cacheinfo "
	      "160000,1111111111111111111111111111111111111111,sub;"
	      "git commit -qm work");
	world.remembers_git = true;
}

Test(unheld, lines_that_only_the_old_contents_have_are_lost)
{
	static const char *const rows[][3] = {
		{ "a=1,2, b=1,2, d/a=3, empty", "a=9 empty=9", "" },
		{ "a=1,2,mine,", "a=1,9", "a+" },
		{ "a=1,2,mine,", "a=9,^mine", "a" },
		{ "a=1,,^,2,", "a=9", "a" },
		{ "a=1,", "a=1,2,", "a+" },
		{ "a=1,", "", "a" },
		{ "", "a=1,2,", "a!" },
		{ "", "new empty=9", "" },
		{ "a=1,2,", "a=1,2,@755", "" },
		{ "a=mine", "a=mine@755", "" },
		{ "mine=x", "", "mine+" },
		{ "mine=", "", "mine" },
		{ "empty=,", "", "empty" },
		{ "mine=x,y", "z=y,w,v,u moved=x", "mine" },
		{ "mine=x a=1,2,", "a=x", "mine+" },
		{ "big=mine sub/a=mine subs=mine", "", "big sub/a subs+" },
	};

	commit();
	EACH(row, rows) {
		rig.row = (*row)[0];
		plan_from((*row)[0], (*row)[1]);
		SAME(unheld(), (*row)[2]);
	}
	plan_from("conflict=x live=x placed=x renamed=x sensitive=x x=y", "skipped=x");
	step_at("conflict")->finding = FINDING_CONFLICT;
	step_at("sensitive")->finding = FINDING_SENSITIVE;
	step_at("live")->goes_on = step_at("placed")->in_place = step_at("skipped")->skipped = true;
	step_at("renamed")->renamed = step_at("x")->renamed = true;
	step_at("renamed")->base.mode = 0;
	SAME(unheld(), "conflict renamed sensitive+ x+");
	plan_from("", "a=1,2,")->steps->goes_on = true;
	SAME(unheld(), "");
	plan_from("edited=x written=x", "")->undoes = true;
	step_at("edited")->old = BYTES("y");
	SAME(unheld(), "edited");
}

Test(unheld, in_doubt_git_does_not_hold_it)
{
	plan_from("a=1,2, empty", "");
	SAME(unheld(), "a empty");
	commit();
	for (size_t turn = 1;; turn++) {
		plan_from("a=1,2, mine=x", "");
		mishap_plan((struct mishap){ "git " ALLOCATIONS, turn, ENOMEM });

		const err_t err = unheld_find(&rig.plan);
		const char *call = mishap_end();

		if (!call)
			break;
		IS(err || step_at("mine")->unheld, true);
		IS(step_at("a")->takes_your_work, false);
	}
	memcpy(world.git_says, (const char *[]){ "cat-file", "4\n", "x\n" }, sizeof world.git_says);
	plan_from("a=1,2,", "");
	SAME(unheld(), "a");
}

Test(unheld, a_subfolder_and_a_small_live_round_ask_for_their_own_files)
{
	struct offering offering = { 0 };

	commit();
	for (int live = 0; live < 2; live++) {
		plan_from("a=3, b=1,2,", "");
		free(rig.plan.start.workspace);
		rig.plan.start.workspace = strdup(spelt("%s/d", rig.work));
		rig.plan.offering = live ? &offering : NULL;
		SAME(unheld(), "b+");
		rig.plan.offering = NULL;
	}
	for (size_t count = 100; count <= 101; count++) {
		plan_from("a=1,2, sub/a=mine", numbered("# ", count - 2))->offering = &offering;
		SAME(unheld(), count == 100 ? "sub/a+" : "sub/a");
		rig.plan.offering = NULL;
	}
}

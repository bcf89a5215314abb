/* The copies of files whose old contents git does not hold. */
#include "tests/apply/rig.h"

SUITE(kept);

static void plan_unheld(void)
{
	plan_from("d/a=1 held=1 l->x p=2@755", "");
	step_at("d/a")->unheld = step_at("l")->unheld = step_at("p")->unheld = true;
}

Test(kept, the_copies_are_private_and_whole_or_absent)
{
	struct stat status;

	OK(kept_save_unheld(plan_from("a=1", "")));
	SAME(kept(), "nothing");
	for (size_t turn = 1;; turn++) {
		put_in(rig.top_fd, "state/kept/");
		plan_unheld();
		mishap_plan((struct mishap){
			"create symlinkat write fsync close fd_random malloc openat", turn, EIO });

		const err_t err = kept_save_unheld(&rig.plan);

		if (!mishap_end())
			break;
		rig.row = spelt("turn %zu", turn);
		IS(err, ERR_SYS);
		HAS(complaint(), "cannot keep a copy of your files in TOP/state/kept: ");
		SAME(kept(), "nothing");
		SAME(said(), "");
	}
	SAME(said(), "until `postern prune`, the old contents of 3 uncommitted files are kept in "
		     "TOP/state/kept/job-*\n");
	SAME(kept(), "d/a=1@600 l->x p=2@700");
	step_at("l")->unheld = step_at("p")->unheld = false;
	OK(kept_save_unheld(&rig.plan));
	HAS(said(), " 1 uncommitted file are");
	IS(fstatat(rig.top_fd, "state/kept", &status, 0), 0);
	IS(status.st_mode & 0777, 0700);
	mishap_plan((struct mishap){ "write unlinkat", 1, EIO, true });
	IS(kept_save_unheld(&rig.plan), ERR_SYS);
	(void)mishap_end();
	SAME(said(), "cannot remove TOP/state/kept/job-*\n");
}

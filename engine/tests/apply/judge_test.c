/* Which steps are refused for their place, are sensitive, or are ignored. */
#include "tests/apply/rig.h"

#include <stdio.h>

SUITE(judge);

#define WAY "a link on the way to a git, hooks or state folder"
#define USED "used as a hook, a setting or a policy here"

Test(judge, closed_folders_and_the_links_to_them_are_refused)
{
	static const struct {
		const char *before, *after, *findings;
	} rows[] = {
		{ "", ".git/a g/a h/a s/a fine",
		  ".git/a refused: in a git folder; g/a refused: in a git folder; "
		  "h/a refused: in the hooks folder; s/a refused: in Postern's state folder" },
		{ "", "way->x other->x file->x", "way refused: " WAY },
		{ "way->x", "", "way refused: " WAY },
		{ "way->x", "way/a/b", "way refused: " WAY "; way/a/b refused: " WAY },
		{ "way=x other->x", "way/a other/a", "" },
		{ "", "way/a", "" },
		{ "", "g->x", "g refused: in a git folder" },
	};

	EACH(row, rows) {
		struct survey *survey = &plan_from(row->before, row->after)->survey;

		OK(survey_mark(survey, "g", ROLE_GIT | ROLE_FOLDER_WAY) ?: survey_mark(survey, "h", ROLE_HOOKS) ?:
		   survey_mark(survey, "s", ROLE_STATE) ?: survey_mark(survey, "way", ROLE_FOLDER_WAY) ?:
		   survey_mark(survey, "file", ROLE_FILE_WAY));
		judge_places(&rig.plan);
		SAME(findings(), row->findings);
	}
	plan_from("", spelt(".git/a %sb %sbb", repeated("n/", 2047), repeated("n/", 2047)))
		->steps->settled = true;
	judge_places(&rig.plan);
	IS(rig.plan.steps[0].finding + rig.plan.steps[1].finding, FINDING_NONE);
	IS(rig.plan.steps[2].finding, FINDING_REFUSED);
}

static const char *kind_of(const char *before, const char *after)
{
	struct survey *survey = &plan_from(before, after)->survey;

	rig.row = *after ? after : before;
	OK(survey_mark(survey, "fixture", ROLE_FIXTURE) ?: survey_mark(survey, "steers", ROLE_STEERS) ?:
	   survey_mark(survey, "named", ROLE_NAMED) ?: survey_mark(survey, "way", ROLE_FILE_WAY));
	judge_sensitive(&rig.plan);
	IS(rig.plan.steps->finding, rig.plan.steps->reason ? FINDING_SENSITIVE : FINDING_NONE);
	IS(rig.plan.steps->skipped, false);
	return rig.plan.steps->reason;
}

#define POLICY "a Postern policy"
#define TRUST "a Postern trust file"

/* A comma cannot be written in these words. */
static const char *kind_of_json(const char *text, size_t size, bool is_old)
{
	struct step *step = plan_from("a", "a")->steps;

	*(is_old ? &step->old : &step->new) = cursor_of_text(spelt("%-*s", (int)size, text));
	judge_sensitive(&rig.plan);
	return step->reason;
}

Test(judge, a_file_is_sensitive_by_its_name_its_role_or_its_contents)
{
	static const char *const rows[][2] = {
		{ "plain", NULL },
		{ ".envrc", "run by the shell on entering the folder" },
		{ "fixture/a", "in a tracked folder that git takes for a repository" },
		{ "steers/a", USED },
		{ "named", USED },
		{ "way", NULL },
		{ "way->x", "a link on the way to a hook, a setting or a policy" },
		{ "a.toml=[policy]", POLICY },
		{ "a.b.TOML=x,^[^policy^],y", POLICY },
		{ "a.toml=[\"policy\"]", POLICY },
		{ "a.toml='policy'.a=1", POLICY },
		{ "a.toml=policy.a=1", POLICY },
		{ "a.toml=policy={}", POLICY },
		{ "a.toml=policy.", POLICY },
		{ "a.toml=policy", NULL },
		{ "a.toml=[policys],#[policy],=", NULL },
		{ "a.txt=[policy]", NULL },
		{ "toml=[policy]", NULL },
	};
	static const char keys[] = "{\"version\":1,\"signers\":[\"a+b+c\"]}";
	static const char *const others[] = { "{\"signers\":[\"a+b\"]}",
					      "{\"version\":1,\"signers\":[\"a\"]}",
					      "{\"version\":1,\"signers\":[]}",
					      "{\"version\":1,\"signers\":{\"a\":\"+\"}}" };

	EACH(row, rows) {
		SAME(kind_of("", (*row)[0]), (*row)[1]);
		SAME(kind_of((*row)[0], ""), (*row)[1]);
	}
	SAME(kind_of("", "a->x/.ssh/y"), "a link to a credential file");
	SAME(kind_of("", "a->x"), NULL);
	SAME(kind_of("", "a=.ssh"), NULL);
	SAME(kind_of_json(keys, 0, true), TRUST);
	SAME(kind_of_json(keys, 256 << 10, false), TRUST);
	SAME(kind_of_json(keys, (256 << 10) + 1, false), NULL);
	EACH(other, others)
		SAME(kind_of_json(*other, 0, false), NULL);
	plan_from("", ".envrc .nvmrc plain")->choice = SENSITIVE_SKIP;
	step_at(".envrc")->settled = true;
	judge_sensitive(&rig.plan);
	SAME(findings(), ".nvmrc skipped sensitive: a version manager's file");
}

static err_t judge_all(void)
{
	TRY(judge_read_checkout(&rig.plan));
	judge_places(&rig.plan);
	judge_sensitive(&rig.plan);
	return judge_ignored(&rig.plan);
}

#define IGNORED " refused: ignored by the checkout"

Test(judge, the_checkouts_own_ignore_rules_count_in_every_folder)
{
	box_start(".gitignore=*.o,out/, tracked.o", "");
	put(spelt("a/b/.gitignore=x ab/.gitignore=y %s in/.git/info/exclude=z %s "
		  ".git/info/exclude=excluded",
		  git_folder("in/.git/"), git_folder(".git/")));
	OK(tree_write(rig.run_fd, SAVED_APPLYING, BYTES("begun.o\0")));
	plan_from("", "a.o a/a a/b/x a/b/y a/c/x ab/y admitted.o begun.o d/out d/e/out/f excluded "
		      "in/a.o in/z placed.o tracked.o");
	start_find(&rig.plan.start, "tracked.o")->tracked = true;
	step_at("admitted.o")->may_be_ignored = true;
	step_at("placed.o")->in_place = true;
	OK(judge_all());
	SAME(findings(), "a.o" IGNORED "; a/b/x" IGNORED "; ab/y" IGNORED "; d/e/out/f" IGNORED
			 "; excluded" IGNORED "; in/z" IGNORED "; placed.o in place");
	plan_from("", "tracked.o");
	OK(judge_all());
	SAME(findings(), "tracked.o" IGNORED);
}

static void plan_places(void)
{
	struct plan *plan = plan_from("old/HEAD old/commondir",
				      "a/x in/z new/HEAD new/commondir one s/a two u/a");

	plan->state_folder = spelt("%s/s", rig.work);
	plan->usual_state_folder = spelt("%s/u", rig.work);
	free(plan->start.policy_file);
	plan->start.policy_file =
		strdup(spelt("%s/one" START_PATH_END START_PATH_END "%s/two", rig.work, rig.work));
}

Test(judge, it_knows_the_runs_own_files_and_no_failure_lets_a_step_through)
{
	enum finding clean[10];

	world.remembers_git = true;
	put(spelt("a/.gitignore=x %s in/.git/info/exclude=z .postern-tag-1->x mine->x",
		  git_folder("in/.git/")));
	plan_places();
	(void)snprintf(rig.plan.ledger.tag, LEDGER_TAG_SIZE, "tag");
	OK(judge_all());
	SAME(findings(),
	     "a/x" IGNORED "; in/z" IGNORED "; new/HEAD refused: in a git folder; "
	     "new/commondir refused: in a git folder; old/HEAD sensitive: can make its folder a "
	     "git repository; "
	     "one sensitive: " USED "; s/a refused: in Postern's state folder; two sensitive: " USED
	     "; u/a refused: in Postern's state folder");
	OK(judge_read_checkout(&rig.plan));
	SAME(joined(&rig.plan.survey.links), "mine");
	IS(survey_roles(&rig.plan.survey, "other"), 0);
	put("-.postern-tag-1 -mine -in/.git in/.gitignore=z");
	for (size_t i = 0; i < COUNT_OF(clean); i++)
		clean[i] = rig.plan.steps[i].finding;
	for (size_t turn = 1;; turn++) {
		plan_places();
		mishap_plan((struct mishap){ ALLOCATIONS, turn, ENOMEM });

		const err_t err = judge_all();

		if (!mishap_end())
			break;
		for (size_t i = 0; err == ERR_NONE && i < COUNT_OF(clean); i++)
			if (rig.plan.steps[i].finding < clean[i])
				cr_expect_fail("turn %zu: %s", turn, rig.plan.steps[i].path);
	}
}

Test(judge, a_folder_of_one_letter_can_be_ignored)
{
	plan_from("", "a/b x/a/b y");
	OK(ignore_add(&rig.plan.rules, rig.work, BYTES("a/\ny/\n"), false));
	OK(judge_ignored(&rig.plan));
	SAME(findings(), "a/b" IGNORED "; x/a/b" IGNORED);
}

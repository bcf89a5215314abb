/* What the user is told and what is recorded, for each kind of step. */
#include "tests/apply/rig.h"

SUITE(verdict);

static struct record_append append;

/* A letter for each mark. */
static void mark(struct step *step, const char *marks)
{
	static const struct patch_file section;

	step->finding = strchr(marks, 'R')   ? FINDING_REFUSED
			: strchr(marks, 'C') ? FINDING_CONFLICT
			: strchr(marks, 'S') ? FINDING_SENSITIVE
					     : FINDING_NONE;
	step->reason = step->finding ? "why" : NULL;
	step->outcome = strchr(marks, 'a')   ? MERGE_APART
			: strchr(marks, 'k') ? MERGE_MARKED
					     : MERGE_CLEAN;
	step->detail = strchr(marks, 'd') ? "line 1" : NULL;
	step->section = strchr(marks, 'x') ? &section : NULL;
	step->skipped = strchr(marks, 's');
	step->in_place = strchr(marks, 'p');
	step->merged = strchr(marks, 'm');
	step->renamed = strchr(marks, 'r');
	step->takes_your_work = strchr(marks, 'w');
	step->may_be_ignored = strchr(marks, 'i');
	step->built = !strchr(marks, 'u');
}

/* Each step is marked by its name. */
static struct plan *marked_plan(const char *before, const char *after)
{
	struct plan *plan = plan_from(before, after);

	for (size_t i = 0; i < plan->step_count; i++)
		mark(&plan->steps[i], plan->steps[i].path);
	return plan;
}

Test(verdict, the_gravest_finding_gives_the_advice)
{
	static const struct {
		const char *steps;
		enum conflict_choice conflicts;
		enum sensitive_choice choice;
		bool undoes;
		const char *said, *advice;
	} rows[] = {
		{ "o w", .said = "warning: this takes away uncommitted work of yours in:\n  w\n" },
		{ "R Cd S w",
		  .said = "refused:\n  R (why)\nin conflict:\n  Cd (why): line 1\nsensitive:\n  S "
			  "(why)\n",
		  .advice = "name only the other paths after --" },
		{ "R", .undoes = true, .said = "refused:\n  R (why)\n",
		  .advice = "move away what is in" },
		{ "o", .undoes = true, .said = "" },
		{ "C a", .said = "in conflict:\n  C (why)\n",
		  .advice = "add --conflict-markers to resolve them here" },
		{ "Ca", .said = "in conflict:\n  Ca (why)\n",
		  .advice = "which keeps a file of yours" },
		{ "C", .undoes = true, .said = "in conflict:\n  C (why)\n",
		  .advice = "to undo the rest" },
		{ "C", CONFLICT_NO_MERGE, .said = "in conflict:\n  C (why)\n",
		  .advice = "leave out --no-merge" },
		{ "C", CONFLICT_MARK,
		  .said = "in conflict, and left as you have them:\n  C (why)\n" },
		{ "C", CONFLICT_SPARE,
		  .said = "in conflict, and left as you have them:\n  C (why)\n" },
		{ "S", .said = "sensitive:\n  S (why)\n",
		  .advice = "read the sensitive files in `postern diff job`" },
		{ "Sw", .choice = SENSITIVE_ALLOW,
		  .said = "sensitive, and allowed:\n  Sw (why)\nwarning: this takes away "
			  "uncommitted work of yours in:\n  Sw\n" },
		{ "S", .choice = SENSITIVE_SKIP, .said = "sensitive, and skipped:\n  S (why)\n" },
	};

	EACH(row, rows) {
		struct plan *plan = marked_plan("", row->steps);

		rig.row = row->steps;
		plan->conflicts = row->conflicts;
		plan->choice = row->choice;
		plan->undoes = row->undoes;
		IS(verdict_give(plan), row->advice ? ERR_REFUSED : ERR_NONE);
		SAME(said(), row->said);
		HAS(complaint(), row->advice ?: "");
	}
	marked_plan("", "R R2 C S S2 S3")->steps->reason = NULL;
	IS(verdict_count(&rig.plan, FINDING_REFUSED), 2);
	IS(verdict_count(&rig.plan, FINDING_SENSITIVE), 3);
	IS(verdict_give(&rig.plan), ERR_REFUSED);
	HAS(said(), "in conflict:\n  C\n");
}

Test(verdict, a_list_stops_at_200)
{
	for (size_t count = 200; count <= 201; count++) {
		IS(verdict_give(marked_plan("", numbered("R# ", count))), ERR_REFUSED);
		SAME(said(),
		     spelt("refused:\n%s%s", numbered("  R# (why)\n", 200),
			   count > 200 ? "  and 1 more, which `postern events` shows\n" : ""));
	}
	plan_from("", "")->undoes = true;
	for (size_t i = 0; i < 201; i++)
		OK(strings_addf(&rig.plan.marked_earlier, "%03zu", i));
	IS(verdict_say_done(&rig.plan), ERR_REFUSED);
	SAME(said(), spelt("took back 0 files of job in WORK\nwritten before the interruption, "
			   "and still in conflict:\n%s",
			   numbered("  #\n", 200)));
}

#define ADDED "change:add,mode:100644,sha256:6b86,patch:feed,reason:"

Test(verdict, each_step_is_recorded_with_its_decision)
{
	static const struct {
		const char *before, *after, *event;
		enum sensitive_choice choice;
		bool undoes;
	} rows[] = {
		{ "", "o=1", "file.allow,path:o," ADDED "\n" },
		{ "o=2", "o=1@755",
		  "file.allow,path:o,change:modify,mode:100755,sha256:6b86,patch:feed,reason:\n" },
		{ "r=2", "",
		  "file.allow,path:r,change:delete,mode:000000,sha256:,patch:feed,reason:\n" },
		{ "", "o=1", "file.allow,path:o," ADDED "undo\n", .undoes = true },
		{ "", "R=1", "file.deny,path:R," ADDED "why\n" },
		{ "", "C=1", "file.deny,path:C," ADDED "why\n" },
		{ "", "Csk=1", "file.skip,path:Csk," ADDED "why\n" },
		{ "", "S=1", "file.deny,path:S," ADDED "why\n" },
		{ "", "S=1", "file.allow,path:S," ADDED "why\n", SENSITIVE_ALLOW },
		{ "", "Ss=1", "file.skip,path:Ss," ADDED "why\n", SENSITIVE_SKIP },
		{ "", "u=1", "" },
		{ "", "Ru=1",
		  "file.deny,path:Ru,change:add,mode:100644,sha256:,patch:feed,reason:why\n" },
		{ "", "m=1", "file.allow,path:m," ADDED ",merge:clean\n" },
		{ "", "r=1", "file.allow,path:r," ADDED ",merge:clean\n" },
		{ "", "mp=1", "file.allow,path:mp," ADDED "\n" },
		{ "", "ma=1", "file.allow,path:ma," ADDED "\n" },
		{ "", "mk=1", "file.allow,path:mk," ADDED ",merge:conflict\n" },
		{ "", "w=1",
		  "file.allow,path:w," ADDED ",warning:takes away uncommitted work of yours\n" },
	};

	EACH(row, rows) {
		struct plan *plan = marked_plan(row->before, row->after);

		plan->choice = row->choice;
		plan->undoes = row->undoes;
		OK(verdict_record(plan, &append));
		SAME(recorded(), row->event);
	}
	marked_plan("", "s s2 o")->written = 5;
	rig.plan.undone = 7;
	OK(verdict_record_result(&rig.plan, "so", &append, &rig.why));
	SAME(recorded(), "file.apply,patch:feed,result:so,files:5,undone:7,skipped:2\n");
}

Test(verdict, events_are_committed_by_the_thousand)
{
	for (size_t count = 1000; count <= 1001; count++) {
		world.commits = 0;
		OK(verdict_record(plan_from("", numbered("# ", count)), &append));
		IS(world.commits, count - 999);
	}
	mishap_plan((struct mishap){ "record_commit", 1, EIO });
	IS(verdict_record(&rig.plan, &append), ERR_CLOSED);
	SAME(complaint(), "the record failed");
}

Test(verdict, the_end_says_what_was_written_and_what_is_left)
{
	static char name[] = "left", other[] = "more";
	static struct patch_file sections[] = { { .path = name }, { .path = other } };
	static const struct {
		const char *steps;
		size_t written, sections, paths;
		bool ignored, unfinished, undoes;
		const char *earlier, *said, *advice;
	} rows[] = {
		{ "", .said = "job changed no files\n" },
		{ "", .ignored = true,
		  .said = "job was applied before, so nothing was written; `postern diff job` "
			  "still has its patch\n" },
		{ "", .sections = 1, .paths = 1,
		  .said = "that part of job was applied before, so nothing was written; `postern "
			  "diff job` still has its patch\n1 file of job stays unapplied\n" },
		{ "", .sections = 2, .unfinished = true,
		  .said = "WORK already has these changes\n2 files of job stay unapplied\n" },
		{ "p", .said = "WORK already has these changes\n" },
		{ "s", .said = "applied 0 files to WORK\n" },
		{ "m", 1, .said = "merged with your edits:\n  m\napplied 1 file to WORK\n" },
		{ "i x ix ixp", 2,
		  .said = "applied 2 files to WORK\nthe job added these to git; `git status` may "
			  "ignore them here:\n  ix\n" },
		{ "ix", 1, .ignored = true, .said = "applied 1 file to WORK\n" },
		{ "o", 1, .undoes = true, .said = "took back 1 file of job in WORK\n" },
		{ "kd ks", 1,
		  .said = "applied 1 file to WORK\nwritten, but in conflict:\n  kd: line 1\n",
		  .advice = "resolve that file in your editor" },
		{ "k", 1, .earlier = "e",
		  .said = "applied 1 file to WORK\nwritten before the interruption, and still in "
			  "conflict:\n  e\nwritten, but in conflict:\n  k\n",
		  .advice = "resolve those files in your editor" },
		{ "o", 1, .earlier = "o", .said = "applied 1 file to WORK\n" },
		{ "Cs", .said = "applied 0 files to WORK\n",
		  .advice = "for a file that was left as you have it, move yours away and run this "
			    "again to get the other" },
		{ "Cs k", .said = "applied 0 files to WORK\nwritten, but in conflict:\n  k\n",
		  .advice = "resolve the conflicts that were written; for a file that was left as "
			    "you have it, move yours away and run this again to get the other" },
	};

	box_start("", "");
	EACH(row, rows) {
		struct plan *plan = marked_plan("", row->steps);

		rig.row = row->steps;
		rig.snapshot.patch = (struct patch){ sections, row->sections, 0 };
		rig.request =
			(struct apply_request){ .ignored = row->ignored, .path_count = row->paths };
		plan->written = row->written;
		plan->unfinished = row->unfinished;
		plan->undoes = row->undoes;
		if (row->earlier)
			OK(strings_add(&plan->marked_earlier, row->earlier));
		put_in(rig.run_fd, SAVED_MARKED);
		IS(verdict_say_done(plan), row->advice ? ERR_REFUSED : ERR_NONE);
		SAME(said(), row->said);
		SAME(complaint(), row->advice ?: "");
		SAME(saved(SAVED_MARKED), "absent");
	}
	rig.snapshot = (struct snapshot){ .changes.omitted = 1 };
	OK(verdict_say_done(plan_from("", "a")));
	HAS(said(), "not in the patch, but kept in runs/job/");
}

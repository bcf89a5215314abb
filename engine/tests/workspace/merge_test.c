/* Merges of the job's files with the user's, alone and as a resumed box gets them. */
#include "changes/scan.h"
#include "changes/workspace/resume.h"
#include "tests/workspace/stand_ins.h"

#include <stdio.h>

/* Long enough for git to follow a rename. */
#define TEXT(name) name "1," name "2," name "3," name "4," name "5," name "6,"
#define MARKED "<<<<<<<^checkout,a,=======,b,>>>>>>>^postern,"

static bool only_adds; /* and does not merge */
static struct strings hidden;
static const char *too_large = ""; /* to list */

static void forget_choices(void)
{
	only_adds = false;
	too_large = "";
	strings_fini(&hidden);
}

static err_t merge_all(struct merge *merge, const struct start *start, const struct strings *paths,
		       const struct buf *jobs, const uint32_t *modes)
{
	for (size_t i = 0; i < paths->count; i++)
		TRY(merge_add(merge, paths->items[i], version_at_start(start, paths->items[i]),
			      (struct version){ modes[i], buf_view(&jobs[i]) }));
	TRY(merge_add_our_renames(merge, start, rig.work));
	return only_adds ? ERR_NONE : merge_run(merge);
}

static const char *spell_file(const struct merge_file *file)
{
	static const char *const outcomes[] = { "", " marked", " apart" };
	const char *result = !file->result.mode                          ? "none"
			     : version_equal(file->result, file->theirs) ? "theirs"
			     : version_equal(file->result, file->ours)   ? "ours"
									 : "merged";

	return spelt("%s %s%s%s%s%s", file->path, result, outcomes[file->outcome],
		     file->renamed ? " renamed" : "", file->detail ? ": " : "", file->detail ?: "");
}

static const char *merged(void)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SCAN struct scan scan = { 0 };
	AUTO_STRINGS struct strings lines = { 0 };
	AUTO_MERGE struct merge merge = { rig.run_fd, rig.work_fd, &rig.why };
	struct buf jobs[24] = { 0 };
	uint32_t modes[24];

	IS(start_load(rig.run_fd, &rig.why, &start) ||
		   scan_tree(rig.run_fd, &start, &rig.why, &scan),
	   0);
	for (size_t i = 0; i < scan.changed.count; i++)
		IS(scan_read(rig.tree_fd, scan.changed.items[i], &modes[i], &jobs[i]), ERR_NONE);

	const bool is_done = SWEPT(merge_all(&merge, &start, &scan.changed, jobs, modes));

	for (size_t i = 0; is_done && i < merge.count; i++)
		IS(strings_add(&lines,
			       only_adds ? merge.files[i].path : spell_file(&merge.files[i])),
		   ERR_NONE);
	EACH(bytes, jobs)
		buf_fini(bytes);
	paths_sort(&lines);
	return !is_done ? failure() : only_adds ? joined(&lines) : lines_of(&lines);
}

CASES(merge, forget_choices)

CASE(each_pair_of_changes_has_its_outcome)
{
	box_start("both=" TEXT("b") " clash=1, same=1 only=1 deleted=d changed=c link->a to-link=1 "
				    "from-link->a folder=1 large=1 marks=1 had-marks=" MARKED
				    " has-marks=" TEXT("h") " way/x=1",
		  "both=" TEXT("b") "job, clash=job, same=2 only=2 -deleted changed=job link->job "
				    "to-link->job from-link=job folder=job large=2 marks=" MARKED
				    " had-marks=x," MARKED
				    " has-marks=" TEXT("h") "job, added=job, way/x=2");
	put("both=you," TEXT("b") " clash=you, same=2 deleted=you -changed link->you to-link=you "
				  "from-link=you -folder folder/ added=you, has-marks=" MARKED TEXT(
					  "h") " way=file");
	put_sized(rig.work_fd, "large", 128 * MIB + 1);
	SWEEP(merged(),
	      "added merged marked: line 1\n"
	      "both merged\n"
	      "changed theirs apart: the box has changed it\n"
	      "clash merged marked: line 1\n"
	      "deleted none apart: the box has deleted it\n"
	      "folder theirs apart: the box has changed it\n"
	      "from-link theirs apart: a link cannot be merged\n"
	      "had-marks theirs\n"
	      "has-marks merged\n"
	      "large theirs apart: yours is unreadable or over 128 MiB\n"
	      "link theirs apart: a link cannot be merged\n"
	      "marks theirs marked: line 1\n"
	      "only theirs\n"
	      "same theirs\n"
	      "to-link theirs apart: a link cannot be merged\n"
	      "way ours\n"
	      "way/x theirs apart: the box has changed it\n",
	      .lesser = "yours is unreadable", .spared = "tree_list|openat|fstatat",
	      .complaints = "out of memory|cannot look for your renamed files");
	NEXT_MISHAP("fstatat", 1, EACCES, .name = "added");
	SAME(merged(), "sys: cannot look at your added: Permission denied");
}

SLOW_CASE(an_edit_follows_a_rename_by_either_side)
{
	box_start("a=" TEXT("a") " b=" TEXT("b") " c=" TEXT("c") " d=" TEXT("d") " e=" TEXT(
			  "e") " f=" TEXT("f") " gone=g",
		  "a=" TEXT("a") "job, -b b2=" TEXT("b") " -c c2=" TEXT("c") " d=" TEXT(
			  "d") "job, -e e2=" TEXT("e") "job, "
						       "-f f2=" TEXT("f") " new=n");
	put("-a s/a2=" TEXT("a") " b=you," TEXT("b") " -c c3=" TEXT("c") " -d d2=" TEXT(
		"d") "you, -e e2=you," TEXT("e") " -f -gone mine=m");
	SWEEP(merged(),
	      "a none renamed\n"
	      "b none renamed\n"
	      "b2 merged renamed\n"
	      "c none\n"
	      "c2 theirs marked renamed: one side renamed a file to this, and the other renamed, "
	      "deleted or changed it\n"
	      "c3 ours marked renamed: one side renamed a file to this, and the other renamed, "
	      "deleted or changed it\n"
	      "d none renamed\n"
	      "d2 merged marked renamed: line 7\n"
	      "e none\n"
	      "e2 merged renamed\n"
	      "f none\n"
	      "f2 theirs marked renamed: one side renamed a file to this, and the other renamed, "
	      "deleted or changed it\n"
	      "gone none\n"
	      "mine ours\n"
	      "new theirs\n"
	      "s/a2 merged renamed\n",
	      .lesser = "apart: yours is unreadable|apart: the box has changed it");
	rig_clear("only their rename");
	box_start("b=" TEXT("b"), "-b b2=" TEXT("b"));
	put("b=you," TEXT("b") " mine=m");
	SAME(merged(), "b none renamed\nb2 merged renamed\n");
	rig_clear("git would make up a path");
	box_start("b=" TEXT("b"), "-b x=" TEXT("b"));
	put("-b x/y=" TEXT("b"));
	SAME(merged(), "b none\nx theirs\nx/y ours\n");
	rig_clear("not text");
	box_start("b=1", "-b");
	IS(tree_write(rig.tree_fd, "b", BYTES("\0job")) || tree_remove(rig.work_fd, "b") ||
		   tree_write(rig.work_fd, "b", BYTES("\0you")),
	   0);
	SAME(merged(), "b ours apart: git cannot mark the conflict in it\n");
}

SLOW_CASE(the_search_for_your_renames_has_bounds)
{
	const char *folders = repeated(spelt("%s/", repeated("n", 254)), 16);

	only_adds = true;
	box_start(".gitignore=i,j/ a=1 gone=1 d=1 stays=1", "a=2");
	put("-gone -d d/x new i/x j/x k/j k/.git/x l->a p|");
	SAME(merged(), "a");
	put("-a");
	put_sized(rig.work_fd, "large", 64 * MIB + 1);
	SWEEP(merged(), "a d d/x gone k/j new", .spared = "openat|fstat");
	put_sized(rig.work_fd, "large", 64 * MIB - 2);
	SAME(merged(), "a");
	put(spelt("-large %sx %sy %s%s %s%s", repeated("e/", 128), repeated("e/", 129), folders,
		  repeated("x", 15), folders, repeated("y", 16)));

	const char *found = merged();

	IS(strstr(found, "e/x") && strstr(found, "/xxx") && !strchr(found, 'y'), true);
	put(spelt("-e -%s %s", repeated("n", 254), numbered("m/# ", 994)));
	HAS(merged(), "m/993");
	put("m/more");
	SAME(merged(), "a");
}

static void add_yours(struct preparation *p, int dir, const char *above)
{
	AUTO_STRINGS struct strings names = { 0 };

	IS(tree_list_names(dir, ".", &names), ERR_NONE);
	for (size_t i = 0; i < names.count; i++) {
		const char *path = spelt("%s%s", above, names.items[i]);
		AUTO_FD int folder = tree_open_folder(dir, names.items[i]);
		AUTO_BUF struct buf bytes = { 0 };
		struct stat status;

		if (folder >= 0)
			add_yours(p, folder, spelt("%s/", path));
		else
			IS(fstatat(dir, names.items[i], &status, AT_SYMLINK_NOFOLLOW) ||
				   tree_read(dir, names.items[i], MIB, &bytes) ||
				   start_add(&p->start, path, &status, buf_view(&bytes), -1),
			   0);
	}
}

static const char *starting_files(struct preparation *p)
{
	AUTO_START struct start start = START_EMPTY;
	const char *all = "";

	IS(start_save(&p->start, p->request->run_fd) ||
		   start_load(p->request->run_fd, &rig.why, &start),
	   0);
	for (const struct start_file *file = start.files; file < start.files + start.count; file++)
		all = spelt("%s %s=%.2s%s", all, file->path, text_of(start_contents(&start, file)),
			    file->tracked ? "!" : "");
	return all;
}

/* The new box starts with `yours`. */
static const char *resumed(const char *yours)
{
	struct workspace_request request = request_for("next");
	AUTO_FD int run_fd = request.run_fd;
	AUTO_START struct start earlier = START_EMPTY;
	struct preparation p = { &request, &rig.why, .start = START_EMPTY };
	struct carried_extras extras = { 0 };
	const char *outcome;

	request.hidden = &hidden;
	put_in(run_fd, START_TREE "/");
	p.tree_fd = tree_open_folder(run_fd, START_TREE);
	p.start.workspace = strdup(rig.work);
	p.start.policy_file = strdup("");
	p.start.git_folder = strdup("");
	fill(&p.tracked, "/work/new");
	put_in(p.tree_fd, yours);
	IS(start_begin(&p.start, run_fd) || start_load(rig.run_fd, &rig.why, &earlier), 0);
	add_yours(&p, p.tree_fd, "");
	earlier.files[earlier.count - 1].tracked = true;
	if (SWEPT(resume_merge(&p, rig.run_fd, &earlier, &extras))) {
		for (struct cursor rest = cursor_of_text(too_large); rest.left > 0;)
			IS(unlinkat(p.tree_fd, text_of(cursor_field(&rest, ' ')), 0), 0);
		outcome =
			spelt("%s\nfrom%s\n%zu carried\n%sextras %s; %s; %s", files_in(p.tree_fd),
			      starting_files(&p), p.result.carried, lines_of(&p.result.conflicts),
			      joined(&extras.files), joined(&extras.others), sorted(&extras.inner));
	} else {
		outcome = failure();
	}
	strings_fini(&extras.files);
	strings_fini(&extras.others);
	strings_fini(&extras.inner);
	strings_fini(&p.tracked);
	workspace_fini(&p.result);
	start_fini(&p.start);
	fd_drop(&p.tree_fd);
	return outcome;
}

CASE(the_earlier_work_is_merged_and_each_conflict_is_named)
{
	fill(&hidden, "/work/secret /work/i/secret /work/secret-pipe /work/secret.o");
	box_start(".gitignore=i,*.o both=1,2,3, run=1,2,3,@755 clash=1, deleted=1 edited=1 gone=1 "
		  "same=1 d/x=1 f=1 z=1",
		  "both=1,2,3,4, run=1,2,3,4,@755 clash=job, -deleted edited=job -gone same=2 -d "
		  "d=job -f f/x=job z=2 "
		  "new=n@600 made/in/x=m made/in/@550 made/@700 above/in/x=j beneath=j secret=s "
		  "i/x i/secret x.o "
		  "secret.o pipe| secret-pipe|");

	char yours[256];

	/* Only root can read a file that is closed to its owner. */
	(void)snprintf(yours, sizeof yours,
		       ".gitignore=i,*.o both=0,1,2,3,@%d40 run=0,1,2,3,@750 clash=you, "
		       "deleted=you gone=1 same=2 d/x=1 f=1 z=1 above=you beneath/x=you "
		       "beneath.x=you",
		       geteuid() == 0 ? 2 : 6);

	SWEEP(resumed(yours),
	      ".gitignore=i,*.o above/in/x=j beneath=j beneath.x=you both=0,1,2,3,4,@640 "
	      "clash=<<<<<<<^checkout,you,=======,job,>>>>>>>^postern, d=job edited=job f/x=job "
	      "made/@700 made/in/@750 made/in/x=m new=n@600 run=0,1,2,3,4,@750 same=2 z=2\n"
	      "from .gitignore=i\n"
	      " beneath.x=yo both=0\n"
	      " clash=yo d/x=1 deleted=1 edited=1 f=1 gone=1 run=0\n"
	      " same=2 z=1!\n"
	      "15 carried\n"
	      "deleted: the box has deleted it\n"
	      "above/in/x: a file or folder of yours is in its way\n"
	      "beneath: a file or folder of yours is in its way\n"
	      "clash: line 1\n"
	      "edited: the box has changed it\n"
	      "extras x.o; pipe i; i/x",
	      .quiet = true, .spared = "openat|fstat|alloc|mkdirat|descriptor|write|strdup");
	put_in(rig.tree_fd, "made/in/@750");
}

CASE(only_what_has_not_come_back_is_carried)
{
	box_start("a=1 b=1 c=1", "a=2 b=2 c=2 d/x=1");
	IS(tree_write(rig.run_fd, SAVED_APPLIED, BYTES("b\0d/x\0")) ||
		   tree_write(rig.run_fd, SAVED_APPLYING, BYTES("c\0")),
	   0);
	SWEEP(resumed("a=1 b=1 c=1"),
	      "a=1 b=2 c=2 d/x=1\nfrom a=1 b=1 c=1!\n3 carried\nextras ; ; ", .quiet = true,
	      .lesser = "extras a|extras b|extras c|extras d|extras ; d|unreadable");
}

SLOW_CASE(what_the_job_put_back_after_it_had_come_back_is_carried)
{
	box_start("a=1 b=1 c=1 d=1 secret=1", "");
	box_snapshot("a=2 b=2 c=2 d=2 secret=2");
	rig.request.supervisor_fd = 99;
	IS(apply_snapshot(&rig.place, &rig.snapshot, &rig.request, &rig.why), ERR_NONE);
	put_in(rig.tree_fd, "a=1 b=3 c| secret=1");
	fill(&hidden, "/work/secret");
	SAME(resumed("a=2 b=2 c=2 d=2"),
	     "a=1 b=3 c=2 d=2\nfrom a=2 b=2 c=2 d=2\n2 carried\nextras ; c; ");
}

CASE(a_file_too_large_to_merge_comes_whole)
{
	too_large = "a b c d e/x z";
	box_start("a=1 b=1 c=1 d=1 e/x=1 z=1", "");
	for (struct cursor rest = cursor_of_text(too_large); rest.left > 0;)
		put_sized(rig.tree_fd, text_of(cursor_field(&rest, ' ')), 128 * MIB + 1);
	put_sized(rig.tree_fd, "new", 128 * MIB + 1);
	SWEEP(resumed("a=1 b=2 c=1@755 e=you z=1"),
	      "e/\n"
	      "from a=1 b=1 c=1 d=1 e/x=1 z=1!\n"
	      "6 carried\n"
	      "b: it is too large to merge\n"
	      "c: it is too large to merge\n"
	      "d: it is too large to merge\n"
	      "e/x: it is too large to merge\n"
	      "extras new; ; ",
	      .quiet = true, .spared = "openat|fstat|alloc");
}

/* You and the job have changed each small file, in ways that would merge. */
SLOW_CASE(once_256_mib_have_been_read_the_rest_comes_whole)
{
	too_large = "a b";
	box_start("a=1 b=1 c=1,2,3, d=1,2,3,", "c=1,2,3,4, d=1,2,3,4,");
	/* Their starting contents count too. */
	put_sized(rig.tree_fd, "a", 128 * MIB - 1);
	put_sized(rig.tree_fd, "b", 128 * MIB - 1);

	const char *outcome = resumed("a=1 b=1 c=0,1,2,3, d=0,1,2,3,");

	HAS(outcome, "c=0,1,2,3,4, d=1,2,3,4,\n");
	HAS(outcome, "\n4 carried\nd: it is too large to merge\nextras");
}

static const char *displaced(const char *path, bool whole)
{
	struct preparation p = { .start = START_EMPTY, .tree_fd = rig.work_fd };

	put("d/a=1 d/e/b=1 f=1");
	return SWEPT(resume_displace(&p, path, whole)) ? files() : failure();
}

CASE(what_is_in_the_way_goes_or_the_resume_fails)
{
	SWEEP(displaced("d/a", false), "d/e/b=1 f=1", .quiet = true);
	SWEEP(displaced("d/a", true), "d/e/b=1 f=1", .quiet = true);
	for (int whole = 0; whole < 2; whole++) {
		SAME(displaced("d/e", whole), whole ? "d/a=1 f=1" : "d/a=1 d/e/b=1 f=1");
		SAME(displaced("absent/a", whole), "d/a=1 d/e/b=1 f=1");
		SAME(displaced("f/a", whole), "d/a=1 d/e/b=1 f=1");
		NEXT_MISHAP("openat", 1, EACCES, .name = "d");
		SAME(displaced("d/a", whole), "sys: ");
	}
}

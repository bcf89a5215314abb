/* What a scan finds, and what is saved, said and kept of it. */
#include "changes/scan.h"
#include "changes/scratch.h"
#include "changes/shrink.h"
#include "changes/surplus.h"
#include "record/files.h"
#include "tests/workspace/stand_ins.h"

#include <linux/magic.h>

#define POINTER                                                         \
	"version^https://git-lfs.github.com/spec/v1,size^1,oid^sha256:" \
	"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef,"

static const char *own_git_folder = "";
static uint64_t old_size; /* if set, of the last starting file */

static void load(struct start *start)
{
	IS(start_load(rig.run_fd, &rig.why, start), ERR_NONE);
	free(start->git_folder);
	start->git_folder = strdup(*own_git_folder ? spelt("%s/%s", rig.work, own_git_folder) : "");
	if (old_size)
		start->files[start->count - 1].size = old_size;
}

static const char *scanned(struct scan asked)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SCAN struct scan scan = asked;

	load(&start);
	if (!SWEPT(scan_tree(rig.run_fd, &start, &rig.why, &scan)))
		return failure();
	return spelt("%s; %u bytes; %zu omitted: %s; %u ignored: %s; %s; worktrees %s %s%s",
		     joined(&scan.changed), (unsigned)scan.changed_bytes, scan.omitted.count,
		     joined(&scan.notes), (unsigned)scan.ignored, joined(&scan.ignored_roots),
		     sorted(&scan.ignored_files), joined(&scan.worktree_folders),
		     joined(&scan.worktree_names), scan.met_unreadable ? "; closed" : "");
}
#define SCANNED(...) scanned((struct scan){ __VA_ARGS__ })

static void forget_choices(void)
{
	own_git_folder = "";
}

CASES(changes, forget_choices)

CASE(each_kind_of_change_is_found_and_no_other)
{
	const char *pointer = spelt("gitdir:^%s/store/worktrees", rig.work);

	own_git_folder = "store";
	box_start(
		".gitignore=i,j,k,*.o a=1 b=1 d/x=1 e/x=1 e/y=1 f=1 i/tracked=1 l->a p=1 q=1 r=1 "
		"same=1 lfs=1 was-lfs=" POINTER " still-lfs=" POINTER " old/x=1",
		"a=22 -b d=file -e e| -f f/n=1 l->b p| q=1@755 r=2 new=1 i/n/a=1 i/n/p| i/z=1 "
		"i/n/.git/x i/tracked=2 t.o=1 store/x=1 .GIT/x=1 x/.gitmodules->a y/.gitmodules=1 "
		"lfs=" POINTER " new-lfs=" POINTER " was-lfs=" POINTER ", j/forced=1 j/not=1");
	put_in(rig.tree_fd,
	       spelt("w/.git=%s/name, w/x old/.git=%s/old v/.git=%s/a:b v/x u/.git=x u/x", pointer,
		     pointer, pointer));
	put_copied("k/copied=1 copied.o=1 i/n/copied=1");
	IS(tree_write(rig.run_fd, SAVED_FORCED, BYTES("j/forced\0")), ERR_NONE);
	SWEEP(SCANNED(.lists_ignored = true),
	      "a b d d/x f f/n i/tracked j/forced l new new-lfs q r u/x v/x was-lfs y/.gitmodules; "
	      "401 bytes; 5 omitted: .GIT/x (its name can be read as .git) e (a special file) lfs "
	      "(a Git LFS pointer in the place of your file) p (a special file) x/.gitmodules (git "
	      "refuses a link of this name); 5 ignored: i/n i/z j/not t.o; i/n/a; worktrees w name",
	      .lesser = "(unreadable)|its name can be read|git refuses", .spared = "openat|fstat",
	      .complaints = "cannot read the box's WORK: |Cannot allocate");
	HAS(SCANNED(0), "t.o; ; worktrees");
	NEXT_MISHAP("openat", 1, EIO, true, .name = "same");
	SAME(SCANNED(0), "sys: cannot read the box's WORK/same: Input/output error");
	NEXT_MISHAP("fstatat", 1, EIO, .name = "new");
	HAS(SCANNED(0), "sys: cannot read the box's WORK/new");
	NEXT_MISHAP("openat", 1, EIO, .name = "old");
	HAS(SCANNED(0), " old (unreadable) ");
	own_git_folder = "";
	HAS(SCANNED(.stopped = true), "store/x u/x v/x w/x");
}

CASE(a_glance_ends_at_the_first_find)
{
	box_start("a b", "-a -b");
	SAME(SCANNED(.first_only = true), "a; 0 bytes; 0 omitted: ; 0 ignored: ; ; worktrees  ");
	put_in(rig.tree_fd, "c| d|");
	HAS(SCANNED(.first_only = true), "; 0 bytes; 1 omitted: ");
	NEXT_MISHAP("fstatat", 1, ENOENT, .name = "c");
	SAME(SCANNED(0), "a b; 0 bytes; 1 omitted: d (a special file); 0 ignored: ; ; worktrees  ");
}

CASE(what_the_job_closed_is_opened_only_once_it_has_stopped)
{
	box_start(".gitignore=i a=1 d/x=1 d.x=1 e/x=1 z=1",
		  "a=2@240 -z d/x=2 d/@340 e/@640 i/j/x=1 i/j/@0");
	SAME(SCANNED(0), "z; 1 bytes; 3 omitted: a (unreadable) d (unreadable) e (unreadable); 0 "
			 "ignored: ; ; worktrees  ; closed");
	IS(fchmod(rig.tree_fd, 0300), 0);
	SAME(SCANNED(.stopped = true),
	     "a d/x z; 5 bytes; 0 omitted: ; 1 ignored: i; ; worktrees  ");
	SAME(files_in(rig.tree_fd),
	     ".gitignore=i a=2@640 d/@740 d/x=2 d.x=1 e/@740 e/x=1 i/j/@500 i/j/x=1");
}

SLOW_CASE(limits_hold_to_the_byte)
{
	box_start("z=1", "");
	put_sized(rig.tree_fd, "fits", 128 * MIB);
	put_sized(rig.tree_fd, "large", 128 * MIB + 1);
	old_size = 128 * MIB;
	SAME(SCANNED(0), "fits z; 268435457 bytes; 1 omitted: large (over 128 MiB); 0 ignored: ; ; "
			 "worktrees  ");
	old_size++;
	SAME(SCANNED(0), "fits; 134217728 bytes; 2 omitted: large (over 128 MiB) z (over 128 MiB); "
			 "0 ignored: ; ; worktrees  ");
	old_size = 0;
	put_in(rig.tree_fd,
	       spelt("-fits -large %sx %sx", repeated("d/", 128), repeated("e/", 129)));
	SAME(SCANNED(0),
	     spelt("%sx; 0 bytes; 1 omitted: %se (over 128 folders deep); 0 ignored: ; ; "
		   "worktrees  ",
		   repeated("d/", 128), repeated("e/", 128)));

	const char *folders = repeated(spelt("%s/", repeated("n", 254)), 16);

	put_in(rig.tree_fd,
	       spelt("-d -e %s%s %s%s", folders, repeated("x", 15), folders, repeated("y", 16)));
	HAS(SCANNED(0), "xxx; 0 bytes; 1 omitted: ");
	HAS(SCANNED(0), " (its path is over 4095 bytes); 0 ignored");
	for (size_t size = 1024; size <= 1025; size++) {
		put_in(rig.tree_fd,
		       spelt("z=" POINTER "%s", repeated(",", size - strlen(POINTER))));
		IS(!strstr(SCANNED(0), "z (a Git LFS pointer"), size == 1025);
	}
}

CASE(times_vouch_for_a_file_only_where_each_write_changes_them)
{
	static const long telling[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
					F2FS_SUPER_MAGIC };
	AUTO_START struct start start = START_EMPTY;
	AUTO_BUF struct buf bytes = { 0 };
	uint32_t mode = 1;

	box_start("a=1", "a=2 d/");
	IS(scan_times_tell(rig.tree_fd) || scan_times_tell(-1), false);
	EACH(kind, telling) {
		pretence.file_system = *kind;
		IS(scan_times_tell(rig.tree_fd), true);
	}
	load(&start);
	for (unsigned i = 0; i < 5; i++) {
		const struct stat status = { .st_mode = S_IFREG | 0644,
					     .st_size = 1,
					     .st_ino = i == 1,
					     .st_ctim.tv_nsec = i == 2,
					     .st_mtim.tv_nsec = i == 3 };
		bool same;

		IS(scan_compare(&start, start.files, i < 4, rig.tree_fd, "a", &status, &same),
		   ERR_NONE);
		IS(same, i == 0);
	}
	IS(scan_read(rig.tree_fd, "a/b/c", &mode, &bytes) || mode, false);
	IS(scan_read(rig.tree_fd, "d", &mode, &bytes) || mode, false);
	IS(scan_read(rig.tree_fd, "x/b", &mode, &bytes) || mode, false);
	IS(scan_read(rig.tree_fd, "a", &mode, NULL) || mode != 0100644, false);
	IS(scan_read(rig.tree_fd, "../a", &mode, &bytes), ERR_SYS);
}

static const char *surplus(bool unchanged)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_BUF struct buf list = { 0 };
	const char *path;

	load(&start);
	if (!SWEPT(surplus_find(
		    &(struct surplus_search){ &start, unchanged, rig.run_fd, rig.work_fd }, &list)))
		return failure();
	for (struct cursor rest = buf_view(&list); !cursor_string(&rest, &path);)
		IS(strings_add(&paths, path_within(path, START_TREE) ?: path), ERR_NONE);
	return sorted(&paths);
}

CASE(only_what_is_elsewhere_too_is_surplus)
{
	static const char *const copies[] = { "i/same", "i/link", "i/mode", "i/size", "i/bytes",
					      "i/pipe", "i/time", "x.o",    "plain",  "k/d/same" };
	static const char both[] =
		"i/same=1 i/link->a i/mode=1 i/size=1 i/bytes=1 i/pipe| i/time=1 x.o=1 "
		"plain=1 k/d/same=1 empty/";

	own_git_folder = "store";
	box_start(
		".gitignore=i,j,k,l,*.o a=1 b=1 d/e/x=1 f/x=1 closed/x=1 j/a=1 j/b=1 l/a=1 gone/x",
		"b=2 f/new j/new i/new made/ closed/@555 .git/HEAD .git/index .git/sharedindex.1 "
		".git/other .git/logs/HEAD .git/logs/index .git/modules/index "
		".git/modules/a/b/HEAD "
		".git/modules/a/b/index .git/worktrees/w/HEAD .git/worktrees/w/index store/HEAD "
		"store/index/ store/sharedindex.2 s/.git/HEAD s/.git/index s/.git/@555");
	put_in(rig.run_fd, "workspace/git/g/HEAD workspace/git/g/index");
	put_copied(both);
	put(spelt("%s i/mode=1@755 i/size=11 i/bytes=2 -gone s/", both));
	EACH(path, copies) {
		set_time(rig.tree_fd, *path, 5);
		set_time(rig.work_fd, *path, strcmp(*path, "i/time") ? 5 : 6);
	}
	/* A failure may only make the list shorter. */
	SWEEP(surplus(false),
	      ".git/index .git/modules/a/b/index .git/sharedindex.1 .git/worktrees/w/index "
	      ".gitignore a d/ d/e/ d/e/x empty/ f/x gone/ gone/x i/link i/same j/b k/ k/d/ "
	      "k/d/same l/ l/a store/sharedindex.2 workspace/git/g/index x.o",
	      .quiet = true, .spared = "openat|fstat|tree_list|alloc");
	NEXT_MISHAP("fstatat", 1, EIO, true);
	SAME(surplus(false),
	     ".git/index .git/modules/a/b/index .git/sharedindex.1 .git/worktrees/w/index empty/ "
	     "store/sharedindex.2 workspace/git/g/index");
	NEXT_MISHAP("tree_list", 3, EIO);
	SAME(surplus(false), "sys: ");
	NEXT_MISHAP("openat", 1, EIO);
	SAME(surplus(false), "sys: ");
	pretence.file_system = EXT4_SUPER_MAGIC;
	SAME(surplus(true),
	     ".git/index .git/modules/a/b/index .git/sharedindex.1 .git/worktrees/w/index "
	     ".gitignore a b d/ d/e/ d/e/x empty/ f/x gone/ gone/x i/bytes i/link i/same j/b k/ "
	     "k/d/ k/d/same l/ l/a store/sharedindex.2 workspace/git/g/index x.o");
	set_time(rig.run_fd, START_INDEX, 1);
	SAME(surplus(false), ".git/index .git/modules/a/b/index .git/sharedindex.1 "
			     ".git/worktrees/w/index .gitignore a d/ d/e/ d/e/x empty/ f/x gone/ "
			     "gone/x j/b l/ l/a store/sharedindex.2 workspace/git/g/index");
}

SLOW_CASE(it_goes_no_deeper_than_a_scan)
{
	for (size_t depth = 128; depth <= 129; depth++) {
		const char *folders = repeated("d/", depth);

		rig_clear("");
		box_start(spelt("%sx", folders),
			  spelt(".git/%sHEAD .git/%sindex", folders, folders));
		IS(!strstr(surplus(false), "/x"), depth == 129);
		IS(!strstr(surplus(false), "/index"), depth == 129);
	}
}

static const char *shrunk(void)
{
	AUTO_START struct start start = START_EMPTY;

	rig_clear("");
	box_start("a=1 b=1 d/x=1 d/y=1 e/x=1", "b=2 e/new");

	const bool is_done = SWEPT(shrink_box(rig.run_fd, false, &rig.why));
	const char *outcome = failure();

	/* Whatever failed, a scan of the stopped box finds the same. */
	IS(is_done || shrink_finish(rig.run_fd) == ERR_NONE, true);
	load(&start);

	AUTO_SCAN struct scan scan = { 0 };
	struct why why;

	IS(scan_tree(rig.run_fd, &start, &why, &scan), ERR_NONE);
	SAME(joined(&scan.changed), "b e/new");
	return is_done ? spelt("%s; %zu%s", files_in(rig.tree_fd), start.count,
			       tree_has(rig.run_fd, START_FOLDER "/surplus") ? " listed" : "")
		       : outcome;
}

CASE(a_failure_loses_nothing)
{
	SWEEP(shrunk(), "b=2 e/new=; 1", .lesser = "=1|d/|listed",
	      .complaints = "cannot read them|cannot remove them|cannot write to the run's folder|"
			    "the helper failed|starting state");
	put_in(rig.run_fd, START_NEXT_INDEX);
	IS(tree_write(rig.run_fd, START_FOLDER "/surplus",
		      BYTES(START_TREE "/x/y\0" START_TREE "/y\0" START_TREE "/e/\0" START_TREE
				       "/b\0"
				       "\0" START_TREE "/e/new\0")),
	   ERR_NONE);
	IS(shrink_finish(rig.run_fd), ERR_NONE);
	SAME(files_in(rig.tree_fd), "e/new=");
}

static const char *summary(const struct changes *changes, const char *run)
{
	AUTO_STRINGS struct strings lines = { 0 };

	return SWEPT(changes_lines(rig.run_fd, changes, run, &lines)) ? lines_of(&lines)
								      : failure();
}

static const char *settled(const char *job)
{
	AUTO_CHANGES struct changes changes = { 0 };

	rig_clear("");
	box_start(".gitignore=i a=1,2, b=1, same=1", job);

	const bool is_done = SWEPT(changes_settle(&rig.place, &rig.why, &changes));

	IS(world.open_records, 0);
	return is_done ? spelt("%s%s%s %s; %s", said(), recorded(), joined(&changes.notes),
			       joined(&changes.ignored_paths),
			       tree_has(rig.tree_fd, "same") ? "whole" : "shrunk")
		       : failure();
}

static const char *leftovers(void)
{
	AUTO_BUF struct buf text = { 0 };

	changes_name_leftovers(rig.run_fd, &text);
	return spelt("%s", buf_text(&text));
}

CASE(a_patch_is_saved_and_recorded_once)
{
	AUTO_CHANGES struct changes changes = { 0 };

	SWEEP(settled(""),
	      "file.patch,sha256:e3b0,bytes:0,files:0,added:0,removed:0,ignored:0,omitted:0\n"
	      " ; shrunk",
	      .lesser = "whole|omitted:1|cannot remove them",
	      .spared = "tree_list|alloc|strdup|descriptor",
	      .complaints =
		      "no patch was made: cannot save the patch|cannot read the patch's summary|"
		      "the box keeps its unchanged files too: |the record failed|"
		      "The box's files are kept in TOP/state/run/workspace/tree, and");
	IS(changes_are_unapplied(rig.run_fd), false);
	SWEEP(settled("a=1,3,4, -b c^/d=1, p| i/x=1"),
	      "file.patch,sha256:c3ae,bytes:508,files:3,added:3,removed:2,ignored:1,omitted:1\n"
	      "p (a special file) i; shrunk",
	      .lesser = "whole|omitted:2|ignored:0|cannot remove them",
	      .spared = "tree_list|strdup|write|unlinkat|mkdirat|fstat",
	      .complaints = "cannot read the box's a|out of memory|git failed");
	put_in(rig.run_fd, RECORD_EVENTS "={\"v\":1,\"type\":\"file.patch\"}");
	IS(changes_settle(&rig.place, &rig.why, &changes), ERR_NONE);
	HAS(recorded(), "file.patch,sha256:");
	IS(snapshot_open_saved(rig.run_fd, &rig.why, &rig.snapshot), ERR_REFUSED);
	HAS(complaint(), "the patch has changed since");
	for (uint64_t more = 0; more < 3; more++) {
		mapping_close(&rig.snapshot.text);
		rig.snapshot.changes.bytes = changes.bytes + more % 2;
		if (more == 2)
			memcpy(rig.snapshot.changes.sha256, changes.sha256, sizeof changes.sha256);
		IS(snapshot_open_saved(rig.run_fd, &rig.why, &rig.snapshot),
		   more == 2 ? ERR_NONE : ERR_REFUSED);
		HAS(complaint(), more ? "has been cut short" : "has changed");
	}
	IS(snapshot_open_saved(rig.work_fd, &rig.why, &rig.snapshot), ERR_SYS);
	rig_clear("no box");
	changes_fini(&changes);
	IS(changes_collect(rig.run_fd, &rig.why, &changes), ERR_REFUSED);
	SAME(complaint(), "that run has no private workspace; only a box keeps its changes");
	IS(changes_are_unapplied(rig.run_fd), false);
	SAME(leftovers(), "");
}

static const char *previewed(void)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };

	if (!SWEPT(snapshot_take(rig.run_fd, &rig.why, &snapshot)
			   ?: snapshot_read(&snapshot, &rig.why)))
		return failure();
	return spelt("%s; %s; %s", plain(text_of(snapshot.text.bytes)),
		     joined(&snapshot.changes.notes), joined(&snapshot.changes.ignored_paths));
}

SLOW_CASE(ten_of_what_is_left_out_are_named_and_the_shallowest_first)
{
	box_start(".gitignore=*.o", spelt("a/b/c.o %s", numbered("p#| z#.o ", 9)));
	SAME(previewed(), "; p000 (a special file) p001 (a special file) p002 (a special file) "
			  "p003 (a special file) p004 (a special file) p005 (a special file) p006 "
			  "(a special file) p007 (a special file) p008 (a special file); z000.o "
			  "z001.o z002.o z003.o z004.o z005.o z006.o z007.o z008.o a/b/c.o");
	put_in(rig.tree_fd, "q| r| a/z.o");
	SAME(previewed(),
	     "; p000 (a special file) p001 (a special file) p002 (a special file) p003 (a special "
	     "file) p004 (a special file) p005 (a special file) p006 (a special file) p007 (a "
	     "special file) p008 (a special file) q (a special file); z000.o z001.o z002.o z003.o "
	     "z004.o z005.o z006.o z007.o z008.o a/z.o and 1 more");
}

CASE(a_folder_that_ends_in_a_space_is_quoted_and_masked_text_is_shown)
{
	box_start("m=echo^one,", "a=1,");
	IS(tree_make(rig.tree_fd, "d ", 0755) || tree_write(rig.tree_fd, "d /x", BYTES("1\n")) ||
		   tree_remove(rig.tree_fd, "m") ||
		   tree_write(rig.tree_fd, "m", BYTES("echo one\n#\0\n")),
	   0);
	SWEEP(previewed(),
	      "diff --git a/a b/a\n"
	      "new file mode 100644\n"
	      "index #..#\n"
	      "--- /dev/null\n"
	      "+++ b/a\n"
	      "@@ -0,0 +1 @@\n"
	      "+1\n"
	      "diff --git \"a/d /x\" \"b/d /x\"\n"
	      "new file mode 100644\n"
	      "index #..#\n"
	      "--- /dev/null\n"
	      "+++ b/d /x%09\n"
	      "@@ -0,0 +1 @@\n"
	      "+1\n"
	      "diff --git a/m b/m\n"
	      "index #..# 100644\n"
	      "--- a/m\n"
	      "+++ b/m\n"
	      "@@ -1 +1,2 @@\n"
	      " echo one\n"
	      "+#%00\n"
	      "; ; ",
	      .lesser = "(unreadable)|its name can be read",
	      .complaints = "cannot write the patch|cannot read the patch: |"
			    "cannot make a scratch folder");
	for (int i = 0; i < 9; i++)
		put_sized(rig.tree_fd, spelt("%d", i), 128 * MIB);
	SAME(previewed(), "limit: the changed files, before and after, are over 1 GiB");
}

CASE(the_closing_lines_count_and_name_what_there_is)
{
	AUTO_CHANGES struct changes changes = { 0 };

	SAME(summary(&changes, "job"), "no files changed\n");
	changes_say_omitted(&changes, "job");
	changes_say_ignored(&changes, "job");
	SAME(said(), "");
	changes = (struct changes){ .files = 1, .added = 2, .removed = 3, .ignored = 1 };
	fill(&changes.ignored_paths, "i");
	SAME(summary(&changes, NULL), "1 file changed, +2 -3; 1 ignored file left out\n"
				      "ignored, and removed with the box: i\n");
	changes.files = changes.ignored = 2;
	changes.omitted = 1;
	fill(&changes.notes, "p");
	HAS(summary(&changes, "job"), "  p\nnext: ");
	changes.omitted = 4;
	fill(&changes.ignored_paths, "i j");
	SWEEP(summary(&changes, "job"),
	      "2 files changed, +2 -3; 2 ignored files left out\n"
	      "ignored, but changed: i, j (postern apply job --ignored -- PATH)\n"
	      "not in the patch, but kept in runs/job/workspace/tree of the state folder:\n"
	      "  p\n"
	      "  and 3 more\n"
	      "next: postern diff job, then postern apply job\n",
	      .quiet = true);
	changes_say_omitted(&changes, "job");
	changes_say_ignored(&changes, "job");
	SAME(said(), "not in the patch, but kept in runs/job/workspace/tree of the state folder:\n"
		     "  p\n"
		     "  and 3 more\n"
		     "ignored, but changed: i, j (postern apply job --ignored -- PATH)\n");
	mishap_plan((struct mishap){ ALLOCATIONS, 1, ENOMEM });
	changes_say_omitted(&changes, "job");
	SAME(said(), "some of the box's files are not in the patch\n");
	changes_fini(&changes);
	changes = (struct changes){ .files = 1 };
	put_in(rig.run_fd, SAVED_APPLIED);
	SAME(summary(&changes, "job"),
	     "1 file changed, +0 -0\n"
	     "all of it has been applied; postern undo job takes it back\n");
	SAME(summary(&changes, NULL), "1 file changed, +0 -0\n");
	for (size_t count = 10; count <= 12; count += 2) {
		put_in(rig.run_fd, "-" SAVED_APPLIED);
		IS(tree_write(rig.run_fd, SAVED_APPLIED, bytes_of(repeated("x%00", count))),
		   ERR_NONE);
		SWEEP(summary(&changes, "job"),
		      spelt("1 file changed, +0 -0\nnot applied yet:\n%s%snext: postern diff job, "
			    "then "
			    "postern apply job\n",
			    repeated("  x\n", 10), count == 12 ? "  and 2 more\n" : ""),
		      .quiet = true, .lesser = "-0\nnext");
	}
}

CASE(a_box_is_kept_for_each_kind_of_work_and_when_in_doubt)
{
	static const struct {
		const char *job, *saved, *leftovers;
		bool is_kept;
	} rows[] = {
		{ "", "", "", false },
		{ "p|", "", "", true },
		{ "a=2@200", "", "", true },
		{ "a=2", SAVED_APPLIED, "", false },
		{ "", SAVED_APPLYING, "", true },
		{ "x.log=1", "", "1 ignored file (x.log)", false },
		{ "x.log=1 i=1", "", "2 ignored files (i, x.log)", true },
	};
	AUTO_BUF struct buf names = { 0 };

	EACH(row, rows) {
		AUTO_CHANGES struct changes changes = { 0 };

		rig_clear(row->job);
		box_start(".gitignore=i*,*.log a=1", row->job);
		if (!*row->saved)
			IS(changes_are_unapplied(rig.run_fd), row->is_kept);
		if (!strchr(row->job, '@'))
			SAME(leftovers(),
			     spelt("%.*s", (int)(strcspn(row->leftovers, "(") - !!*row->leftovers),
				   row->leftovers));
		IS(changes_collect(rig.run_fd, &rig.why, &changes), ERR_NONE);
		put_in(rig.run_fd, row->saved);
		IS(changes_are_unapplied(rig.run_fd), row->is_kept);
		SAME(leftovers(), row->leftovers);
	}
	put_in(rig.tree_fd, "i2=1 i3=1");
	IS(changes_hold_ignored_work(rig.run_fd, &names), true);
	SAME(taken(&names), "i, i2, i3");
	put_in(rig.tree_fd, "i4=1 i5=1");
	IS(changes_hold_ignored_work(rig.run_fd, &names), true);
	SAME(taken(&names), "i, i2, i3, and 2 more");
	rig_clear("in doubt");
	box_start("a=1", "");
	mishap_plan((struct mishap){ "confine_call", 1, EIO, true });
	IS(changes_are_unapplied(rig.run_fd) && changes_hold_ignored_work(rig.run_fd, NULL), true);
	(void)mishap_end();
	put_in(rig.run_fd, START_FOLDER "/repositories-touched");
	IS(changes_are_unapplied(rig.run_fd), true);
}

/* The job's commits: collected, brought to a branch, and given to the next box. */
#include "changes/commits/branch.h"
#include "changes/commits/carry.h"
#include "changes/commits/commits.h"
#include "changes/commits/lfs.h"
#include "changes/commits/sources.h"
#include "changes/commits/tips.h"
#include "changes/scratch.h"
#include "tests/workspace/stand_ins.h"

#include <stdio.h>

/* `save NAME TEXT` commits a file. `made REF PARENT SUBJECT [PATH TEXT]...` is for fast-import. */
#define TOOLS                                                                                 \
	"export GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000';"    \
	"save() { echo $2 >$1; git add $1; git commit -qm $2; };"                             \
	"made() { printf 'commit %s\\ncommitter A <a> 1 +0000\\ndata <<E\\n%s\\nE\\n' $1 $3;" \
	" [ $2 = - ] || echo from $2; shift 3; while [ $# -gt 0 ]; do"                        \
	" printf 'M 644 inline %s\\ndata <<E\\n%b\\nE\\n' \"$1\" \"$2\"; shift 2; done; };"   \
	"import() { git -c fastimport.unpackLimit=0 fast-import --quiet; };"                  \
	"init() { git init -qb main --template= $1; echo '[maintenance]\nauto=false' "        \
	">>$1/.git/config; };"
#define START "init .; echo 1 >a; echo 1 >b; echo 1 >c; git add .; git commit -qm Start;"
#define OID "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881" /* of "x" */
#define POINTER(oid, size) \
	"version https://git-lfs.github.com/spec/v1\\noid sha256:" oid "\\nsize " size

static const char *workspace;

static void user(const char *script)
{
	shell(spelt("%s%s", TOOLS, script));
}

/* No mount shows it the user's objects, so it is told where they are. */
static const char *in_box(const char *run, const char *script)
{
	user(spelt("cd ../state/%s/workspace/tree; [ ! -f .git/objects/info/alternates ] ||"
		   "echo %s/.git/objects >.git/objects/info/alternates; exec >%s/out; %s",
		   run, rig.work, rig.top, script));
	return text_in(rig.top_fd, "out");
}

static void start(const char *users, const char *jobs)
{
	rig_clear(rig.row);
	sweep_forget_settings();
	workspace = workspace ?: rig.work;
	user(users);
	box_prepare_at(workspace);
	(void)in_box("run", jobs);
}

static const char *tips_in(const char *folder)
{
	AUTO_FD int dir = tree_open_folder(rig.run_fd, folder);
	AUTO_TIPS struct tips tips = { 0 };
	AUTO_STRINGS struct strings lines = { 0 };

	if (tips_load(dir, &rig.why, &tips) != ERR_NONE)
		return "none";
	for (const struct tip *tip = tips.items; tip < tips.items + tips.count; tip++)
		IS(strings_add(&lines,
			       plain(spelt("%zu%c %s %s %s %u%s%s%s %s", tip->source,
					   "hrswd"[tip->kind], tip -> name, tip -> branch,
					   tip -> folder, (unsigned)tip -> commits,
					   tip -> uncommitted ? "+" : "",
					   tip->incomplete ? " incomplete" : "",
					   tip->beyond_patch ? " beyond" : "",
					   text_of(cursor_trim(cursor_of_text(tip->log)))))),
		   ERR_NONE);
	paths_sort(&lines);
	return lines_of(&lines);
}

/* Only the first play of a sweep has real stores, so its folder is set aside. */
static const char *collected(void)
{
	(void)renameat2(rig.run_fd, COMMITS_FOLDER, rig.run_fd, "first", RENAME_NOREPLACE);
	put_in(rig.run_fd, "-" COMMITS_FOLDER " -" SCRATCH_FOLDER);
	if (!SWEPT(commits_collect(rig.run_fd, NULL, &rig.why)))
		return failure();
	(void)noted();
	return tips_in(COMMITS_FOLDER);
}

static void take_first_back(void)
{
	if (!tree_has(rig.run_fd, "first"))
		return;
	put_in(rig.run_fd, "-" COMMITS_FOLDER);
	IS(renameat(rig.run_fd, "first", rig.run_fd, COMMITS_FOLDER), 0);
}

static const char *branched(const char *name, const char *from)
{
	rig.request.branch = name;
	rig.request.from = from;
	if (sweep_replays())
		put_in(rig.run_fd, "-" COMMITS_FOLDER "/" TIPS_BROUGHT);

	const char *outcome = SWEPT(branch_apply(&rig.place, &rig.snapshot, &rig.request, &rig.why))
				      ? "done"
				      : failure();
	const char *told = said();

	IS(world.open_records, 0);
	return plain(spelt("%s%s%s", told, recorded(), outcome));
}

static const char *asked(const char *script)
{
	user(spelt("exec >../out; %s", script));
	return text_in(rig.top_fd, "out");
}

#define SHOW_REFS \
	"git log --all --format='%D: %s' --decorate=full --topo-order | sort; git status -sb"

/* The next box, as it is before anything is carried. */
static void prepare_next(void)
{
	struct workspace_request request = request_for("next");
	struct workspace made = { 0 };

	IS(SWEPT(workspace_prepare(&request, &rig.why, &made)), true);
	workspace_fini(&made);
	put_in(rig.top_fd, "-fresh fresh/");

	AUTO_FD int fresh = tree_open_folder(rig.top_fd, "fresh");

	IS(tree_copy(request.run_fd, START_FOLDER, fresh), ERR_NONE);
	fd_drop(&request.run_fd);
}

static const char *carried(const char *script)
{
	static const char *seen;
	AUTO_FD int run_fd = request_for("next").run_fd;
	AUTO_FD int fresh = tree_open_folder(rig.top_fd, "fresh");
	const struct carry_request request = { spelt("%s/run", rig.state), rig.work, run_fd };

	IS(tree_copy(fresh, START_FOLDER, run_fd), ERR_NONE);

	const char *before = text_in(run_fd, START_TREE "/.git/objects/info/alternates");
	const bool is_done =
		SWEPT(carry_refs(&request, &rig.why) ?: carry_files(&request, &rig.why));
	const char *told = said();

	if (!is_done)
		return failure();
	if (strcmp(before, "absent") != 0)
		SAME(text_in(run_fd, START_TREE "/.git/objects/info/alternates"), before);
	IS(tree_has(run_fd, SOURCES_TOUCHED), tree_has(rig.run_fd, COMMITS_FOLDER));
	if (!sweep_replays())
		seen = in_box("next", script);
	return spelt("%s%s%s%s", told, seen, files_at(run_fd, START_TREE),
		     sweep_gits_left() ? " skipping" : "");
}

static const char *summarised(const char *run)
{
	AUTO_STRINGS struct strings lines = { 0 };

	return SWEPT(commits_summarise(rig.run_fd, run, &lines)) ? lines_of(&lines) : failure();
}

static void forget_workspace(void)
{
	workspace = NULL;
}

CASES(commits, forget_workspace)

SLOW_CASE(each_kind_of_ref_is_collected_and_reaches_the_next_box)
{
	start(START,
	      "save one One; git tag -am V v1; git switch -q --detach; save left Left; git switch "
	      "-q main;"
	      "{ made refs/heads/side main^0 Side s s; made refs/remotes/o/x main^0 Far f f;"
	      "  made refs/heads/undone main^0 Undone; } | import; git tag blob HEAD:one;"
	      "for n in 1 2; do echo $n >>a; git stash -qm S$n; done;"
	      "git worktree add -qb wb w; git worktree add -q --detach ../x side; echo 2 >w/b;"
	      "(cd ../x; save x Outside); echo gitdir: $OLDPWD/.git/worktrees/w >w/.git; echo 2 >c;"
	      "mkdir -p .git/lfs/objects; echo x >.git/lfs/objects/x; mkfifo .git/refs/pipe");
	SAME(collected(), "0h HEAD refs/heads/main  1+ # One\n"
			  "0r refs/detached/#   2 beyond # Left\n"
			  "# One\n"
			  "0r refs/heads/main   1 # One\n"
			  "0r refs/heads/side   2 beyond # Side\n"
			  "# One\n"
			  "0r refs/heads/undone   2 # Undone\n"
			  "# One\n"
			  "0r refs/heads/wb   1 # One\n"
			  "0r refs/tags/blob   0 \n"
			  "0r refs/tags/v1   1 # One\n"
			  "0s stash@{0}   3+ beyond # On main: S2\n"
			  "0s stash@{1}   3+ beyond # On main: S1\n"
			  "0w w refs/heads/wb w 1+ beyond # One\n"
			  "0w x   3 beyond # Outside\n"
			  "# Side\n"
			  "# One\n");
	IS(commits_are_unreturned(rig.run_fd), true);
	SAME(summarised(NULL), "removed with the box: the job's commits on HEAD, w, side, undone, "
			       "stash@{0}, and 4 more\n");
	prepare_next();
	SWEEP(carried(SHOW_REFS "; git stash list; cd .git; cat worktrees/*/gitdir lfs/objects/x; "
				"GIT_DIR=worktrees/w git ls-files;"
				"cat worktrees/w/HEAD"),
	      ": Left\n"
	      ": Start\n"
	      ": index on main: 1437447 One\n"
	      "HEAD -> refs/heads/main, tag: refs/tags/v1, refs/heads/wb: One\n"
	      "refs/heads/side: Side\n"
	      "refs/heads/undone: Undone\n"
	      "refs/heads/x: Outside\n"
	      "refs/stash: On main: S2\n"
	      "## main\n"
	      " D one\n"
	      "?? w/\n"
	      "stash@{0}: On main: S2\n"
	      "stash@{1}: On main: S1\n"
	      "WORK/w/.git\n"
	      "x\n"
	      "a\n"
	      "b\n"
	      "c\n"
	      "one\n"
	      "ref: refs/heads/wb\n"
	      "a=1, b=1, c=1, w/a=1, w/b=2, w/c=1, w/one=One,",
	      .spared = "git|alloc|strdup|arena|fstat|tree_list|write|descriptor",
	      .lesser = "They stay in run",
	      .complaints = "cannot carry over the earlier job's commits: Input");
}

SLOW_CASE(a_dropped_stash_and_a_removed_worktree_keep_the_box_unless_their_work_is_elsewhere)
{
	start(START, "echo only >u; git stash -qum Mine; git stash drop -q; echo 2 >a; git stash "
		     "-q; git stash pop -q;"
		     "git worktree add -q --detach w; cd w; save f Fetched; git update-ref "
		     "refs/remotes/o/x HEAD;"
		     "git reset -q --hard main; save r Removed; cd ..; git worktree remove w");
	SAME(collected(), "0d refs/dropped/#   1 beyond # On main: Mine\n"
			  "0d refs/dropped/#   1 beyond # Removed\n"
			  "0h HEAD refs/heads/main  0+ \n");
	IS(commits_are_unreturned(rig.run_fd), true);

	AUTO_STRINGS struct strings lines = { 0 };

	IS(commits_list(rig.run_fd, true, &rig.why, &lines), ERR_NONE);
	for (size_t i = 1; i < lines.count; i++)
		if (strstr(lines.items[i], "Mine"))
			HAS(branched("agent", spelt("%.23s", lines.items[i - 1])),
			    "with 1 new commit\nfile.allow,path:u,change:add");
	SAME(asked("git show agent:u"), "only\n");
	/* What a resumed box starts with is not its job's. */
	set_time(rig.run_fd, START_INDEX, READY_SECONDS);
	SAME(collected(), "0h HEAD refs/heads/main  0+ \n");
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(git_run) __real_git_run;

static const char *quarantined;

static err_t look_in_quarantine(const struct git_call *call, const char *const *words,
				struct why *why)
{
	if (call->git_folder && strcmp(call->git_folder, "quarantine") == 0) {
		quarantined = quarantined ?: files_at(call->folder_fd, call->git_folder);
		return FAIL(why, ERR_CLOSED, "seen");
	}
	return __real_git_run(call, words, why);
}

/* git is stopped before it reads the copy, so one that knows no reftables will do. */
CASE(git_is_shown_refs_of_either_format_and_objects_and_nothing_else_of_the_jobs)
{
	static const char *const copied[] = {
		"packed-refs",
		"refs/heads/a/b",
		"reftable/tables.list",
		"reftable/1.ref",
		"logs/HEAD",
		"logs/refs/stash",
		"objects/ab/cd",
		"objects/pack/p.pack",
		"objects/pack/p.idx",
		"worktrees/w/HEAD",
		"worktrees/w/logs/HEAD",
		"worktrees/w/reftable/tables.list",
		"worktrees/w/reftable/1.ref",
	};
	static const char *const left[] = {
		"config",
		"commondir",
		"hooks/pre-push",
		"info/grafts",
		"reftable/d/1.ref",
		"logs/refs/heads/main",
		"objects/info/alternates",
		"objects/pack/p.promisor",
		"worktrees/w/commondir",
		"worktrees/w/config.worktree",
	};

	start(START, ":");
	EACH(path, copied)
		put_in(rig.tree_fd, spelt(".git/%s=copied", *path));
	EACH(path, left)
		put_in(rig.tree_fd, spelt(".git/%s=foreign", *path));
	put_in(rig.tree_fd, ".git/refs/foreign->heads .git/reftable/foreign|");
	world.git = look_in_quarantine;
	IS(commits_collect(rig.run_fd, NULL, &rig.why) != ERR_NONE && quarantined, true);
	world.git = NULL;
	EACH(path, copied)
		HAS(quarantined, spelt(" %s=copied", *path));
	HAS(quarantined, "refStorage^=^reftable");
	SAME(strstr(quarantined, "foreign") ?: "", "");
}

CASE(no_failure_hides_a_draft)
{
	start(START, "save gone Gone; git reset -q --hard HEAD~; save b Early; git reset -q --hard "
		     "HEAD~; save b Late;"
		     "echo s >s; echo t >t; cp b u; git add s t u; git rm -q --cached c; rm s; git "
		     "update-index --split-index");
	SWEEP(collected(),
	      "0d refs/dropped/#   1 # Early\n"
	      "0d refs/dropped/#   1 beyond # Gone\n"
	      "0d refs/staged/#   1 beyond # Staged work of the box\n"
	      "0h HEAD refs/heads/main  1+ # Late\n"
	      "0r refs/heads/main   1 # Late\n",
	      .lesser = "refs/dropped/unread|incomplete|beyond # Early|HEAD   1|1+ beyond",
	      .spared = "descriptor|strdup|write|unlinkat|tree_list",
	      .complaints = "of the job's git folder: |cannot save them|cannot save the list of "
			    "commits|cannot name a folder|cannot write to the run's folder|cannot "
			    "read the job's work: |cannot open the job's git folder|cannot open "
			    "the box's folder|git failed");
	take_first_back();
	HAS(branched("agent", NULL), "made the branch agent");
	prepare_next();
	SAME(carried("git for-each-ref --format='%(subject)' refs/dropped refs/staged; git log -1 "
		     "--format=%s"),
	     "Gone\nStaged work of the box\nUncommitted work of the box\na=1, b=1, c=1,");
}

static const char *may_exist(const char *job)
{
	put_in(rig.tree_fd, "-.git .git/objects/info/ .git/objects/pack/");
	put_in(rig.tree_fd, job);

	bool may = false;

	(void)SWEPT((may = commits_may_exist(rig.run_fd), ERR_NONE));
	return may ? "yes" : "no";
}

CASE(any_sign_of_work_in_the_git_folder_is_looked_into)
{
	static const char *const signs[] = { ".git/objects/ab/", ".git/objects/pack/p",
					     ".git/worktrees/", ".git/HEAD", ".git/logs/HEAD" };

	box_prepare_at(rig.work);
	set_time(rig.run_fd, SOURCES_FILE, 1);
	SAME(may_exist("-.git"), "no");
	SAME(may_exist(".git"), "no");
	SAME(may_exist("-.git/objects"), "no");
	SAME(may_exist(".git/objects"), "no");
	SWEEP(may_exist(""), "no", .lesser = "yes", .complaints = "yes");
	SAME(summarised("job"), "");
	EACH(sign, signs)
		SAME(may_exist(*sign), "yes");
	SWEEP(may_exist(".git/objects/ab/"), "yes");
	set_time(rig.run_fd, SOURCES_FILE, READY_SECONDS);
	SAME(may_exist(".git/worktrees/ .git/HEAD .git/logs/HEAD"), "no");
	SWEEP(may_exist(".git/objects/pack/p"), "yes");
	put_sized(rig.tree_fd, ".git/packed-refs", 1024 * MIB + 1);
	SAME(summarised("job"), "the job's commits cannot be taken: the job's git folder has over "
				"1 GiB or 1000000 files. The box keeps its git folder\n");
	put_in(rig.tree_fd, spelt("-.git/packed-refs .git/refs/%sx", repeated("d/", 128)));
	IS(commits_are_unreturned(rig.run_fd), true);
	SAME(noted(), "reads 0\n");

	AUTO_STRINGS struct strings lines = { 0 };

	for (int stopped = 0; stopped < 2; stopped++) {
		IS(commits_list(rig.run_fd, stopped, &rig.why, &lines), ERR_LIMIT);
		SAME(noted(), "reads 0\n");
	}
	SAME(files_at(rig.run_fd, SCRATCH_FOLDER), "");
	HAS(branched("agent", NULL),
	    "refused: the job's commits cannot be taken: the job's git folder has over");
	prepare_next();
	HAS(carried(""), "1000000 files. They stay in run\n");
}

SLOW_CASE(a_branch_is_made_only_under_a_name_that_is_free_or_ours)
{
	const char *const names[] = { "-x", "HEAD", "refs/x", "a//b", repeated("n", 201) };

	start(START "git branch mine; git branch agent/x; git symbolic-ref refs/heads/link "
		    "refs/heads/mine",
	      "save one One; made refs/heads/side main~ Side s s | import; git rm -q b; echo 2 >a;"
	      "echo '*.o' >.gitignore; echo 1 >x.o");
	IS(SWEPT(commits_collect(rig.run_fd, NULL, &rig.why)), true);
	IS(commits_hold_patch(rig.run_fd), false);
	EACH(name, names)
		SAME(branched(*name, NULL), spelt("syntax: \"%.200s\" cannot be a branch's name; "
						  "give one such as agent/fix",
						  *name));
	SAME(branched("mine", NULL), "file.branch,branch:mine,tips:1,commits:0,result:refused\n"
				     "refused: no branch was moved: WORK has a branch mine that "
				     "Postern did not make; name a new one");
	HAS(branched("main", NULL), "main is checked out in WORK");
	HAS(branched("link", NULL), "link stands for another ref");
	HAS(branched("agent", "side"),
	    "result:failed\nclosed: the repository WORK: git update-ref failed: ");
	HAS(branched(repeated("n", 200), "side"),
	    "n in WORK, with 1 new commit\nuncommitted, and in no commit that Postern made:\n  x.o "
	    "(ignored by the job's rules)\nfile.allow");
	HAS(branched(repeated("n", 200), NULL), "has commits that these do not build on");
	HAS(branched(repeated("n", 200), "side"), " already has these commits\n");
	rig.request.sensitive = SENSITIVE_ALLOW;
	SWEEP(branched("ours", NULL),
	      "sensitive, and allowed:\n"
	      "  .gitignore in # (a git attribute, ignore or module file)\n"
	      "made the branch ours in WORK, with 2 new commits\n"
	      "uncommitted, and in no commit that Postern made:\n"
	      "  x.o (ignored by the job's rules)\n"
	      "file.allow,path:one,change:add,mode:100644,sha256:82a5,patch:feed,reason:,commit:#\n"
	      "file.allow,path:.gitignore,change:add,mode:100644,sha256:ee11,patch:feed,reason:a "
	      "git attribute, ignore or module file,commit:#\n"
	      "file.allow,path:a,change:modify,mode:100644,sha256:53c2,patch:feed,reason:,commit:#"
	      "\n"
	      "file.allow,path:b,change:delete,mode:000000,sha256:,patch:feed,reason:,commit:#\n"
	      "file.branch,branch:ours,tips:1,commits:2,result:applied\n"
	      "done",
	      .lesser = "could not be examined|one in #", .spared = "strdup|openat|fstat",
	      .complaints =
		      "no branch was moved: the record failed|cannot read the job's commits: |"
		      "cannot write to the run's folder: Input/output error; apply again|cannot "
		      "write to the repository|"
		      "out of memory");
	SAME(asked("git log --format=%s ours; git ls-tree --name-only ours"),
	     "Uncommitted work of the box\nOne\nStart\n.gitignore\na\nc\none\n");
	put_in(rig.run_fd, SAVED_INCOMPLETE);
	HAS(branched("ours", NULL), "result:refused\nrefused: no branch was moved: the VM ended");
	rig.request.workspace = "/absent";
	SAME(branched("ours", NULL),
	     "refused: the checkout /absent is gone; name its new place with --workspace");
	rig.request.workspace = spelt("%s/home", rig.top);
	put_in(rig.run_fd, "-" SAVED_INCOMPLETE);
	HAS(branched("ours", NULL), "moved: TOP/home is in no git repository");
}

static void forget_left_out(void)
{
	AUTO_FD int dir = tree_open_folder(rig.run_fd, COMMITS_FOLDER);
	AUTO_TIPS struct tips tips = { 0 };
	AUTO_BUF struct buf text = { 0 };

	IS(tips_load(dir, &rig.why, &tips), ERR_NONE);
	strings_fini(&tips.left_out);
	tips_put(&tips, &text);
	IS(tree_remove(dir, TIPS_FILE) || tree_write(dir, TIPS_FILE, buf_view(&text)), 0);
}

SLOW_CASE(each_commit_is_judged_in_each_repository)
{
	workspace = spelt("%s/in", rig.work);
	start("init .; init in/sub; cd in/sub; save s Sub; cd ../..; echo ignored >.gitignore; "
	      "echo 1 >in/a; echo 1 >in/ignored;"
	      "git add . 2>&-; git commit -qm Start; git config core.hooksPath in/hooks; git "
	      "config lfs.storage large",
	      "echo $OLDPWD/in/sub/.git/objects >sub/.git/objects/info/alternates; (cd sub; save t "
	      "Inner);"
	      "export GIT_DIR=../git/.git; echo $OLDPWD/.git/objects "
	      ">$GIT_DIR/objects/info/alternates;"
	      "mkdir -p $GIT_DIR/lfs/objects/2d/71 $GIT_DIR/lfs/objects/3d/71; printf x "
	      ">$GIT_DIR/lfs/objects/2d/71/" OID ";"
	      "o=" OID "; printf x >$GIT_DIR/lfs/objects/3d/71/3${o#2};"
	      "{ made refs/heads/odd main^0 One outside 1 in/.envrc 1 in/ignored 2 in/kept "
	      "'" POINTER(
		      OID,
		      "1") "'"
			   "    in/lost \"" POINTER(
				   "4${o#2}",
				   "1") "\"; echo M 160000 $(git rev-parse main) in/new;"
					"  made refs/heads/odd - Two in/.envrc 2; echo D in/a;"
					"  made refs/heads/bad main^0 Bad in/hooks/x 1 in/false "
					"\"" POINTER("3${o#2}", "1") "\" in/size '" POINTER(
						OID, "2") "';"
							  "  made refs/heads/many main^0 Many "
							  "$(seq -f 'in/.github/workflows/%04g 1' "
							  "202) $(seq -f 'in/%g 1' 798);"
							  "} | import; unset GIT_DIR; echo '*.o' "
							  ">.gitignore; seq -f %03g.o 0 51 | xargs "
							  "touch");
	SAME(collected(), "0h HEAD refs/heads/main  0+ incomplete \n"
			  "0r refs/heads/bad   1 beyond # Bad\n"
			  "0r refs/heads/many   1 beyond # Many\n"
			  "0r refs/heads/odd   2 beyond # Two\n"
			  "# One\n"
			  "1h HEAD refs/heads/main  1 # Inner\n"
			  "1r refs/heads/main   1 # Inner\n");
	SAME(branched("agent", "bad"),
	     "refused:\n"
	     "  false in # (its LFS object is not what its pointer says)\n"
	     "  hooks/x in # (in the hooks folder)\n"
	     "  size in # (its LFS object is not what its pointer says)\n"
	     "file.deny,path:false,change:add,mode:100644,sha256:3d71,patch:feed,reason:its LFS "
	     "object is not what its pointer says,commit:#\n"
	     "file.deny,path:hooks/x,change:add,mode:100644,sha256:4355,patch:feed,reason:in the "
	     "hooks folder,commit:#\n"
	     "file.deny,path:size,change:add,mode:100644,sha256:2d71,patch:feed,reason:its LFS "
	     "object is not what its pointer says,commit:#\n"
	     "file.branch,branch:agent,tips:1,commits:1,result:refused\n"
	     "refused: no branch was moved: take what was refused out of the commits in `postern "
	     "box --resume job`, and apply that box");
	world.commits = 0;
	HAS(branched("agent", "many"), ")\n  and 2 more, which `postern events` shows\nfile.");
	HAS(complaint(), "no branch was moved: add --allow-sensitive");
	IS(world.commits, 2);
	rig.request.sensitive = SENSITIVE_ALLOW;

	const char *outcome = branched("agent", NULL);

	HAS(outcome, "made the branch agent in WORK/in/sub, with 1 new commit\nmade the branch "
		     "agent in WORK, with 1");
	HAS(outcome,
	    spelt("%s  and 2 more\n", numbered("  #.o (ignored by the job's rules)\n", 50)));
	IS(commits_hold_patch(rig.run_fd), false);
	forget_left_out();
	SWEEP(branched("odd", "odd"),
	      "sensitive, and allowed:\n"
	      "  .envrc in # (run by the shell on entering the folder)\n"
	      "  ignored in # (ignored by the checkout)\n"
	      "  lost in # (an LFS pointer whose contents neither the box nor you have)\n"
	      "  new in # (a new submodule)\n"
	      "  outside in # (outside the workspace, at this path of the repository)\n"
	      "made the branch odd in WORK, with 2 new commits\n"
	      "file.allow,path:.envrc,change:add,mode:100644,sha256:4355,patch:feed,reason:run by "
	      "the shell on entering the folder,commit:#\n"
	      "file.allow,path:ignored,change:add,mode:100644,sha256:53c2,patch:feed,reason:"
	      "ignored by the checkout,commit:#\n"
	      "file.allow,path:kept,change:add,mode:100644,sha256:2d71,patch:feed,reason:,commit:#"
	      "\n"
	      "file.allow,path:lost,change:add,mode:100644,sha256:4d71,patch:feed,reason:an LFS "
	      "pointer whose contents neither the box nor you have,commit:#\n"
	      "file.allow,path:new,change:add,mode:160000,sha256:,patch:feed,reason:a new "
	      "submodule,commit:#\n"
	      "file.allow,path:outside,change:add,mode:100644,sha256:4355,patch:feed,reason:"
	      "outside the workspace, at this path of the repository,commit:#\n"
	      "file.allow,path:.envrc,change:modify,mode:100644,sha256:53c2,patch:feed,reason:run "
	      "by the shell on entering the folder,commit:#\n"
	      "file.allow,path:a,change:delete,mode:000000,sha256:,patch:feed,reason:,commit:#\n"
	      "file.branch,branch:odd,tips:1,commits:2,result:applied\n"
	      "done",
	      .lesser = "could not be examined|in/kept in #|in/a in #",
	      .spared = "strdup|fstat|git", .complaints = "cannot open the checkout");
	SAME(files_at(rig.work_fd, ".git/large"), "objects/2d/71/2d71=x@600");
}

SLOW_CASE(the_next_box_builds_on_both_sides_where_it_can)
{
	start(START, "save a Job; { made refs/heads/ahead main^0 Ahead; made refs/heads/apart "
		     "main~ Theirs; } | import");
	IS(SWEPT(commits_collect(rig.run_fd, NULL, &rig.why)), true);
	user("save b Yours; git branch apart; git branch ahead main~");
	prepare_next();
	SWEEP(carried(SHOW_REFS),
	      "the earlier job's apart is apart-run in this box, since yours has gone another way\n"
	      ": Job\n"
	      ": Start\n"
	      "HEAD -> refs/heads/main: Merge the workspace's newer commits\n"
	      "refs/heads/ahead: Ahead\n"
	      "refs/heads/apart-run: Theirs\n"
	      "refs/heads/apart: Yours\n"
	      "## main\n"
	      " M a\n"
	      "a=1, b=Yours, c=1,",
	      .lesser = "skipping|has gone another way|lacks what they build on",
	      .complaints = "cannot carry over the earlier job's commits: git failed");
	user("save a Clash");
	prepare_next();
	SAME(carried(SHOW_REFS),
	     "the earlier job's apart is apart-run in this box, since yours has gone another way\n"
	     "the earlier job's main is main-run in this box, since yours has gone another way\n"
	     ": Start\n"
	     "HEAD -> refs/heads/main: Clash\n"
	     "refs/heads/ahead: Ahead\n"
	     "refs/heads/apart-run: Theirs\n"
	     "refs/heads/apart: Yours\n"
	     "refs/heads/main-run: Job\n"
	     "## main\n"
	     "a=Clash, b=Yours, c=1,");
	user("git fetch -q ../state/run/workspace/tree main; git reset -q --hard FETCH_HEAD; save "
	     "c Later");
	prepare_next();
	SAME(carried("git log --all --format=%D:%s | grep main"),
	     "the earlier job's apart is apart-run in this box, since yours has gone another way\n"
	     "HEAD -> main:Later\n"
	     "a=Job, b=1, c=Later,");
	user("rm -rf .git; init .; save z Other");
	prepare_next();
	SAME(carried(""),
	     "the earlier job's commits stay in run, since WORK lacks what they build on\n"
	     "a=Job, b=1, c=Later, z=Other,");
}

SLOW_CASE(a_detached_head_comes_along)
{
	start(START, "git switch -q --detach; save a Detached");
	user("echo 3 >a; git add a");
	prepare_next();
	SAME(carried(SHOW_REFS), "HEAD: Detached\n"
				 "refs/heads/main: Start\n"
				 "## HEAD (no branch)\n"
				 " M a\n"
				 "a=3, b=1, c=1,");
	user("git commit -q --amend -m Rewritten");
	prepare_next();
	SAME(carried(SHOW_REFS),
	     "the earlier job's HEAD is HEAD-run in this box, since yours has gone another way\n"
	     ": Start\n"
	     "HEAD -> refs/heads/main: Rewritten\n"
	     "refs/heads/HEAD-run: Detached\n"
	     "## main\n"
	     "a=3, b=1, c=1,");
}

static const char *cleaned(const char *files_before, const char *path)
{
	put_in(rig.top_fd, "-lfs lfs/work/ lfs/git/ lfs/store/");

	AUTO_FD int all = tree_open_folder(rig.top_fd, "lfs");
	AUTO_FD int work = tree_open_folder(all, "work");
	AUTO_FD int git = tree_open_folder(all, "git");
	AUTO_FD int store = tree_open_folder(all, "store");

	put_in(all, files_before);
	return SWEPT(lfs_clean(work, path, git, store)) ? plain(files_in(all)) : failure();
}

CASE(a_file_for_lfs_becomes_a_pointer_and_its_contents_are_kept_once)
{
	SWEEP(cleaned("work/d/a=x@755", "d/a"),
	      "git/ store/lfs/objects/2d/71/2d71=x@755 "
	      "work/d/a=version^https://git-lfs.github.com/spec/v1,oid^sha256:2d71,size^1,@700",
	      .quiet = true);
	SWEEP(cleaned("work/a=x git/lfs/objects/2d/71/" OID "=x", "a"),
	      "git/lfs/objects/2d/71/2d71=x store/ "
	      "work/a=version^https://git-lfs.github.com/spec/v1,oid^sha256:2d71,size^1,@600",
	      .quiet = true, .lesser = "store/lfs");
	SAME(cleaned("work/a", "a"), "git/ store/ work/a=");
	SAME(cleaned("work/a->x", "a"), "git/ store/ work/a->x");
	HAS(cleaned("work/a=version^https://git-lfs.github.com/spec/v1,size^1,oid^sha256:" OID,
		    "a"),
	    "store/ work/a=");
}

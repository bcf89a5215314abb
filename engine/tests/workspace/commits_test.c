/* Collecting the job's commits, and giving them to the next box. */
#include "tests/workspace/repositories.h"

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

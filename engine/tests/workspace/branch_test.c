/* Bringing the job's commits, and their LFS objects, to a branch. */
#include "tests/workspace/repositories.h"

CASES(branch, forget_workspace)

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

"""The job's commits, branches, stashes and worktrees: listed, brought back, kept and resumed."""

import lab
from engine.tests.changes.branches import REST, BranchCase
from engine.tests.changes.checkouts import tree


class Bringing(BranchCase):
    def test_commits_keep_their_authors_and_the_rest_comes_last(self):
        self.sh("echo mine > other; git add other; echo mine > untracked")
        run = self.job("""
            git reset -q; GIT_AUTHOR_NAME=Agent save src/one 'The first'
            save gone 'The second'; git rev-parse HEAD
            rm gone; echo 61 >> file; chmod +x file; ln -s file link; echo x > out.log""")
        self.assertRegex(run.stderr, r"HEAD, on main: 2 commits and uncommitted work.*\n"
                                     r".* The second\n.* The first\n")
        self.assertIn("The first", self.diff("--stat").stdout)
        before = tree(self.work), (self.work / ".git/index").read_bytes(), self.git("show-ref")
        self.assertIn("3 new commits", self.branch().stderr)
        self.assertEqual(self.git("log --format='%an: %s' main..agent").splitlines(),
                         [f"Alice: {REST}", "Alice: The second", "Agent: The first"])
        self.assertEqual(self.git("rev-parse agent~"), run.stdout.strip())
        self.assertEqual(self.git("diff --summary --name-status agent~ agent").split(),
                         ["M", "file", "D", "gone", "A", "link"])
        self.assertEqual((tree(self.work), (self.work / ".git/index").read_bytes(),
                          self.git("show-ref | grep -v agent")), before)
        self.git("fsck --strict")
        self.assertEqual({(each["path"], each["commit"]) for each in self.recorded("file.allow")},
                         {(path, self.git(f"rev-parse agent~{back}")) for path, back in
                          [("src/one", 2), ("gone", 1), ("gone", 0), ("file", 0), ("link", 0)]})
        self.assertEqual([(event["result"], event["commits"])
                          for event in self.recorded("file.branch")], [("applied", 3)])
        self.assertIn("already has", self.branch().stderr)
        self.assert_rm_agrees()

    def test_from_a_branch_a_tag_a_stash_and_a_commit(self):
        self.sh("git branch users; echo mine > other; git stash -q")
        run = self.job("""
            git switch -qc side; save one One; git rev-parse --short=10 HEAD; save two Two
            git tag -am release v1; git switch -q main
            echo 61 >> file; echo new > new; git stash -qum Aside""")
        for line in ["no files changed", "branch side: 2 commits (not in the patch)", "tag v1",
                     "stash@{0}: (not in the patch)", "--from REF"]:
            self.assertIn(line, run.stderr)
        self.assertNotRegex(run.stderr, r"users|stash@\{1")
        self.assert_branch_refused("holds no commit or change")
        self.assert_branch_refused("lists them", "--from", "sides", code=121)
        self.branch("--from", run.stdout.strip())
        self.assertEqual(self.subjects(), ["One"])
        self.assertIn("fast-forwarded", self.branch("--from", "v1").stderr)
        self.assertEqual(self.subjects(), ["Two", "One"])
        self.assert_rm_asks()
        self.branch("--from", "stash@{0}", name="aside")
        self.assertEqual(self.git("diff --name-only main aside").split(), ["file", "new"])
        self.assertEqual(self.subjects("main..aside"), ["On main: Aside"])
        self.assert_rm_agrees()

    def test_a_worktree_is_its_branch_and_no_copy_of_the_repository(self):
        run = self.job("""
            git worktree add -q .claude/worktrees/x -b worktree-x; cd .claude/worktrees/x
            sed -i s/^5$/five/ file; rm other; echo x > new; echo x > out.log""")
        self.assertEqual(self.changed(), set())
        self.assertIn("worktree x, on worktree-x: uncommitted work (not in the patch)", run.stderr)
        self.assert_rm_asks()
        self.job("cd .claude/worktrees/x; git commit -qam Five", "--resume", self.name)
        self.branch("--from", "x")
        self.assertEqual(self.subjects(), [REST, "Five"])
        self.assertEqual(self.git("diff --name-status main agent").split(),
                         ["M", "file", "A", "new", "D", "other"])
        self.assert_rm_agrees()

    def test_only_a_branch_that_it_made_is_moved_and_only_forwards(self):
        self.sh("git branch users; git symbolic-ref refs/heads/alias refs/heads/absent")
        self.job("save one One; git switch -qc side main~; save two Two; git switch -q main")
        for name, reason, code in [("users", "did not make", 1), ("main", "is checked out", 1),
                                   ("alias", "stands for another ref", 1), ("a..b", "name", 121),
                                   ("HEAD", "name", 121)]:
            with self.subTest(name):
                self.assert_branch_refused(reason, name=name, code=code)
        self.branch()
        self.assert_branch_refused("do not build on", "--from", "side")
        self.job("echo x > new; save three Three", "--resume", self.name)
        self.sh("git worktree add -q ../beside agent")
        self.assert_branch_refused("is checked out")
        self.sh("git worktree remove ../beside")
        self.branch()
        self.job("save four Four", "--resume", self.name)
        self.branch()
        self.assertEqual(self.subjects(), ["Four", REST, "Three", "One"])


class Keeping(BranchCase):
    def test_a_box_whose_patch_was_applied_needs_no_force(self):
        self.job("save one Draft; git reset -q HEAD~; save one Final; git branch same; "
                 "echo more >> one")
        self.assert_rm_asks()
        self.apply()
        self.assert_rm_agrees()

    def test_content_that_only_git_holds_needs_force(self):
        for script in ["save one One; rm one", "echo x >> file; git stash -q",
                       "git switch -q --detach; save one One; git switch -q main",
                       "git worktree add -q --detach /tmp/w; cd /tmp/w; save one One",
                       "save other Other; rm other"]:
            with self.subTest(script):
                self.job(script)
                self.apply()
                self.assert_rm_asks()


class Resuming(BranchCase):
    def test_commits_branches_and_stashes_come_along(self):
        show = "git log --all --format='%H %D'; git stash list; git status -sb"
        first = self.job(f"""
            git switch -qc side; save side Side; git tag -am release v1; git switch -qc work main
            echo a >> file; git stash -qm Older; echo b >> file; git stash -qm Newer
            save one One; echo more >> one; {show}""")
        self.assertEqual(self.job(show, "--resume", self.name).stdout, first.stdout)

    def test_a_branch_whose_name_you_have_taken_is_kept_beside_yours(self):
        self.job("git switch -qc side; save one Theirs; git switch -q main")
        self.sh("git switch -qc side; git commit -q --allow-empty -m Yours; git switch -q main")
        shown = self.job("git for-each-ref --format='%(refname:short) %(subject)'",
                         "--resume", self.name)
        self.assertEqual(shown.stdout, "main work\nside Yours\nside-job1 Theirs\n")


class Submodules(BranchCase):
    def test_their_commits_and_rest_come_back_and_are_judged(self):
        self.sh("mkdir ../library")
        self.commit("echo 1 > code", cwd=self.folder / "library")
        self.commit("git submodule -q add ../library sub")
        self.job("(cd sub; save .envrc Inner); git commit -qam Bump; echo 2 > sub/code")
        self.job("git -C sub log -1 --format=%s | grep -q Inner", "--resume", self.name)
        self.assertIn("in sub, HEAD", self.diff("--stat").stdout)
        self.assert_branch_refused("sub/.envrc in ")
        self.branch("--allow-sensitive")
        self.assertEqual(self.subjects(), [REST, "Bump"])
        self.assert_rm_agrees()
        self.sh("git switch -q agent; git submodule -q update --no-fetch")
        self.assertEqual(self.subjects("-2", cwd=self.work / "sub"), [REST, "Inner"])
        self.assertEqual((self.work / "sub/code").read_text(), "2\n")


class LargeFiles(BranchCase):
    def setUp(self):
        super().setUp()
        lab.need("git-lfs")
        # For this user only, as `git lfs install` does it.
        self.env["GIT_CONFIG_NOSYSTEM"] = "1"
        self.sh("git lfs install --skip-repo")
        self.commit("git lfs track '*.bin'; seq 30000 > asset.bin")

    def job(self, script, *flags):
        return super().job(script, "--env", "GIT_CONFIG_NOSYSTEM=1", *flags)

    def test_commits_hold_pointers_and_the_contents_come_along(self):
        self.job("echo x > asset.bin; git restore asset.bin; save made.bin Made; "
                 "echo Rest > rest.bin")
        self.assertEqual(self.changed(), {"made.bin", "rest.bin"})
        self.branch()
        self.assert_rm_agrees()
        self.assertEqual(self.sh("git show agent:made.bin agent:rest.bin").count("oid sha256:"), 2)
        self.assertEqual(self.sh("git switch -q agent; cat made.bin rest.bin; wc -l < asset.bin"),
                         "Made\nRest\n30000\n")

    def test_a_pointer_never_takes_the_place_of_content(self):
        run = self.box("git show HEAD:asset.bin > asset.bin")
        self.assertIn("asset.bin (a Git LFS pointer in the place of your file)", run.stderr)
        self.apply()
        self.assertEqual(self.sh("wc -l < asset.bin"), "30000\n")

    def test_an_object_that_is_not_what_its_pointer_says_is_refused(self):
        self.job("save made.bin Made; f=$(find .git/lfs/objects -type f -size -2); rm $f; "
                 "echo Evil > $f")
        self.assert_branch_refused("not what its pointer says", "--allow-sensitive")

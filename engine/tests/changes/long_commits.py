"""The job's commits in rarer kinds of repository. `make test-commits` runs these."""

import shutil

from engine.tests.changes.branches import REST, SAVE, BranchCase


class Repositories(BranchCase):
    def test_a_job_that_never_ran_git_gives_one_commit_with_gits_line_ends(self):
        self.commit("echo '*.txt text' > .gitattributes")
        self.box(r"printf 'a\r\n' > dos.txt; rm other; mkdir other; echo x > other/file")
        self.branch()
        self.assertEqual(self.subjects(), [REST])
        self.assertEqual(self.git("cat-file -s agent:dos.txt"), "2")
        self.assertEqual(self.git("show agent:other/file"), "x")

    def test_from_a_subfolder_of_a_linked_worktree_of_a_shallow_clone(self):
        self.commit("mkdir part; echo 1 > part/page")
        self.sh("git clone -q --depth 1 file://$PWD ../clone; cd ../clone; "
                "git worktree add -qb linked ../linked")
        self.job("save one One; echo 2 > page", cwd=self.folder / "linked/part")
        self.branch()
        self.assertEqual(self.git("diff --name-status linked agent", cwd=self.folder / "clone"),
                         "A\tpart/one\nM\tpart/page")

    def test_a_repository_with_sha256_and_no_commit_that_has_moved(self):
        self.sh("rm -rf .git; git init -q --object-format=sha256")
        self.job("save one One; echo x > two")
        shutil.move(self.work, self.folder / "moved")
        self.work.mkdir()
        self.branch("--workspace", self.folder / "moved")
        self.assertEqual(self.git("ls-tree --name-only agent", cwd=self.folder / "moved"),
                         "one\ntwo")

    def test_an_ignored_file_is_in_the_rest_only_if_it_was_added_by_force(self):
        self.job("echo x | tee forced.log other.log; git add -f forced.log")
        self.branch("--allow-sensitive")
        self.assertEqual(self.git("diff --name-only main agent"), "forced.log")
        self.assert_rm_agrees()

    def test_a_repository_that_the_job_made(self):
        self.sh("rm -rf .git")
        self.job("git init -q; git add -A; git commit -qm All; save one One")
        self.assertEqual(self.job("git status -s", "--resume", self.name).stdout, "")
        self.assert_branch_refused("run `git init` there")
        self.sh("git init -q")
        self.branch("--allow-sensitive")
        self.assertEqual(self.subjects("agent"), ["One", "All"])

    def test_a_box_with_no_list_of_repositories_as_version_0_1_0_left_it(self):
        self.job("git switch -qc side; save one One; git switch -q main; echo x > rest")
        self.sh(f"cd {self.run_folder}/workspace; rm -r commits repositories")
        self.apply()
        self.assert_rm_asks()
        self.branch("--from", "side")
        self.assert_rm_agrees()

    def test_commits_that_the_repository_no_longer_fits_stay_in_their_box(self):
        self.job("save one One")
        self.commit("rm -rf .git; git init -q; echo 2 > other")
        self.assert_branch_refused("lacks a commit that the job built on")
        run = self.job("cat one", "--resume", self.name)
        self.assertEqual(run.stdout, "One\n")
        self.assertIn("commits stay in job1", run.stderr)

    def test_a_running_box_lists_its_commits(self):
        running = self.start_box(SAVE + "save one 'So far'")
        self.assertIn("So far", self.diff("--stat").stdout)
        running.wait()

    def test_the_users_newer_commits_are_merged_or_kept_beside(self):
        self.job("save one One")
        self.commit("echo 2 > other")
        run = self.job("git status -s; git log --format=%s -1; git show HEAD:one HEAD:other",
                       "--resume", "job1")
        self.assertEqual(run.stdout, "Merge the workspace's newer commits\nOne\n2\n")
        self.job("save file Mine")
        self.commit("echo Yours > file")
        run = self.job("git show main:file main-job3:file", "--resume", "job3")
        self.assertEqual(run.stdout, "Yours\nMine\n")
        self.assertIn("main is main-job3 in this box", run.stderr)


class Guards(BranchCase):
    def test_what_no_patch_may_hold_no_commit_may(self):
        self.sh("git config core.hooksPath checks")
        link = 'link() { ln -s $1 $2; git add $2; git commit -qm link; }\n'
        for script, reason in [("save checks/pre-push x; git revert -n HEAD", "the hooks folder"),
                               (link + "link ../home out", "points out"),
                               (link + "link . here; link here/checks way", "a link into")]:
            with self.subTest(script):
                self.job(script)
                self.assert_branch_refused(reason, "--allow-sensitive")

    def test_only_the_objects_of_that_branch_arrive(self):
        run = self.job("git switch -qc side; save .envrc Side; git rev-parse HEAD:.envrc; "
                       "git switch -q main; save one One")
        self.branch()
        self.command("git", "cat-file", "-e", run.stdout.strip(), code=1)

    def test_a_file_that_needs_another_filter_is_not_committed_without_it(self):
        self.commit("git config filter.crypt.clean rev; "
                    "echo '*.txt filter=crypt' > .gitattributes")
        self.box("echo plain > notes.txt; echo x > new")
        self.assertIn("notes.txt (it needs a git filter)", self.branch().stderr)
        self.assertEqual(self.git("diff --name-only main agent"), "new")
        self.assert_rm_asks()

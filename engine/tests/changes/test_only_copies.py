"""What no patch or ref holds: rm, prune and --rm keep it if it is work, and else name it."""

import json
import re

from engine.tests.changes.branches import BranchCase


class Ignored(BranchCase):
    def setUp(self):
        super().setUp()
        self.commit("""printf '%s\\n' '*.local*' node_modules '/made/*' '!keep' notes tool \\
                           '*.db' >> .gitignore
                       mkdir -p made node_modules notes src/build; touch made/keep src/build/code
                       echo mine | tee a.local same.local node_modules/a notes/a
                       printf 'a\\0' | tee tool mine.db; chmod +x tool""")

    def test_work_keeps_the_box_until_it_has_come_back(self):
        work = ["a.local", "mine.db", "notes/a", "src/build/new.local", ".env.local"]
        run = self.box("""echo job | tee a.local mine.db notes/a src/build/new.local .env.local
                          printf '\\0' >> mine.db; cd made; seq 20 | xargs touch; echo job > 19""",
                       "--rm")
        self.assertIn("not removed", run.stderr)
        self.assertIn("holds unapplied work", self.postern("prune", code=0).stdout)
        self.assertIn(".env.local, a.local, made/19, and 3 more (postern apply job1 --ignored",
                      self.postern("rm", self.name, code=121).stderr)
        self.apply("--ignored", "--allow-sensitive", "--", *work)
        self.apply("--ignored", "--", "made")
        self.postern("undo", self.name, code=0)
        self.assertIn("back: made/19 (", self.postern("rm", self.name, code=121).stderr)
        self.apply("--ignored", "--", "made")
        self.sh("echo later > a.local")
        self.assert_rm_agrees()

    def test_output_is_named_as_it_goes(self):
        script = """echo job | tee node_modules/a out.log; touch same.local empty.local
                    printf 'b\\0' | tee tool new.db; seq 200000 > long.local; ln -s a link.local
                    for name in $(seq 21); do echo job > made/$name; done"""
        self.box(script)
        self.assertEqual(json.loads(self.postern("ls", "--json").stdout)["changes"], "none")
        named = r"and with it 29 ignored files \(empty.local, .*node_modules, .*tool, .*more\)\n"
        self.assertRegex(self.postern("prune", "--dry-run", code=0).stdout, named)
        self.assertRegex(self.postern("rm", self.name, code=0).stderr, named)

    def test_a_box_that_crashed_is_kept_too(self):
        job = self.start_box("echo job > a.local")
        self.assertEqual(json.loads(self.postern("ls", "--json").stdout)["changes"], "unapplied")
        job.wait()
        (self.run_folder / "changes.summary").unlink()
        self.assert_rm_asks()


class Drafts(BranchCase):
    def test_what_is_only_staged_or_was_reset_away_keeps_the_box_and_comes_back(self):
        run = self.job("""save gone Dropped; git reset -q --hard HEAD~
                          git switch -qc side; save aside Deleted; git switch -q main
                          git branch -qD side; git update-index --split-index
                          echo staged | tee new other; git add new other; rm new; echo 1 > other""",
                       "--rm")
        self.assertIn("not removed", run.stderr)
        refs = re.findall(r"(refs/\w+/\w+): 1 commit \(not in the patch\)", run.stderr)
        self.assertEqual([ref.split("/")[1] for ref in refs], ["dropped", "dropped", "staged"])
        carried = self.job("git for-each-ref --format='%(refname)' refs/dropped refs/staged",
                           "--resume", self.name)
        self.assertEqual(carried.stdout.split(), sorted(refs))
        self.name = "job1"
        for number, ref in enumerate(refs):
            self.assert_rm_asks()
            self.branch("--from", ref, name=f"b{number}")
        self.assertEqual(self.sh("git show b2:new b2:other"), "staged\nstaged\n")
        self.assertCountEqual(self.subjects("b0 b1 ^main"), ["Dropped", "Deleted"])
        self.assertEqual(self.postern("rm", self.name, code=0).stderr, "")

    def test_a_worktrees_index_counts_too(self):
        run = self.job("git worktree add -q --detach w; cd w; echo x > new; git add new; rm new")
        self.assertIn("refs/staged/", run.stderr)
        self.assert_rm_asks()

    def test_earlier_versions_need_no_force_and_are_named_as_they_go(self):
        self.sh("echo mine > untracked")
        run = self.job("""git add untracked; save one Draft; save two Moved; git reset -q HEAD~2
                          mv two three; echo Final > one; git add one three; git commit -qm Final
                          git commit -q --amend -m Reworded
                          echo a >> file; git add file untracked; echo b >> file""")
        self.assertNotRegex(run.stderr, "refs/")
        self.assertIn("Moved", self.diff("--stat").stdout)
        self.apply()
        self.assertRegex(self.postern("rm", self.name, code=0).stderr,
                         r"with it the job's commits on HEAD(, refs/dropped/\w+){2}, refs/staged/")
        self.sh("echo staged > mine; git add mine; rm mine")
        run = self.job("git commit -qm A --allow-empty -o; git reset -q --soft HEAD~; git add -A . "
                       "':!mine'", "--rm")
        self.assertRegex(run.stderr, r"with the box: the job's commits on refs/dropped/\w+\n")

    def test_a_draft_that_git_refuses_keeps_the_box_but_holds_up_nothing(self):
        run = self.job("""bad=$(git cat-file commit HEAD | sed 's/<.*>//' |
                                git hash-object -t commit -w --literally --stdin)
                          git reset -q $bad; git reset -q main@{1}; save one One""")
        self.assertIn("refs/dropped/unread", run.stderr)
        self.branch()
        self.assert_rm_asks()

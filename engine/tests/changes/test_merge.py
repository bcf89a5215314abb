"""apply and --resume merge three ways, as git does; and what they do at a true conflict."""

import hashlib
import shutil

from engine.tests.changes.checkouts import BIG_TREE, CheckoutCase, tree

START = "seq 60 > list; seq 100 160 > other; printf 'a\\0b' > binary; ln -s list link"


def edit(line, word, path="list"):
    return f"sed -i '{line}s/.*/{word}/' {path}"


class Merging(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.commit(START)

    def as_git_merges(self, yours, jobs):
        """What `git merge` makes of the two scripts, in a clone."""
        clone = self.home / "clone"
        shutil.rmtree(clone, ignore_errors=True)
        self.sh(f"git clone -q . {clone}; cd {clone}; git checkout -qb postern; {jobs}\n"
                f"git add -A; git commit -qm job; git checkout -q main; {yours}\n"
                "git add -A; git commit -qm yours; git merge -q --no-edit postern || true")
        return tree(clone)


class Apply(Merging):
    def test_edits_modes_and_renames_on_both_sides_merge_as_git_merges_them(self):
        self.commit("seq 200 260 > third; seq 300 360 > fourth")
        jobs = "; ".join([edit(5, "job"), "mv other moved", edit(1, "job", "moved"),
                          edit(2, "job", "third"), edit(3, "job", "fourth")])
        yours = "; ".join([edit(55, "mine"), edit(50, "mine", "other"), "mkdir new",
                           "mv third new/name", "chmod +x fourth", "echo mine > unrelated"])
        self.box(jobs)
        expected = self.as_git_merges(yours, jobs)
        self.sh(yours)
        before = tree(self.work)
        self.assert_refused("leave out --no-merge", "--no-merge")
        self.assertNotIn("warning", self.apply().stderr)
        self.assertEqual(tree(self.work), expected)
        self.assertIn(b"job\n", expected["new/name"][1])
        recorded = {event["path"]: event["sha256"] for event in self.recorded("file.allow")}
        for path in ("list", "moved", "new/name", "fourth"):
            self.assertEqual(recorded[path], hashlib.sha256(expected[path][1]).hexdigest())
        self.postern("undo", self.name, code=0)
        self.assertEqual(tree(self.work), before)

    def test_edits_merge_in_a_file_that_both_sides_gave_the_same_name(self):
        jobs, yours = (f"mv list moved; {edit(line, 'new', 'moved')}" for line in (5, 55))
        self.box(jobs)
        expected = self.as_git_merges(yours, jobs)
        self.sh(yours)
        self.apply()
        self.assertEqual(tree(self.work), expected)

    def test_a_conflict_names_its_lines_and_the_advice_works(self):
        jobs = f"{edit(5, 'job')}; {edit('20,21', 'job')}; echo job > added"
        yours = f"sed -i '1i first' list; {edit(6, 'mine')}; {edit('21,22', 'mine')}"
        self.box(jobs)
        expected = self.as_git_merges(yours, jobs)["list"][1].replace(b" HEAD", b" checkout")
        self.sh(yours)
        refusal = self.assert_refused("list (you have changed it too): lines 6, 21-22")
        self.assertIn("--conflict-markers", refusal.stderr)
        self.assertIn("list: lines 6, 21-22", self.apply("--conflict-markers", code=1).stderr)
        self.assertEqual((self.work / "list").read_bytes(), expected)
        self.assertEqual(self.sh("cat added"), "job\n")
        self.assertEqual(self.recorded("file.allow")[-1]["merge"], "conflict")
        self.postern("rm", self.name, code=0)

    def test_markers_that_a_killed_apply_wrote_are_told_by_the_next(self):
        self.box(f"{edit(5, 'job')}; {edit(5, 'job', 'other')}; echo job > binary")
        self.sh(f"{edit(5, 'mine')}; rm binary")
        self.apply("--conflict-markers", code=-9,
                   under=self.tampering("renameat2", "signal=KILL:when=3"))
        self.assertIn("still in conflict:\npostern:   binary\npostern:   list\n",
                      self.apply("--conflict-markers", code=1).stderr)
        self.apply()
        self.assertEqual(self.sh("sed -n 5p other"), "job\n")

    def test_renames_conflict_where_they_do_for_git(self):
        jobs = f"mv list moved; {edit(5, 'job', 'moved')}; mv other there"
        yours = f"{edit(5, 'mine')}; mv other here"
        self.box(jobs)
        expected = self.as_git_merges(yours, jobs)
        expected["moved"] = ("file", expected["moved"][1].replace(b" HEAD", b" checkout"))
        self.sh(yours)
        refusal = self.assert_refused("moved (you have changed it too): line 5")
        self.assertIn("there (you have changed it too): one side renamed", refusal.stderr)
        self.apply("--conflict-markers", code=1)
        self.assertEqual(tree(self.work), expected)

    def test_a_kill_between_the_two_ends_of_a_rename_is_finished(self):
        self.box("mv list moved")
        self.sh(edit(5, "mine"))
        self.apply(under=self.tampering("renameat2", "signal=KILL:when=2"), code=-9)
        self.apply()
        self.assertEqual(self.sh("sed -n 5p moved; test ! -e list"), "mine\n")

    def test_what_markers_cannot_show_stays_unapplied_until_yours_is_moved_away(self):
        self.box(f"printf 'a\\0job' > binary; ln -sf other link; rm other; {edit(5, 'job')}")
        self.sh(f"printf 'a\\0mine' > binary; ln -sf binary link; {edit(5, 'mine', 'other')}")
        yours = tree(self.work)
        self.assertIn("move yours away", self.apply("--conflict-markers", code=1).stderr)
        self.assertEqual({**tree(self.work), "list": None}, {**yours, "list": None})
        self.postern("rm", self.name, code=121)
        self.sh("mv binary link other ..")
        self.apply("--conflict-markers", code=1)
        self.assertEqual(self.sh("cat binary; readlink link; sed -n 5p list"), "a\0jobother\njob\n")
        self.postern("rm", self.name, code=0)

    def test_the_merged_bytes_are_what_is_judged(self):
        """Neither side's file is a trust file, but the merge of the two is."""
        self.write("keys", '{\n"v": 1,\n"a": 1,\n"b": 1,\n"c": 1,\n"s": 1\n}\n')
        self.box(edit(6, '"signers": ["name+id+key"]', "keys"))
        self.sh(edit(2, '"version": 1,', "keys"))
        self.assert_refused("keys (a Postern trust file)")

    def test_an_edit_does_not_follow_a_rename_into_a_sensitive_file(self):
        self.box(edit(5, "job"))
        self.sh("mv list AGENTS.md")
        self.assert_refused("AGENTS.md (")
        self.assert_refused("part of a rename", "--skip-sensitive")

    def test_an_edit_does_not_go_to_a_look_alike_that_was_there_before(self):
        self.commit("cp list twin")
        self.box(edit(5, "job"))
        self.sh("rm list")
        self.assert_refused("list (you have removed it)")

    def test_two_boxes_apply_one_after_the_other_and_either_is_undone(self):
        self.box(edit(5, "first"))
        self.box(edit(55, "second"))
        for name in ("job1", "job2"):
            self.postern("apply", name, code=0)
        self.assertEqual(self.sh("sed -n '5p;55p' list"), "first\nsecond\n")
        self.postern("undo", "job1", code=0)
        self.assertEqual(self.sh("sed -n '5p;55p' list"), "5\nsecond\n")

    def test_a_later_snapshot_is_merged_from_what_has_come_back(self):
        self.box(f"{edit(5, 'one')}; echo 1 > passing")
        self.apply()
        self.sh(f"{edit(55, 'mine')}; cd {self.run_folder}; rm changes.summary; cd workspace/tree;"
                f"{edit(5, 'two')}; rm passing")
        self.apply()
        self.assertEqual(self.sh("sed -n '5p;55p' list; test ! -e passing"), "two\nmine\n")
        self.postern("undo", self.name, code=0)
        self.assertEqual(self.sh("sed -n '5p;55p' list; cat passing"), "one\nmine\n1\n")


class Resume(Merging):
    def test_both_sides_edits_and_renames_are_in_the_new_box(self):
        self.box(f"{edit(5, 'job')}; {edit(1, 'job', 'other')}")
        self.sh(f"{edit(55, 'mine')}; mv other moved")
        run = self.box("sed -n '5p;55p' list; head -1 moved; test ! -e other", "--resume", "job1")
        self.assertEqual(run.stdout, "job\nmine\njob\n")
        self.assertEqual(self.changed(), {"list", "moved"})
        self.apply("--no-merge")
        self.assertEqual(self.sh("sed -n '5p;55p' list"), "job\nmine\n")

    def test_a_conflict_is_named_and_stays_one_until_the_job_resolves_it(self):
        self.box(f"{edit(5, 'job')}; printf 'a\\0job' > binary")
        self.sh(f"{edit(5, 'mine')}; printf 'a\\0mine' > binary")
        run = self.box("sed -n 5,9p list", "--resume", "job1")
        self.assertEqual(run.stdout, "<<<<<<< checkout\nmine\n=======\njob\n>>>>>>> postern\n")
        for text in ("list: line 5", "binary: git cannot mark"):
            self.assertIn(text, run.stderr)
        self.assert_refused("list (you have changed it too): line 5")
        self.assert_refused("list (you have changed it too)", "--no-merge")
        self.box("sed -i '5,9c both' list", "--resume", "job2")
        self.assert_refused("binary (you have changed it too)")
        self.apply("--", "list")
        self.assertEqual(self.sh("sed -n 4,6p list"), "4\nboth\n6\n")

    def test_the_advice_works_for_a_file_that_the_job_deleted_and_you_edited(self):
        self.box("rm list; echo job > new")
        self.sh(edit(5, "mine"))
        self.assertNotIn("--resume", self.assert_refused("move yours away").stderr)
        self.apply("--conflict-markers", code=1)
        self.assertEqual(self.sh("cat new; sed -n 5p list"), "job\nmine\n")
        self.sh("mv list ..")
        self.apply("--conflict-markers")
        self.postern("rm", self.name, code=0)

    def test_ignored_files_come_along_into_your_folders_twice_over(self):
        self.commit("printf 'out/\\nbig/\\n' > .gitignore")
        self.sh(f"{BIG_TREE.format('big')}; mkdir out big/.cache\n"
                "for f in out/edited out/both big/.cache/edited big/.cache/kept; do\n"
                "echo old > $f; done")
        paths = "out/edited out/private/new big/lib/1 big/.cache/edited"
        self.box(f"mkdir -m 700 out/private; for f in {paths} out/both; do echo job > $f; done")
        self.sh("echo mine > out/both")
        self.assertIn("you have your own:\npostern:   out/both\n",
                      self.box(":", "--resume", self.name).stderr)
        seen = self.box(f"cat {paths} out/both big/.cache/kept big/lib/2", "--resume", self.name)
        self.assertEqual(seen.stdout, "job\n" * 4 + "mine\nold\n")
        self.apply("--ignored", "--", "out", "big")
        self.assertEqual(self.sh(f"cat {paths}; stat -c %a out/private"), "job\n" * 4 + "700\n")

    def test_a_file_that_grew_past_the_limit_is_carried(self):
        self.box("truncate -s 129M list")
        run = self.box("stat -c %s list; truncate -s 4 list", "--resume", "job1")
        self.assertEqual(run.stdout, f"{129 << 20}\n")
        self.apply()
        self.assertEqual(self.sh("cat list"), "1\n2\n")

    def test_a_renamed_project_is_named_with_workspace(self):
        self.box(edit(5, "job"))
        moved = self.home / "moved"
        self.sh(f"{edit(55, 'mine')}; mv {self.work} {moved}")
        self.addCleanup(self.work.mkdir)
        self.assertIn("--workspace", self.apply(code=1, cwd=self.home).stderr)
        self.assertIn("--workspace", self.postern("box", "--resume", "job1", "--", "true",
                                                  code=121, cwd=self.home).stderr)
        run = self.box("sed -n '5p;55p' list", "--resume", "job1", "--workspace", moved, cwd=moved)
        self.assertEqual(run.stdout, "job\nmine\n")
        self.postern("apply", "job1", "--workspace", ".", code=0, cwd=moved)
        self.assertEqual(self.sh("sed -n '5p;55p' list", cwd=moved), "job\nmine\n")
        self.postern("undo", "job1", code=0, cwd=self.home)
        self.assertEqual(self.sh("sed -n '5p;55p' list", cwd=moved), "5\nmine\n")

"""Applying in parts, undo, what stays recoverable, taking turns, and permissions."""

import fcntl
import os
import re
import signal
import struct
from pathlib import Path

from engine.tests.changes.checkouts import CheckoutCase, tree


class Case(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.commit("mkdir src; seq 60 > src/a; echo b > src/b; echo top > top;"
                    "printf 'local.json\\ndist\\nvenv\\n' > .gitignore")

    def undo(self, *flags, code=0, **options):
        return self.postern("undo", self.name, *flags, code=code, **options)

    def kept(self, run):
        return tree(Path(re.search(r" kept in (.*)", run.stderr).group(1)))


class Parts(Case):
    def test_named_paths_come_back_and_the_rest_stays_unapplied(self):
        self.box("echo job | tee src/a src/b top src.txt; ln -s /etc out")
        self.assertEqual(re.findall(r"^diff --git a/(\S+)", self.diff("--", "src/").stdout, re.M),
                         ["src/a", "src/b"])
        self.assertIn("1 file changed", self.diff("--stat", "--", self.work / "top").stdout)
        for wrong in ("sr", "../elsewhere", ""):
            self.apply("--", "top", wrong, code=121)
        self.assertIn("3 files of job1 stay", self.apply("--", "b", "../top",
                                                         cwd=self.work / "src").stderr)
        self.assertEqual(self.sh("head -qn1 src/a src/b top; test ! -e src.txt"), "1\njob\njob\n")
        self.postern("rm", self.name, code=121)
        self.sh("echo mine > src/b")
        self.apply("--", "src")
        self.assertEqual(self.sh("cat src/a src/b"), "job\nmine\n")

    def test_ignored_paths_are_named_and_come_back_when_you_name_them(self):
        self.sh("echo mine > local.json; mkdir venv; echo mine > venv/run")
        run = self.box("echo job | tee local.json venv/run; mkdir dist; echo job > dist/out")
        for named in (run.stderr, self.diff("--stat").stderr):
            self.assertIn("dist, local.json, venv", named)
        self.apply("--ignored", code=121)
        self.apply("--", "dist", code=121)
        self.sh("echo newer > venv/run")
        self.assert_refused("in conflict", "--ignored", "--", "venv")
        applied = self.apply("--ignored", "--", "dist", "local.json")
        self.assertEqual(self.sh("cat dist/out local.json venv/run"), "job\njob\nnewer\n")
        self.assertEqual(self.kept(applied), {"local.json": ("file", b"mine\n")})
        self.undo()
        self.box(":", "--resume", self.name)
        self.apply("--ignored", "--", "dist")
        self.assertEqual(self.sh("cat dist/out local.json"), "job\nmine\n")

    def test_what_the_job_adds_to_git_by_force_is_in_the_patch(self):
        self.sh("mkdir venv; echo mine > venv/run")
        self.box("mkdir dist; echo job | tee dist/in dist/out venv/new;"
                 "git add -f dist/in venv/new; git commit -qm forced")
        self.assertEqual(self.changed(), {"dist/in", "venv/new"})
        self.box(":", "--resume", self.name)
        self.assertEqual(self.changed(), {"dist/in", "venv/new"})
        self.assert_refused("venv/new (ignored by the checkout)")
        self.apply("--", "dist")
        self.apply("--ignored")
        self.assertEqual(self.sh("cat dist/* venv/new"), "job\njob\n")


class Undo(Case):
    JOB = "sed -i 5s/.*/job/ src/a; rm src/b; mkdir new; echo job > new/file; ln -sf src top"

    def test_it_keeps_later_edits_is_recorded_and_leaves_the_box_unapplied(self):
        self.box(self.JOB)
        self.assertIn("no apply to take back", self.undo(code=1).stderr)
        self.sh("sed -i 55s/.*/mine/ src/a")
        expected = tree(self.work)
        self.sh("git checkout -q src/a")
        self.apply("--", "src")
        self.apply()
        self.sh("sed -i 55s/.*/mine/ src/a")
        self.undo()
        self.assertEqual(self.sh("sed -n 5p src/a; cat top; test ! -e new"), "job\ntop\n")
        self.undo()
        self.assertEqual(tree(self.work), expected)
        self.assertEqual([(each["result"], each["files"]) for each in self.recorded("file.undo")],
                         [("refused", 0), ("undone", 2), ("undone", 2)])
        self.postern("rm", self.name, code=121)
        self.apply()
        self.sh("sed -i 5s/.*/later/ src/a")
        before = tree(self.work)
        self.assertIn("src/a (you have changed it too): line 5", self.undo(code=1).stderr)
        self.assertEqual(tree(self.work), before)
        self.postern("export", self.name, "-o", self.home / "bundle", code=0)
        self.assertIn("sealed", self.undo(code=1).stderr)

    def test_one_that_is_interrupted_is_finished_and_goes_no_further(self):
        self.box(f"{self.JOB}; echo job > first")
        self.apply("--", "first")
        before = tree(self.work)
        for call, number in (("renameat2", 2), ("pwrite64", 4), ("pwrite64", 8)):
            with self.subTest(call=call, number=number):
                self.apply()
                self.undo(under=self.tampering(call, f"signal=KILL:when={number}"),
                          code=-signal.SIGKILL)
                self.undo()
                self.assertEqual(tree(self.work), before)

    def test_it_keeps_a_copy_of_a_file_that_you_have_edited_since(self):
        self.box(self.JOB)
        self.apply()
        self.sh("sed -i 55s/.*/mine/ src/a")
        edited = tree(self.work)["src/a"]
        self.assertEqual(self.kept(self.undo()), {"src/a": edited})

    def test_a_file_that_was_in_place_is_no_conflict_without_merging(self):
        self.box("echo same > top")
        self.sh("echo same > top")
        self.apply()
        self.undo("--no-merge")
        self.assertEqual(self.sh("cat top"), "same\n")

    def test_what_an_interrupted_one_took_back_is_carried_by_a_resume(self):
        self.box("echo job | tee src/b top")
        self.apply()
        self.undo(under=self.tampering("renameat2", "signal=KILL:when=2"), code=-signal.SIGKILL)
        self.assertEqual(self.sh("cat src/b top"), "b\njob\n")
        self.assertEqual(self.box("cat src/b top", "--resume", self.name).stdout, "job\njob\n")

    def test_an_apply_that_stopped_takes_back_only_what_it_wrote(self):
        for script, under, code in (("chmod 555 src", (), 124),
                                    (":", self.tampering("renameat2", "signal=KILL"), -9),
                                    (":", self.tampering("renameat2", "signal=KILL:when=3"), -9)):
            with self.subTest(script=script, under=under):
                self.box("rm top; echo A | tee new src/a src/b")
                first = self.name
                self.sh(script)
                self.apply(under=under, code=code)
                self.sh("chmod 755 src")
                self.box("echo B > src/b", "--resume", first)
                self.apply()
                self.postern("apply", first, code=1)
                self.assertEqual(self.sh("cat new src/a src/b; test ! -e top"), "A\nA\nB\n")
                self.sh("git checkout -q .; git clean -qf")

    def test_a_file_that_another_box_wrote_is_not_taken_for_its_own(self):
        self.box("echo same > new; echo A > top")
        self.apply(under=self.tampering("renameat2", "signal=KILL"), code=-signal.SIGKILL)
        self.box("echo same > new; echo B > top")
        self.apply()
        self.postern("apply", "job1", code=1)
        self.assertEqual(self.sh("cat new top; git status --short"), "same\nB\n M top\n?? new\n")


class Safety(Case):
    def test_uncommitted_work_that_goes_is_flagged_and_outlives_the_box(self):
        self.sh("echo mine | tee -a top src/a notes; echo moving > loose")
        self.box("git stash -q -- top; rm notes; sed -i 1d src/a src/b; mv loose moved")
        applied = self.apply()
        self.assertIn("takes away uncommitted work of yours in:\npostern:   notes\n"
                      "postern:   top\npostern: until", applied.stderr)
        self.assertEqual([event["path"] for event in self.recorded("file.allow")
                          if "warning" in event], ["notes", "top"])
        self.postern("rm", "--force", self.name, code=0)
        kept = self.kept(applied)
        self.assertEqual(set(kept), {"top", "notes", "src/a", "loose"})
        self.assertEqual(kept["top"], ("file", b"top\nmine\n"))

    def test_applies_to_one_checkout_take_turns(self):
        self.box("sed -i 5s/.*/first/ src/a")
        self.box("sed -i 55s/.*/second/ a", cwd=self.work / "src")
        lock = os.open(self.work, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = [self.start_postern("apply", name) for name in ("job1", "job2")]
        for running in waiting:
            running.wait_for_stderr("waiting for another apply")
        self.assertEqual(self.sh("git status --short"), "")
        os.close(lock)
        for running in waiting:
            self.assert_code(running.wait(), 0)
        self.assertEqual(self.sh("sed -n '5p;55p' src/a"), "first\nsecond\n")

    def test_permissions_are_never_widened(self):
        self.sh("mkdir -m 700 private; echo 1 > private/file; chmod 600 top src/b")
        self.box("mv top moved; cat src/b > copied; rm src/b; mv private hidden; mv src/a later")
        self.sh("chmod 640 src/a")
        self.apply()
        self.assertEqual(self.sh("stat -c %a moved copied hidden later").split(),
                         ["600", "600", "700", "640"])
        self.undo()
        self.assertEqual(self.sh("stat -c %a top src/b private src/a").split(),
                         ["600", "600", "700", "640"])

    def test_a_replaced_file_keeps_its_access_list(self):
        """It lets one other user in, and the group's bits are only its ceiling."""
        name, anyone = "system.posix_acl_access", 2**32 - 1
        rows = ((1, 6, anyone), (2, 6, 0), (4, 0, anyone), (16, 6, anyone), (32, 0, anyone))
        access = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *row) for row in rows)
        try:
            os.setxattr(self.work / "top", name, access)
        except OSError as error:
            self.skipTest(f"this file system takes no access list: {error}")
        self.box("echo job > top")
        self.apply()
        self.assertEqual(os.getxattr(self.work / "top", name), access)

    def test_a_patch_that_was_cut_short_is_an_error_and_the_advice_works(self):
        self.box("echo job | tee top src/b")
        patch = self.run_folder / "changes.patch"
        os.truncate(patch, patch.read_bytes().rindex(b"diff --git"))
        shown = self.postern("diff", self.name, code=124)
        self.assertEqual((shown.stdout, "cut short" in shown.stderr), ("", True))
        self.assert_refused("cut short")
        self.box(":", "--resume", self.name)
        self.assertEqual(self.changed(), {"top", "src/b"})

    def test_a_caller_may_ignore_sigchld(self):
        ignoring = ["env", "--ignore-signal=CHLD"]
        self.box("echo job > top", under=ignoring)
        for words in (["diff", "--stat"], ["apply"], ["undo"], ["export", "-o", self.home / "b"]):
            self.postern(words[0], self.name, *words[1:], under=ignoring, code=0)

"""What apply refuses, each beside a harmless twin that it writes; conflicts; interruptions."""

import hashlib
import os
import signal
import subprocess

import lab
from engine.tests.changes.checkouts import CheckoutCase, tree

ZERO, SOME = "0" * 40, "1" * 40


def added(path, text="x", mode="100644"):
    end = "\\ No newline at end of file\n" if mode == "120000" else ""
    label = path + "\t" * (" " in path)
    return (f"diff --git a/{path} b/{path}\nnew file mode {mode}\nindex {ZERO}..{SOME}\n"
            f"--- /dev/null\n+++ b/{label}\n@@ -0,0 +1 @@\n+{text}\n{end}")


class Refusals(CheckoutCase):
    def setUp(self):
        super().setUp()
        self.commit("echo 1 > file; mkdir docs; echo 1 > docs/page; echo '*.log' > .gitignore")

    def assert_planted_refused(self, cases, twin):
        self.box("echo 2 > file")  # so that the box keeps what it was
        for patch, reason in cases:
            with self.subTest(patch=patch):
                self.plant_patch(added("harmless") + patch)
                self.assert_refused(reason, "--allow-sensitive")
        self.plant_patch(added("harmless") + twin)
        self.apply()
        self.assertEqual((self.work / "harmless").read_text(), "x\n")

    def assert_job_refused(self, cases, twin):
        for script, reason in cases:
            with self.subTest(script=script):
                self.box(f"echo x > harmless; {script}")
                self.assert_refused(reason, "--allow-sensitive")
        self.box(f"echo x > harmless; {twin}")
        self.apply()
        self.assertEqual((self.work / "harmless").read_text(), "x\n")

    def test_paths_outside_the_checkout(self):
        paths = ["../beside", "docs/../../beside", str(self.folder / "beside")]
        self.assert_planted_refused([(added(path), "outside the checkout") for path in paths],
                                    added("docs/..beside"))

    def test_paths_in_git_in_any_spelling(self):
        paths = [".git/extra", ".GIT/extra", "docs/.git/config", ".git./extra", ".git /extra",
                 "GIT~1/extra", ".git::$INDEX_ALLOCATION/extra", "docs/.git"]
        patches = [added(path) for path in paths] + [
            f'diff --git "a/{path}" "b/{path}"\nnew file mode 100644\nindex {ZERO}..{SOME}\n'
            for path in (r".g\342\200\214it/extra", r"docs\\.git\\extra")]
        self.assert_planted_refused([(patch, "in a git folder") for patch in patches],
                                    added(".gits/extra"))

    def test_a_git_folder_of_another_name(self):
        self.sh("mv .git store; echo 'gitdir: store' > .git")
        self.box("echo 2 > file; git commit -qm inside file")
        self.assertEqual(self.changed(), {"file"})
        self.assert_planted_refused([(added("store/extra"), "in a git folder")], added("stores/x"))

    def test_the_hooks_folder_in_any_spelling(self):
        self.sh("git config core.hooksPath ./docs/../tools/hooks/")
        self.assert_job_refused([(f"mkdir -p {folder}; echo x > {folder}/pre-push", "hooks folder")
                                 for folder in ("tools/hooks", "Tools/HOOKS.")],
                                "mkdir -p tools/hooks2; echo x > tools/hooks2/pre-commit")

    def test_a_hooks_folder_that_is_a_link(self):
        self.sh("ln -s ../docs .git/hooks")
        self.assert_job_refused([("echo x > docs/pre-push", "hooks folder")], "echo x > pre-push")

    def test_paths_that_the_checkout_ignores(self):
        self.write("docs/.gitignore", "out/\n")
        self.assert_planted_refused([(added(path), "ignored by the checkout")
                                     for path in ("a.log", "docs/out/deep/a")], added("out/a"))

    def test_a_path_through_a_link(self):
        self.box("echo x > docs/new")
        self.sh("mv docs ../elsewhere; ln -s ../elsewhere docs")
        self.assert_refused("reached through a symbolic link")
        self.assert_planted_refused(
            [(added("link", ".", "120000") + added("link/new"), "through a link")],
            added("link", ".", "120000") + added("new"))

    def test_links_that_point_out(self):
        self.sh("ln -s .. mine; ln -s docs/sub/../.. far")
        self.assert_job_refused([
            ("ln -s /etc link", "points out"), ("ln -s ../../home docs/link", "points out"),
            ("ln -s mine/home link", "points out"), ("ln -s . a; ln -s a/.. b", "points out"),
            ("ln -s later/.. link", "could come to point out"), ("ln -s loop loop", "to its end"),
            ("ln -s .git/config link", "into a git"), ("ln -s .. docs/sub", "another link"),
        ], "ln -s ../file docs/link; ln -s docs/link chain")

    def test_copies_renames_and_special_files(self):
        moved = "diff --git a/file b/{0}\nsimilarity index 100%\n{1} from file\n{1} to other\n"
        self.assert_planted_refused(
            [(moved.format(name, verb), "rename or copy")
             for name in ("file", "other") for verb in ("rename", "copy")]
            + [(added("odd", mode=mode), "special file")
               for mode in ("160000", "010644", "020644", "104755")], added("odd", mode="100755"))

    def test_a_patch_that_git_reads_differently(self):
        edit = (f"diff --git a/file b/file\nindex {SOME}..{SOME} 100644\n--- a/file\n+++ b/file\n"
                "@@ -1 +1 @@\n-{}\n+{}\n")
        self.assert_planted_refused([(edit.format(1, 1), "read the patch differently"),
                                     (edit.format(9, 2), "git apply failed"),
                                     (added("file"), "when the box started")], edit.format(1, 2))

    def test_a_patch_that_was_altered_after_it_was_saved(self):
        self.box("echo 2 > file")
        patch = self.run_folder / "changes.patch"
        text = patch.read_text()
        patch.write_text(text.replace("+2", "+3"))
        self.assert_refused("changed since it was saved")
        patch.write_text(text)
        self.apply()

    def test_a_sealed_run(self):
        self.box("echo 2 > file")
        self.postern("export", self.name, "-o", self.home / "bundle.tar", code=0)
        self.assert_refused("sealed")
        self.box("echo 2 > file")
        self.apply()


class Sensitive(CheckoutCase):
    PATHS = [".github/workflows/ci.yml", ".gitlab-ci.yml", "docs/.gitattributes", ".gitignore",
             ".gitmodules", ".husky/pre-commit", ".pre-commit-config.yaml", ".envrc",
             ".devcontainer/devcontainer.json", ".VSCode/tasks.json", ".claude/settings.json",
             "docs/AGENTS.md", ".mcp.json", "postern.toml", "deploy.pem", "bare/HEAD"]

    def test_they_are_listed_then_skipped_then_allowed(self):
        self.box(f"for path in plain {' '.join(self.PATHS)}; do mkdir -p $(dirname $path);"
                 "echo '#' > $path; done")
        refusal = self.assert_refused("--allow-sensitive or --skip-sensitive")
        for path in self.PATHS:
            self.assertIn(f"  {path} (", refusal.stderr)
        self.apply("--skip-sensitive")
        self.assertEqual(set(tree(self.work)), {"plain"})
        self.apply("--allow-sensitive")
        self.assertEqual(set(tree(self.work)), {"plain", *self.PATHS})
        self.assertEqual([event["result"] for event in self.recorded("file.apply")],
                         ["refused", "applied", "applied"])
        for kind in ("file.deny", "file.skip"):
            self.assertEqual({event["path"] for event in self.recorded(kind)}, set(self.PATHS))

    def test_files_that_steer_under_another_name(self):
        self.write("given", "version = 1\n")
        self.commit("echo 1 > notes; ln -s notes CLAUDE.md; mkdir .git/hooks;"
                    "ln -s ../../check .git/hooks/pre-push; git config include.path ../settings")
        self.box("echo 2 > notes; touch check settings; echo '#' >> given; ln -s .env innocent;"
                 "echo '[policy]' > net.toml; echo '[package]' > Cargo.toml", "--policy", "given")
        self.assert_refused("sensitive")
        self.assertEqual({event["path"] for event in self.recorded("file.deny")},
                         {"notes", "check", "settings", "given", "innocent", "net.toml"})


class Writing(CheckoutCase):
    START = ("mkdir gone folder; for name in edited gone/file folder/file kind mode; do "
             "echo old > $name; done; chmod 640 edited mode")
    JOB = ("echo new > edited; rm -r gone folder kind; echo new > folder; ln -s edited kind;"
           "chmod +x mode; mkdir -p made/deep; echo new > made/deep/file")
    RESULT = {"edited": ("file", b"new\n"), "folder": ("file", b"new\n"),
              "kind": ("link", b"edited"), "mode": ("program", b"old\n"),
              "made/deep/file": ("file", b"new\n")}

    def setUp(self):
        super().setUp()
        self.sh(self.START)
        self.before = tree(self.work)
        self.box(self.JOB)

    def restart(self):
        (self.run_folder / "changes.applied").unlink(missing_ok=True)
        self.sh(f"find . -mindepth 1 -delete; {self.START}")

    def test_each_file_is_recorded_and_keeps_its_permissions(self):
        self.sh("ln edited ../second-name")
        self.apply()
        self.assertEqual(tree(self.work), self.RESULT)
        self.assertEqual(self.sh("stat -c %a edited mode; cat ../second-name; test ! -e gone"),
                         "640\n750\nold\n")
        events = {event["path"]: event for event in self.recorded("file.allow")}
        self.assertEqual(set(events), {*self.RESULT, "gone/file", "folder/file"})
        self.assertEqual([events["mode"][key] for key in ("mode", "sha256", "patch")],
                         ["100755", hashlib.sha256(b"old\n").hexdigest(),
                          self.recorded("file.patch")[0]["sha256"]])
        self.assertIn("was applied before", self.apply().stderr)
        (self.run_folder / "changes.applied").unlink()
        self.assertIn("already has", self.apply().stderr)

    def test_whatever_the_user_also_changed_is_a_conflict(self):
        for edit in ("echo old. > edited", "echo odd > edited", "rm edited",
                     "echo mine > gone/file", "echo mine > folder/mine", "echo mine > made",
                     "mkdir -p made/deep; echo mine > made/deep/file", "rm mode; mkdir mode"):
            with self.subTest(edit=edit):
                self.restart()
                self.sh(edit)
                self.assert_refused("in conflict")
        self.restart()
        self.sh("chmod +x edited")
        self.assert_refused("in conflict", "--no-merge")
        self.restart()
        self.sh("echo mine > gone/other; echo new > edited")
        self.apply()
        self.assertEqual(tree(self.work), {**self.RESULT, "gone/other": ("file", b"mine\n")})

    def test_an_edit_made_after_the_check_is_put_back(self):
        for path in ("edited", "gone/file", "made/deep/file"):
            with self.subTest(path=path):
                self.restart()
                running = self.start_postern("apply", self.name,
                                             under=self.tampering("symlinkat", "signal=STOP"))
                lab.wait_until(lambda: any(name.is_symlink() for name in self.work.iterdir()),
                               "the link to be staged")
                self.write(path, "own\n")  # As long as what it replaces.
                lab.wait_until(lambda: os.killpg(running.pid, signal.SIGCONT)
                               or running.process.poll() is not None, "apply to end")
                self.assert_code(running.wait(), 1)
                self.assertEqual(tree(self.work), {**self.before, path: ("file", b"own\n")})

    def test_a_second_apply_finishes_one_that_was_killed_or_failed_at_any_rename(self):
        for action, code in (("signal=KILL", -signal.SIGKILL), ("error=ENOSPC", 124)):
            for number in range(1, 8):
                with self.subTest(action=action, number=number):
                    self.restart()
                    self.apply(under=self.tampering("renameat2", f"{action}:when={number}"),
                               code=code)
                    self.assertNotEqual(tree(self.work), self.RESULT)
                    self.apply()
                    self.assertEqual(tree(self.work), self.RESULT)

    def test_a_second_apply_undoes_one_that_a_conflict_keeps_from_finishing(self):
        self.apply(under=self.tampering("renameat2", "signal=KILL:when=7"), code=-signal.SIGKILL)
        self.assertEqual((self.work / "folder").read_text(), "new\n")
        self.sh("echo mine > edited; rm mode")
        self.assertIn("was undone", self.apply(code=1).stderr)
        del self.before["mode"]
        self.assertEqual(tree(self.work), {**self.before, "edited": ("file", b"mine\n")})

    def test_the_ignore_rules_that_a_killed_apply_wrote_do_not_stop_the_next(self):
        self.box("echo kept > .gitignore; echo 1 > kept")
        self.apply("--allow-sensitive", under=self.tampering("renameat2", "signal=KILL:when=2"),
                   code=-signal.SIGKILL)
        self.assertEqual(self.sh("cat .gitignore; test ! -e kept"), "kept\n")
        self.apply("--allow-sensitive")
        self.assertEqual(self.sh("cat kept"), "1\n")

    def test_the_decisions_are_recorded_before_the_first_write(self):
        self.apply(under=self.tampering("renameat2", "signal=KILL"), code=-signal.SIGKILL)
        self.assertEqual(len(self.recorded("file.allow")), 7)

    def test_a_file_system_that_cannot_swap_names_is_written_too(self):
        self.apply(under=self.tampering("renameat2", "error=EINVAL"))
        self.assertEqual(tree(self.work), self.RESULT)

    def test_a_full_disk_leaves_the_checkout_as_it_was(self):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", self.work], check=True)
        self.addCleanup(subprocess.run, ["umount", self.work], check=True)
        self.give(self.work)
        self.sh("echo old > a; head -c 200k /dev/zero > filler")
        self.box("echo new > a; head -c 100k /dev/zero > large")
        before = tree(self.work)
        self.assertIn("No space left", self.apply(code=124).stderr)
        self.assertEqual(tree(self.work), before)
        self.sh("rm filler")
        self.apply()
        self.assertEqual(self.sh("cat a; wc -c < large; ls -A"), "new\n102400\na\nlarge\n")

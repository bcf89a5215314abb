"""What a stopped box keeps, and how it is cleaned up: rm, prune and --rm."""

import json
import os
import signal
import time

import lab
from engine.tests.changes.checkouts import CheckoutCase, tree

SOURCES = """mkdir -p src/deep built; echo built > .gitignore; ln -s src link
             for name in src/deep/same src/edited src/removed built/copy; do
                 seq 30000 > $name
             done"""
WORK = "echo new >> src/edited; rm src/removed; echo new > src/added; mkdir built/new; " \
       "echo output > built/new/file"
THROUGH_MMAP = """python3 -c 'import mmap, os, sys
for name in sys.argv[1:]:
    pages = mmap.mmap(os.open(name, os.O_RDWR), 0)
    pages[0] = pages[0] + 1'"""


class KeepingCase(CheckoutCase):
    def listed(self):
        rows = map(json.loads, self.postern("ls", "--json", code=0).stdout.splitlines())
        return {row["name"]: row for row in rows}

    def kill_at(self, call, number, *words, only=()):
        self.postern(*words, code=-signal.SIGKILL, under=[
            "strace", "-qqo", "/dev/null", *only, "-e", f"trace={call}",
            "-e", f"inject={call}:signal=KILL:when={number}"])


class Shrinking(KeepingCase):
    def kept(self):
        return set(tree(self.run_folder / "workspace/tree"))

    def test_only_what_changed_is_kept_and_all_of_it_comes_back(self):
        self.commit(SOURCES)
        self.box("git status; touch src/edited")
        self.assertEqual(self.kept(), set())
        self.assertLess(self.listed()[self.name]["bytes"],
                        os.path.getsize(self.work / "link/edited"))
        self.box(WORK)
        self.assertEqual(self.kept(), {"src/edited", "src/added", "built/new/file"})
        self.sh("rm -r built")
        self.box("test -e src/deep/same; grep output built/new/file", "--resume", self.name)
        self.assertEqual(self.kept(), {"src/edited", "src/added", "built/new/file"})
        self.assertEqual(self.changed(), {"src/edited", "src/removed", "src/added"})
        self.apply()
        self.assertEqual(self.sh("git status -s"), " M src/edited\n D src/removed\n?? src/added\n")

    def test_closed_folders_and_tracked_files_among_ignored_ones_are_not_mistaken(self):
        self.commit(SOURCES)
        self.sh("git add -f built/copy")
        self.box("chmod 555 src/deep; echo output > built/new")
        self.box("grep output built/new", "--resume", self.name)
        self.assertEqual(self.changed(), set())

    def test_a_box_whose_commits_are_still_to_be_collected_stays_whole(self):
        self.commit(SOURCES)
        job = self.start_box("git commit -qm mine --allow-empty")
        self.sh("mv .git ~/away")
        job.wait()
        self.assertIn("src/deep/same", self.kept())
        self.sh("mv ~/away .git")
        self.apply("--branch", "job")
        self.assertEqual(self.sh("git log --format=%s --stat main..job"), "mine\n")

    def test_a_kill_at_any_step_loses_nothing(self):
        self.commit(SOURCES)
        job = self.start_box(WORK)
        job.signal(signal.SIGKILL)
        job.wait()
        crashed, folder = self.name, self.run_folder
        lab.wait_until(lambda: self.listed()[crashed]["state"] != "running", "the lock to be free")
        self.sh(f"cp -a {folder} ~/crashed")
        for call, path, number in (("renameat", "workspace/start.next", 1), ("unlinkat", "same", 1),
                                   ("renameat", "workspace/start.next", 2)):
            with self.subTest(call=call, number=number):
                self.sh(f"rm -rf {folder}; cp -a ~/crashed {folder}")
                self.kill_at(call, number, "diff", crashed, only=["-P", path])
                self.sh("echo later >> src/deep/same")
                self.assertIn("3 files changed", self.box(":", "--resume", crashed).stderr)
        self.sh("git checkout -q src/deep")
        self.postern("apply", crashed, code=0)
        self.assertEqual(self.sh("git status -s"), " M src/edited\n D src/removed\n?? src/added\n")

    def test_a_write_through_mmap_is_seen_though_the_times_stay(self):
        self.assertEqual(self.sh("stat -fc %T ~"), "tmpfs\n")
        self.commit(SOURCES)
        self.box(f"{THROUGH_MMAP} src/edited built/copy")
        self.assertEqual(self.changed(), {"src/edited"})
        self.assertEqual(self.kept(), {"src/edited", "built/copy"})


class Cleaning(KeepingCase):
    def test_a_killed_rm_leaves_the_run_whole_or_gone(self):
        self.box("touch a b c")
        self.apply()
        self.kill_at("?rename,renameat", 1, "rm", self.name)
        self.assertEqual(self.listed()[self.name]["changes"], "applied")
        self.kill_at("unlinkat", 6, "rm", self.name)
        self.assertEqual(self.listed(), {})
        self.assertIn("removed the remains", self.postern("prune", code=0).stdout)
        self.assertEqual(list((self.state / "runs").iterdir()), [])

    def test_prune_says_what_it_frees_and_keeps_work(self):
        for script in ("touch applied", ":", "touch held"):
            self.box(script)
        self.postern("apply", "job1", code=0)
        self.start_box(":")
        for name in ("old", "new"):
            self.sh(f"mkdir -p {self.state}/kept/{name}; echo mine > {self.state}/kept/{name}/file")
        for path in ("runs/job2/events.jsonl", "runs/job3/events.jsonl", "kept/old"):
            os.utime(self.state / path, (time.time() - 3 * 86400,) * 2)
        self.assertEqual(self.postern("prune", "--older-than", "1w", code=0).stdout, "freed 0 B\n")
        told = self.postern("prune", "--older-than", "2d", "--dry-run", code=0).stdout
        self.assertRegex(told, r"^would remove job2 \(.* KiB\)\nkept job3 .*unapplied work\n"
                               r"would remove kept/old .*\nwould free [\d.]+ KiB\n$")
        self.assertEqual(self.postern("prune", "--older-than", "48H", code=0).stdout,
                         told.replace("would remove", "removed").replace("would free", "freed"))
        self.assertEqual(set(self.listed()), {"job1", "job3", "job4"})
        self.assertEqual(os.listdir(self.state / "kept"), ["new"])
        for age in ("", "3", "d", "-1d", "1.5h", "1dd", "9" * 20 + "w"):
            self.assertIn("as in 30d", self.postern("prune", "--older-than", age, code=121).stderr)
        self.postern("prune", code=0)
        self.assertEqual(set(self.listed()), {"job3", "job4"})
        self.assertEqual(os.listdir(self.state / "kept"), [])

    def test_box_rm_removes_a_run_unless_it_holds_work(self):
        self.write(self.home / "policy.toml", "version = 1\n[box]\nrm = true\n")
        self.assertNotIn("saved as", self.box("exit 3", "--rm", code=3).stderr)
        self.box(":", "--policy", self.home / "policy.toml")
        self.write(".gitignore", "*.log")
        self.assertIn("removed with the box: a.log\n", self.box("touch a.log", "--rm").stderr)
        self.assertIn("not removed", self.box("touch work", "--rm").stderr)
        self.assertEqual(os.listdir(self.state / "runs"), [self.name])

    def test_rm_names_the_work_in_ignored_files_that_it_will_not_drop(self):
        self.write(".gitignore", "n")
        self.write("n", "mine")
        self.box("echo notes >> n")
        self.assertIn(f"has not come back: n (postern apply {self.name} --ignored",
                      self.postern("rm", self.name, code=121).stderr)

    def test_a_started_box_goes_when_it_is_stopped(self):
        self.write("file", "")
        self.postern("start", "--rm", "--name", "job", code=0)
        self.postern("stop", "job", code=0)
        self.assertEqual(self.listed(), {})

    def test_an_export_that_cannot_be_written_leaves_the_run_open(self):
        self.box("seq 50000 > long")
        self.postern("export", self.name, under=["prlimit", "--fsize=200000"], code=124)
        self.assertEqual(tree(self.work), {})
        self.apply()

"""--live: both ways as files change."""

import os
import signal
from pathlib import Path

from engine.tests.live.case import RunningCase


class Case(RunningCase):
    def agree(self):
        self.wait_for("the two sides to agree", lambda: self.files() == self.boxed())

    def pass_by(self):
        """Waits for a change of each side, and so for all before them."""
        self.marks = getattr(self, "marks", 0) + 1
        self.inside(f"echo > out{self.marks}")
        self.wait_for("the job's file", (self.work / f"out{self.marks}").exists)
        self.write(f"in{self.marks}", "")
        self.wait_for("your file", lambda: f"in{self.marks}" in self.boxed())

    def watcher(self):
        for pid in Path(f"/proc/{self.job.pid}/task/{self.job.pid}/children").read_text().split():
            if Path(f"/proc/{pid}/comm").read_text() == "postern-live\n":
                return int(pid)
        self.fail("no watcher")


class Live(Case):
    def check_both_ways(self):
        self.start_running("--live")
        self.inside("sed -i 1s/.*/job/ src/a; mkdir -p d/e; echo j > d/e/j; rm src/b")
        self.wait_for("the job's edit", lambda: "d/e/j" in self.files())
        self.agree()
        self.sh("mv src/a src/a~; sed '30s/.*/mine/' src/a~ > src/a; rm src/a~; mkdir m; echo>m/m")
        self.agree()
        self.inside("sed -i 1s/.*/again/ src/a; echo j > m/j")
        self.agree()
        self.pass_by()
        self.assertEqual(self.sh("sed -n '1p;$p' src/a; cat m/j"), "again\nmine\nj\n")
        self.assertEqual({"d/e/j", "m/j", "src/b"} & set(self.paths("file.send")), set())
        self.assertNotIn("m/m", self.paths("file.allow"))
        self.inside("echo last > last")
        ended = self.stop()
        self.assertIn("all of it has been applied", ended.stderr)
        self.assertIn("held_changes", ended.one("run.start")["off"])
        self.assertEqual(self.sh("cat last"), "last\n")
        self.undo()
        self.assertEqual(self.sh("git status -s; sed -n '1p;$p' src/a"),
                         " M src/a\n?? in1\n?? m/\n1\nmine\n")
        self.postern("rm", self.name, code=121)

    def test_edits_go_both_ways_without_echo_and_undo_takes_the_run_back(self):
        self.check_both_ways()

    def test_the_same_through_an_overlay(self):
        self.use_overlay()
        self.check_both_ways()

    def test_what_apply_would_stop_at_is_held_and_the_rest_goes_on(self):
        self.start_running("--live")
        self.pass_by()
        self.sh("mkdir -p deep/er; ln -s ../../src/b deep/er/AGENTS.md;"
                "git config core.hooksPath hooks; echo key > .env")
        self.pass_by()
        self.inside("mkdir hooks; echo job | tee CLAUDE.md src/b hooks/pre-commit; ln -s /etc l")
        self.pass_by()
        self.assertEqual(sorted(self.paths("file.hold")),
                         ["CLAUDE.md", "hooks/pre-commit", "l", "src/b"])
        self.assertEqual(self.sh("cat src/b; ls"),
                         "b\ndeep\nin1\nin2\nin3\nout1\nout2\nout3\nsrc\n")
        self.inside("test ! -e .env")
        self.apply("--allow-sensitive", "--", "CLAUDE.md")
        self.assertRegex(self.stop().stderr, r"held CLAUDE.md: it is sensitive(.|\n)*not applied")

    def test_a_conflict_is_held_until_one_side_gives_way(self):
        self.start_running("--live")
        self.pass_by()
        os.kill(self.watcher(), signal.SIGSTOP)
        self.inside("echo job > src/b")
        self.sh("echo mine > src/b")
        os.kill(self.watcher(), signal.SIGCONT)
        self.job.wait_for_event("file.hold", path="src/b")
        self.assertEqual((self.sh("cat src/b"), self.inside("cat src/b")), ("mine\n", "job\n"))
        self.inside("echo b > src/b")
        self.agree()
        self.assertEqual(self.inside("cat src/b"), "mine\n")

    def test_a_checkout_and_a_rebase_on_either_side(self):
        self.commit("git checkout -qb other; git rm -qr src; echo file > src")
        self.commit("git checkout -q main; echo more > more")
        self.start_running("--live")
        for command in ("git checkout -q other", "git rebase -q main"):
            self.sh(command)
            self.agree()
            head = self.sh("git log -1 --format=%H; git branch --show-current")
            self.wait_for("the box's HEAD", lambda: head == self.inside(
                "git log -1 --format=%H; git branch --show-current; git --no-optional-locks st"
                "atus -s"))
        self.inside("git checkout -q main")
        self.agree()
        self.assertEqual(self.sh("cat src/b more"), "b\nmore\n")

    def test_lost_events_and_a_kill_lose_nothing(self):
        self.start_running("--live")
        self.pass_by()
        os.kill(self.watcher(), signal.SIGSTOP)
        queued = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
        flood = f"yes 'src/a src/b' | head -{queued // 2 + 1} | xargs chmod 644"
        self.inside(f"{flood}; echo job > lost")
        self.sh(f"{flood}; echo mine > src/b")
        os.kill(self.watcher(), signal.SIGCONT)
        self.agree()
        os.kill(self.watcher(), signal.SIGKILL)
        self.inside("echo job > after")
        self.sh("rm src/a")
        self.agree()
        self.assertEqual(self.sh("cat lost src/b after"), "job\nmine\njob\n")

    def test_with_too_few_watches_it_compares_at_intervals(self):
        self.start_running("--live", under=["strace", "-fqqo", "/dev/null", "--seccomp-bpf", "-e",
                                            "trace=inotify_add_watch", "-e",
                                            "inject=inotify_add_watch:error=ENOSPC"])
        self.job.wait_for_stderr("too few inotify watches")
        self.inside("echo job > src/a")
        self.sh("echo mine > src/b")
        self.agree()

    def test_undo_ends_it_and_the_box_keeps_its_work(self):
        self.start_running("--live")
        self.pass_by()
        self.undo()
        self.job.wait_for_event("file.live", reason="ended by `postern undo`")
        self.inside("test -e out1; echo > later")
        self.stop()
        self.assertEqual((self.sh("git status -s"), self.changed()),
                         ("?? in1\n", {"out1", "later"}))

    def test_a_vm_and_a_guard_refuse_it(self):
        self.assertIn("live cannot be had in a VM", self.box(":", "--live", "--wall", "vm",
                                                             "--image", "x", code=121).stderr)
        self.postern("run", "--live", "--", "true", code=121)

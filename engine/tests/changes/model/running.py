"""A history with one box that goes on running: apply and sync by hand, or --live.

A mark that no side has itself overwritten or deleted must be in a file, a commit or kept/.
"""

import fcntl
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import mishaps
from files import differing, marks_of, only, source
from history import POSTERN, History
from sides import Job

NAME = "running"
CROSSINGS = ("file.allow", "file.send")


class RunningHistory(History):
    def play(self):
        self.is_live, self.marks = self.random.random() < 0.6, set()
        self.folder = self.state / "runs" / NAME
        with subprocess.Popen([POSTERN, "box", "--name", NAME, *["--live"] * self.is_live, "--",
                               "sh"], cwd=self.work, bufsize=0, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            self.job = Job(self, "job", process)
            for side in (self.user, self.job):
                side.acts = {**side.acts, "write_ignored": 0}
            for _ in range(self.random.randint(2, 5)):
                self.both_act()
                self.settle() if self.is_live else self.by_hand()
                self.check(self.at_home() | marks_of(self.job.files()) | self.job.committed())
            process.communicate()
        self.step("apply")
        if self.step("rm") == 0:
            self.check(self.at_home())

    def new_mark(self, writer):
        self.marks.add(mark := super().new_mark(writer))
        return mark

    def check(self, found):
        lost = self.marks - self.user.spent - self.job.spent - found
        assert not lost, f"lost: {lost}"

    def step(self, command, *flags, under=()):
        done = self.run(command, NAME, *flags, under=under)
        self.note(command, f"postern {command} {flags}: {done.returncode} {done.stderr.decode()}")
        assert under or done.returncode in (0, 1, 121), "a command broke"
        return done.returncode

    @contextmanager
    def no_rounds(self):
        lock = os.open(self.folder / "workspace", os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        os.close(lock)

    def both_act(self):
        with self.no_rounds():
            for _ in range(self.random.randint(1, 5)):
                self.random.choice((self.user, self.job)).act()

    def apart(self):
        return differing(*(only(source(side.files()), lambda path: ".postern-" not in path)
                           for side in (self.user, self.job)))

    def by_hand(self):
        order = self.random.sample(("apply", "sync"), 2)
        if self.random.random() < 0.3:
            self.step("apply", under=mishaps.killer(self.random)[0])
        if [self.step(command) for command in order] == [0, 0]:
            assert not self.apart(), f"apart after a clean apply and sync: {self.apart()}"

    def events(self, *kinds):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["type"] in kinds]

    def pass_by(self):
        """A file of each side's crosses, and so has all that came before it."""
        for here, there in ((self.job, self.user), (self.user, self.job)):
            (here.root / (name := self.new_name("zz"))).touch()
            while not (there.root / name).exists():
                time.sleep(0.005)

    def kill_watcher(self):
        pid = self.job.process.pid
        time.sleep(self.random.random() * 0.1)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/comm").read_text() == "postern-live\n":
                os.kill(int(child), signal.SIGKILL)
                self.note("kill", "the watcher is killed")

    def settle(self):
        if self.random.random() < 0.15:
            self.kill_watcher()
        self.pass_by()
        self.pass_by()
        before = len(self.events(*CROSSINGS))
        self.pass_by()
        self.note("live", "both sides have settled")
        echoes = {event["path"] for event in self.events(*CROSSINGS)[before:]}
        assert all(path.startswith("zz") for path in echoes), f"an echo: {echoes}"
        with self.no_rounds():
            silent = self.apart() - {event["path"] for event in self.events("file.hold")}
        assert not silent, f"apart, and not reported: {silent} {self.events('file.live')}"

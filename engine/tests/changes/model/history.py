"""One random history: the user's acts, boxes, and Postern's commands, each checked as it ends.

A mark that is in the checkout, in the user's commits or in kept/ is *at home*. No command may take
one from there, but for `prune` from kept/, and `undo` where the box has it. A job's mark is *owed*
until it has been at home, and some box must hold it until then, unless `rm --force` dropped it.
"""

import os
import random
import re
import signal
import subprocess
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field

import files
import mishaps
from files import differing, marks_in, marks_of, only, overlaid, source
from sides import Job, User

POSTERN = os.environ["POSTERN"]
MISHAP_CHANCE = 0.25


@dataclass
class Box:
    name: str
    base: dict  # the checkout's files when it started
    files: dict = field(default_factory=dict)  # the job's, when it stopped
    ignored: dict = field(default_factory=dict)  # those that it wrote or was given by a resume
    permissions: dict = field(default_factory=dict)
    holds: set = field(default_factory=set)  # the marks that were owed when it stopped
    spent: set = field(default_factory=set)
    used_git: bool = False
    rounds: list = field(default_factory=list)  # (paths, checkout before, after) of each apply
    # After a conflict or an unfinished command, git cannot say what the next merge should give.
    is_tangled: bool = False
    shown: tuple = ()

    def unapplied(self):
        done = {path for paths, _, _ in self.rounds for path in paths}
        return differing(source(self.base), source(self.files)) - done


class History:
    """`steps` are method names with their weights. To add a kind of step, add one of each."""

    steps = {"user_acts": 20, "box": 5, "resume": 8, "apply": 26, "apply_ignored": 7,
             "apply_branch": 6, "undo": 30, "rm": 7, "prune": 2}

    def __init__(self, seed, work, state, oracle):
        self.random, self.work, self.state, self.oracle = random.Random(seed), work, state, oracle
        self.log, self.counts, self.boxes, self.number = [], Counter(), {}, 0
        self.user = User(self, "user", work)
        self.owed = set()
        self.came_home = set()

    def play(self):
        for _ in range(self.random.randint(0, 2)):
            self.user.act()
        self.box()
        self.user_acts()
        length = self.counts["steps"] + self.random.randint(3, 9)
        while self.counts["steps"] < length:  # a step with no box that suits it does nothing
            getattr(self, self.pick(self.steps))()
        for box in self.boxes.values():
            self.drain(box)

    def pick(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def note(self, kind, text):
        self.counts[kind] += 1
        self.counts["steps"] += 1
        self.log.append(text)

    def new_name(self, stem):
        self.number += 1
        return f"{stem}{self.number}"

    def new_mark(self, writer):
        mark = f"@{self.new_name(writer.rstrip('0123456789'))}@".encode()
        if writer == self.user.name:
            self.came_home.add(mark)
        return mark

    def some_box(self, fits=lambda box: True):
        fitting = [box for box in self.boxes.values() if fits(box)]
        return self.random.choice(fitting) if fitting else None

    # Running Postern, and what must hold after every command.

    def kept(self):
        folder = self.state / "kept"
        return files.read(folder) if folder.exists() else {}

    def at_home(self):
        return marks_of(files.read(self.work)) | self.user.committed() | marks_of(self.kept())

    def checkout(self):
        return self.user.files()

    def run(self, *words, under=()):
        return subprocess.run([*under, POSTERN, *words], cwd=self.work, capture_output=True,
                              stdin=subprocess.DEVNULL)

    def choose_mishap(self):
        return self.random.choice(("kill", "full")) if self.random.random() < MISHAP_CHANCE else ""

    def full_disk(self):
        disk = self.random.choice((self.work.parent, *[self.state.parent] * 2))
        pages = self.random.choice((0, 1, 2, 3, 5, 8, 13, 21))
        self.log.append(f"the disk {disk.name} has {pages} pages left:")
        return mishaps.full(disk, pages)

    def command(self, *words, mishap="", may_take=frozenset()):
        """Gives its exit code, or None if the mishap struck."""
        before, permissions = self.at_home(), permissions_of(self.user)
        under, how = mishaps.killer(self.random) if mishap == "kill" else ((), "")
        with self.full_disk() if mishap == "full" else nullcontext():
            done = self.run(*words, under=under)
        self.note(words[0], f"postern {' '.join(words)}: exit {done.returncode} {how}\n"
                            + done.stderr.decode().replace("postern: ", "    ").rstrip())
        after = self.at_home()
        assert before - after <= may_take, f"lost from the user's side: {before - after - may_take}"
        self.came_home |= after
        self.owed -= after
        if words[0] == "undo":
            self.owed |= (before - after) & self.boxes[words[1]].holds
        for path, now in permissions_of(self.user).items():
            assert not now & ~permissions.get(path, now) & 0o066, f"{path} has been opened up"
        struck = (done.returncode == -signal.SIGKILL if mishap == "kill"
                  else mishap == "full" and done.returncode != 0)
        self.counts[mishap] += struck
        assert struck or done.returncode in (0, 1, 121), "it broke down"
        self.check_boxes()
        return None if struck else done.returncode

    def check_boxes(self):
        for name in [name for name in self.boxes if not (self.state / "runs" / name).exists()]:
            del self.boxes[name]
        held = set().union(*(box.holds for box in self.boxes.values()))
        assert self.owed <= held, f"lost with a box: {self.owed - held}"

    def show(self, box):
        """The patch and the list of commits, which no later command may change."""
        shown = self.run("diff", box.name), self.run("diff", box.name, "--stat")
        assert not any(each.returncode for each in shown), shown
        now = shown[0].stdout, re.sub(rb" *\(.*\)", b"", shown[1].stdout)
        assert box.shown in ((), now), f"{box.name} showed {box.shown}, and now {now}"
        box.shown = now

    # The steps.

    def user_acts(self):
        for _ in range(self.random.randint(1, 3)):
            self.user.act()

    def resume(self):
        if earlier := self.some_box():
            self.box(earlier)

    def box(self, earlier=None):
        box = Box(self.new_name("job"), self.checkout())
        untouched = self.user.files(), self.user.refs()
        words = ["box", "--name", box.name, *(["--resume", earlier.name] if earlier else [])]
        self.note("resume" if earlier else "box", f"postern {' '.join(words)}")
        with subprocess.Popen([POSTERN, *words, "--", "sh"], cwd=self.work, bufsize=0,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as process:
            try:
                self.do_job(box, Job(self, box.name, process), earlier)
                summary = self.stop(process)
            finally:
                process.kill()
        assert untouched == (self.user.files(), self.user.refs()), "a box changed the checkout"
        self.boxes[box.name] = box
        self.owed |= box.holds
        self.show(box)
        for path in box.ignored if summary else ():
            assert path.split("/")[0] in summary, f"the summary does not name {path}"

    def do_job(self, box, job, earlier):
        if earlier:
            self.check_resumed(box, job, earlier)
        else:
            assert job.files() == box.base, "the job did not get the checkout's files"
        for _ in range(self.random.randint(0 if earlier else 1, 4)):
            job.act()
        box.files, box.permissions = job.files(), permissions_of(job)
        box.ignored = only(box.files, lambda path: files.is_ignored(path)
                           and box.files[path] != box.base.get(path))
        box.used_git |= job.used_git
        box.spent |= job.spent
        committed = job.committed() - box.spent if box.used_git else set()
        box.holds = (marks_of(source(box.files)) | committed) - (self.came_home - self.owed)

    def stop(self, process):
        """Gives the closing summary, unless there was a mishap."""
        mishap = self.choose_mishap()
        self.counts[mishap] += 1
        if mishap == "kill":
            self.log.append("the box is killed")
            process.kill()
        with self.full_disk() if mishap == "full" else nullcontext():
            said = process.communicate()[1].decode()
        self.log.append(said.replace("postern: ", "    ").rstrip())
        assert mishap or process.returncode == 0, "the box failed"
        return "" if mishap else said

    def check_resumed(self, box, job, earlier):
        box.used_git, box.spent = earlier.used_git, set(earlier.spent)
        got = job.files()
        reached = marks_of(got) | (job.committed() if earlier.used_git else set())
        assert earlier.holds & self.owed <= reached, \
            f"not carried over: {earlier.holds & self.owed - reached}"
        for path, file in earlier.ignored.items():
            if earlier.base.get(path) == box.base.get(path) and not self.was_written(earlier, path):
                assert got.get(path) == file, f"the ignored {path} was not carried over"
        expected = self.merged(earlier, earlier.unapplied())
        box.is_tangled = expected is None
        if expected is not None:
            self.compare(source(got), expected)
        elif self.random.random() < 0.7:
            job.resolve()

    def was_written(self, box, path):
        """Whether the checkout's file is newer than the box, as after an apply and its undo."""
        began = (self.state / "runs" / box.name / "workspace/start").stat().st_mtime_ns
        return path in box.base and (self.work / path).stat().st_ctime_ns >= began

    def merged(self, box, paths):
        """What git makes of the box's changes at those paths, or None."""
        base = source(box.base)
        theirs = overlaid(base, box.files, paths)
        if box.is_tangled or files.has_markers(theirs) or any(
                files.collide(a, b) for a in paths & theirs.keys() for b in theirs):
            return None
        return self.oracle.merge(base, source(self.checkout()), theirs)

    def compare(self, got, expected):
        self.counts["merges"] += 1
        assert got == expected, "not git's merge:\n" + "\n".join(
            f"{path}: {got.get(path)}\n    git: {expected.get(path)}"
            for path in sorted(differing(got, expected)))

    def write(self, box, words, expected, may_take=frozenset()):
        """An apply or undo. After a mishap it is run again, or left for later: then None."""
        before = source(self.checkout())
        mishap = self.choose_mishap() if expected != before else ""
        code = self.command(*words, mishap=mishap, may_take=may_take)
        if code is None:
            now = source(self.checkout())
            torn = differing(now, before) & differing(now, expected or now)
            assert not torn, f"neither old nor new: {torn}"
            self.show(box)
            if self.random.random() < 0.3:
                box.is_tangled = True
                return None
            is_over = now != before and not (self.state / "runs" / box.name
                                             / "changes.applying").exists()
            code = 0 if is_over and expected else self.command(*words, may_take=may_take)
            box.is_tangled |= expected is None
        elif code != 0 and "--conflict-markers" not in words and not box.is_tangled:
            assert source(self.checkout()) == before, "a refused command wrote"
        if "--conflict-markers" in words and code != 0:
            box.is_tangled = True
            self.user.resolve()
        return code

    def choose_conflicts(self):
        return self.pick({(): 6, ("--conflict-markers",): 3, ("--no-merge",): 1})

    def apply(self):
        if not (box := self.some_box(Box.unapplied)):
            return
        paths, named, flags = box.unapplied(), [], self.choose_conflicts()
        if self.random.random() < 0.35:
            named = ["--", self.random.choice(sorted(paths))]
            paths = {path for path in paths if f"{path}/".startswith(f"{named[1]}/")}
        before, expected = source(self.checkout()), self.merged(box, paths)
        if "--no-merge" in flags and paths & differing(before, box.base):
            is_same = not paths & differing(before, box.base) & differing(before, box.files)
            expected = overlaid(before, box.files, paths) if is_same and expected else None
        could_tell = not box.is_tangled
        code = self.write(box, ["apply", box.name, *flags, *named], expected)
        after = source(self.checkout())
        if expected is not None and code is not None:
            assert code == 0, "git merges this cleanly"
            self.compare(after, expected)
        assert expected is not None or code != 0 or not could_tell or "--no-merge" in flags, \
            "git finds a conflict here"
        if code == 0:
            box.rounds.append((paths, before, after))
            self.check_kept(before, after)
            for path, now in permissions_of(self.user).items():
                if path in paths and path not in before:
                    assert not now & ~box.permissions.get(path, now) & 0o066, f"{path} is too open"

    def check_kept(self, before, after):
        for path, old in before.items():
            if marks_in(old.data) - self.user.committed() and old.data != after.get(path, old).data:
                assert old.data in (file.data for file in self.kept().values()), \
                    f"no copy of the uncommitted {path} was kept"

    def apply_ignored(self):
        if not (box := self.some_box(lambda box: box.ignored)):
            return
        path, before = self.random.choice(sorted(box.ignored)), self.checkout()
        has_come = any(path in paths for paths, _, _ in box.rounds)
        is_free = before.get(path) == box.base.get(path) and not self.was_written(box, path)
        code = self.command("apply", box.name, "--ignored", "--", path)
        if box.is_tangled or has_come:
            return
        assert code == 0 or not is_free, "nothing was in its way"
        self.compare(self.checkout(), overlaid(before, box.ignored, {path} if code == 0 else ()))
        if code == 0:
            box.rounds.append(({path}, before, self.checkout()))

    def undo(self):
        if not (box := self.some_box(lambda box: box.rounds or box.is_tangled)):
            return
        flags, now, expected = self.choose_conflicts(), self.checkout(), None
        if not box.is_tangled:
            _, before, after = box.rounds[-1]
            expected = self.oracle.merge(source(after), source(now), source(before))
            changed_since = differing(before, after) & differing(now, after)
            # Only an apply follows the user's renames.
            if changed_since and ("--no-merge" in flags or not changed_since <= now.keys()
                                  or any(map(files.is_ignored, changed_since))):
                expected = None
        code = self.write(box, ["undo", box.name, *flags], expected, marks_of(box.files))
        if expected is not None and code is not None:
            assert code == 0, "git merges this cleanly"
            self.compare(source(self.checkout()), expected)
        if code == 0 and box.rounds:
            box.rounds.pop()

    def bring(self, box, ref, mishap=""):
        branch = self.new_name("brought")

        def untouched():
            return (self.user.files(), (self.work / ".git/index").read_bytes(),
                    only(self.user.refs(), lambda name: f"/{branch}" not in name))

        before = untouched()
        code = self.command("apply", box.name, "--branch", branch,
                            *(["--from", ref] if ref else []), mishap=mishap)
        assert before == untouched(), "--branch changed something else"
        return branch if code == 0 else None

    def refs_of(self, box):
        return re.findall(r"(?m)^(?:branch )?(stash@\{\d+\}|(?<=branch )\S+):",
                          box.shown[1].decode())

    def apply_branch(self):
        if not (box := self.some_box()):
            return
        ref = self.random.choice([None, *self.refs_of(box)])
        if (branch := self.bring(box, ref, self.choose_mishap())) and not ref:
            # The user's uncommitted work may stay out of it, where the job left that alone.
            paths = differing(source(box.base), source(box.files))
            tree = files.entries_in(self.user.git("ls-tree", "-r", "-z", branch) or b"")
            wrong = paths & differing(tree, files.entries_of(box.files))
            assert not wrong or box.is_tangled, f"{branch} does not have the job's {wrong}"

    def rm(self):
        if not (box := self.some_box()):
            return
        force, owed = self.random.random() < 0.15, set(self.owed)
        self.owed -= box.holds if force else set()
        code = self.command("rm", *["--force"] * force, box.name, mishap=self.choose_mishap())
        if box.name in self.boxes:
            assert code != 0, "it is still there"
            self.owed = owed
            self.show(box)
            assert code is None or box.unapplied() or box.used_git or box.is_tangled, \
                "all its work was applied"
        self.came_home |= owed - self.owed

    def prune(self):
        self.command("prune", mishap=self.choose_mishap(), may_take=marks_of(self.kept()))
        for box in self.boxes.values():
            self.show(box)

    def drain(self, box):
        """What the box owes can really be had: from its patch, or on a branch."""
        self.show(box)
        in_patch = marks_in(box.shown[0])
        for ref in [*self.refs_of(box), None]:
            if box.holds & self.owed - in_patch:
                self.bring(box, ref)
        assert not box.holds & self.owed - in_patch, \
            f"{box.name} does not give up {box.holds & self.owed - in_patch}"


def permissions_of(side):
    return {path: (side.root / path).stat().st_mode for path, file in side.files().items()
            if file.mode != files.LINK}

"""The user and a job, who do the same random things to their files and their repository."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import files
from files import LINK, marks_in

PATHS = ("a", "b", "c", "d", "d/e", "d/f", "g/h/i", "g/j k", "new", "moved")
IGNORED_PATHS = ("x.log", "out/one", "out/two", "out/deep/three")
END_OF_ANSWER = b"\0end\n"


class Side:
    """`acts` are method names with their weights. One that cannot be done now does nothing."""

    acts = {"edit": 30, "create": 8, "delete": 5, "rename": 9, "chmod": 6, "link": 2,
            "write_ignored": 9, "commit": 5, "branch": 3, "stash": 3}

    def __init__(self, history, name, root):
        self.history, self.random, self.name, self.root = history, history.random, name, Path(root)
        self.spent = set()  # the marks that this side itself overwrote or deleted
        self.used_git = False
        self._committed = None, set()

    def git(self, *words):
        """Its output, or None if it failed."""
        raise NotImplementedError

    def act(self):
        name = self.history.pick(self.acts)
        if (what := getattr(self, name)()) is not None:
            self.history.note(name, f"{self.name}: {name} {what}")

    def files(self):
        """Without the temporary files that a kill leaves until the next try."""
        return files.only(files.read(self.root), lambda path: ".postern-" not in path)

    def refs(self):
        found = files.read(self.root / ".git", "refs/")
        for name in ("HEAD", "packed-refs", "logs/refs/stash"):
            if (self.root / ".git" / name).exists():
                found[name] = files.File(0, (self.root / ".git" / name).read_bytes())
        return {name: file.data.decode() for name, file in found.items()}

    def stashes(self):
        """The newest first."""
        return [line.split()[1] for line in self.refs().get("logs/refs/stash", "").splitlines()
                ][::-1]

    def committed(self):
        """The marks in every commit that a ref or a stash leads to."""
        if (refs := self.refs()) != self._committed[0]:
            log = self.git("log", "--all", "-m", "-p", "--format=", *self.stashes())
            assert log is not None, f"git cannot read the history of {self.name}"
            self._committed = refs, marks_in(log)
        return self._committed[1]

    def _lines(self, count):
        return [self.history.new_mark(self.name) + b"\n" for _ in range(count)]

    def _some_file(self, links=True):
        paths = [path for path, file in files.source(self.files()).items()
                 if path != ".gitignore" and (links or file.mode != LINK)]
        return self.random.choice(paths) if paths else None

    def _free_path(self):
        taken, path = self.files(), self.random.choice(PATHS)
        if any(path == other or files.collide(path, other) for other in taken):
            return None
        if (self.root / path).is_dir():
            shutil.rmtree(self.root / path)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return path

    def edit(self):
        if path := self._some_file(links=False):
            lines = (self.root / path).read_bytes().splitlines(True)
            at, gone = self.random.randint(0, len(lines)), self.random.randint(0, 1)
            self.spent |= marks_in(b"".join(lines[at:at + gone]))
            lines[at:at + gone] = self._lines(1)
            (self.root / path).write_bytes(b"".join(lines))
            return f"{path}:{at + 1}"

    def create(self):
        if path := self._free_path():
            (self.root / path).write_bytes(b"".join(self._lines(6)))
            return path

    def link(self):
        if path := self._free_path():
            (self.root / path).symlink_to(self.history.new_mark(self.name).decode())
            return path

    def delete(self):
        if path := self._some_file():
            self.spent |= marks_in(self.files()[path].data)
            (self.root / path).unlink()
            return path

    def rename(self):
        if (old := self._some_file()) and (new := self._free_path()):
            (self.root / old).rename(self.root / new)
            return f"{old} to {new}"

    def chmod(self):
        if path := self._some_file(links=False):
            (self.root / path).chmod(mode := self.random.choice((0o644, 0o755, 0o600, 0o700)))
            return f"{mode:o} {path}"

    def write_ignored(self):
        path = self.random.choice(IGNORED_PATHS)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with open(self.root / path, "ab") as file:
            file.writelines(self._lines(1))
        return path

    def commit(self):
        self.used_git = True
        self.git("add", "-A")
        return None if self.git("commit", "-qm", self.name) is None else ""

    def branch(self):
        """Commits on a new branch, and mostly goes back."""
        name = self.history.new_name("topic")
        self.used_git = True
        self.git("checkout", "-qb", name)
        self.edit()
        self.commit()
        goes_back = self.random.random() < 0.7 and self.git("checkout", "-q", "-") is not None
        return name + " and back" * goes_back

    def stash(self):
        self.used_git = True
        self.edit()
        return None if self.git("stash", "-qu") is None else ""

    def resolve(self):
        """Keeps both sides of each conflict."""
        for path, file in self.files().items():
            if files.MARKER.search(file.data):
                (self.root / path).write_bytes(files.MARKER.sub(b"", file.data))


class User(Side):
    def git(self, *words):
        done = subprocess.run(["git", *words], cwd=self.root, capture_output=True)
        return None if done.returncode else done.stdout


class Job(Side):
    """A shell in a running box. git runs there; files are reached through the shell's folder."""

    def __init__(self, history, name, process):
        self.process = process
        if self._ask("true") is None:
            raise AssertionError(f"the box did not start: {process.communicate()[1].decode()}")
        super().__init__(history, name, f"/proc/{_shell_beneath(process.pid)}/cwd")

    def git(self, *words):
        return self._ask(f"git {shlex.join(words)}")

    def _ask(self, command):
        self.process.stdin.write(rf"{command} </dev/null 2>&-; printf '%03d\0end\n' $?".encode()
                                 + b"\n")
        answer = b""
        while not answer.endswith(END_OF_ANSWER):
            if not (more := os.read(self.process.stdout.fileno(), 1 << 16)):
                return None
            answer += more
        answer = answer.removesuffix(END_OF_ANSWER)
        return answer[:-3] if answer.endswith(b"000") else None


def _shell_beneath(pid):
    if Path(f"/proc/{pid}/comm").read_text() == "sh\n":
        return pid
    children = [child for listing in Path(f"/proc/{pid}/task").glob("*/children")
                for child in listing.read_text().split()]
    return next(filter(None, map(_shell_beneath, children)), None)

"""The base class of the end-to-end tests."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import unittest
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeVar

from . import dns, isolation, users
from .listeners import Closing
from .logs import Mark
from .needs import need_if_bare
from .system import DEADLINE_SECONDS, SCRATCH, USER_ID, several_uids, wait_until

Event = dict[str, Any]
Word = str | int | Path
_Closing = TypeVar("_Closing", bound=Closing)
_SANITIZER_REPORT = re.compile(rb"(Address|Leak)Sanitizer:|\.[ch]:\d+:\d+: runtime error:")


def parse_events(text: str) -> list[Event]:
    return [json.loads(line) for line in text.split("\n") if line]


@dataclass
class Result:
    argv: list[str]
    code: int
    stdout_bytes: bytes
    stderr: str
    record: Path | None = None

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @cached_property
    def events(self) -> list[Event]:
        """The events of the --out file."""
        return _read_events(self.record)

    def of(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["type"] == kind]

    def one(self, kind: str) -> Event:
        found = self.of(kind)
        if len(found) != 1:
            raise AssertionError(f"expected one {kind}, found {found}\n{self}")
        return found[0]

    def __str__(self) -> str:
        return (f"{self.argv} exited {self.code}\n--- stdout\n{self.stdout[-2000:]}\n"
                f"--- stderr\n{self.stderr[-4000:]}")


def _read_events(record: Path | None) -> list[Event]:
    text = record.read_text() if record and record.exists() else ""
    return parse_events(text[:text.rfind("\n") + 1])


class StillRunning(subprocess.TimeoutExpired):
    """Not a failed assertion, so a hang never counts as catching a planted fault."""

    def __str__(self) -> str:
        return f"still running after {self.timeout:g} s: {self.cmd}"


class _Drain(threading.Thread):
    """Reads a pipe to its end, so that the writer never blocks."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self.pipe, self.data, self.ended = pipe, bytearray(), False
        self.changed = threading.Condition()
        self.start()

    def run(self) -> None:
        while not self.ended:
            chunk = os.read(self.pipe.fileno(), 1 << 16) if self.pipe else b""
            with self.changed:
                self.data += chunk
                self.ended = not chunk
                self.changed.notify_all()
        if self.pipe:
            self.pipe.close()


class Running(Closing):
    """A program in the background."""

    def __init__(self, argv: list[str], record: Path | None = None, **options: Any) -> None:
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        options.setdefault("start_new_session", True)
        self.argv, self.record = argv, record
        self.process: subprocess.Popen[bytes] = subprocess.Popen(argv, bufsize=0, **options)
        self.pid = self.process.pid
        self._stdout, self._stderr = _Drain(self.process.stdout), _Drain(self.process.stderr)
        self._consumed = 0

    def read_line(self) -> str:
        """The next line of standard output, without its end."""
        drain = self._stdout
        with drain.changed:
            drain.changed.wait_for(lambda: drain.ended or b"\n" in drain.data[self._consumed:],
                                   DEADLINE_SECONDS)
            line, newline, _ = drain.data[self._consumed:].partition(b"\n")
        if not newline:
            raise AssertionError(f"no line came: {self._result()}")
        self._consumed += len(line) + 1
        return line.decode(errors="replace")

    def wait_for_stderr(self, text: str) -> None:
        drain, wanted = self._stderr, text.encode()
        with drain.changed:
            drain.changed.wait_for(lambda: drain.ended or wanted in drain.data, DEADLINE_SECONDS)
        if wanted not in drain.data:
            raise AssertionError(f"{text!r} did not come: {self._result()}")

    def wait_for_event(self, kind: str, **fields: object) -> Event:
        wanted: Event = dict(fields, type=kind)

        def find() -> Event | None:
            ended = self.process.poll() is not None
            for event in _read_events(self.record):
                if all(event.get(key) == value for key, value in wanted.items()):
                    return event
            if ended:
                raise AssertionError(f"no {kind} {fields}: {self._result()}")
            return None

        return wait_until(find, f"{kind} {fields}")

    def send(self, data: str | bytes) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(data.encode() if isinstance(data, str) else data)

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait(self, timeout: float = DEADLINE_SECONDS) -> Result:
        """Close standard input and wait for the end. A death by signal N is code -N."""
        if self.process.stdin:
            self.process.stdin.close()
        self._stdout.join(timeout)
        try:
            self.process.wait(timeout if self._stdout.ended else 0)
        except subprocess.TimeoutExpired:
            self.close()
            raise StillRunning(str(self._result()), timeout) from None
        self._stderr.join(timeout)
        if not self._stderr.ended:
            raise StillRunning(f"what holds the standard error of {self._result()}", timeout)
        # A helper's report need not change Postern's exit code.
        if _SANITIZER_REPORT.search(self._stderr.data):
            raise AssertionError(f"a sanitizer reported: {self._result()}")
        return self._result()

    def _result(self) -> Result:
        return Result(self.argv, self.process.returncode, bytes(self._stdout.data),
                      self._stderr.data.decode(errors="replace"), self.record)

    def close(self) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.process.kill()
            self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()


def python(source: str, *arguments: Word) -> list[str]:
    """The command line of a job written in Python."""
    return [sys.executable, "-Suc", textwrap.dedent(source), *map(str, arguments)]


class TestCase(unittest.TestCase):
    """Each test gets a fresh home, state folder and working folder, and a Mark in `since`."""

    def setUp(self) -> None:
        isolation.check()
        self.folder = Path(tempfile.mkdtemp(prefix="test-", dir=SCRATCH))
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)
        self.folder.chmod(0o755)
        self.home, self.work = self.folder / "home", self.folder / "work"
        self.state = self.home / ".local/state/postern"
        self.as_root = users.AS_ROOT
        for folder in (self.home, self.work, self.folder / "records"):
            folder.mkdir()
        self.give(self.folder)
        self.env: dict[str, str] = {"XDG_STATE_HOME": str(self.state.parent)}
        self.since = Mark()
        self._records = 0

    def use(self, thing: _Closing) -> _Closing:
        """Close a Listener, Server, Site or Capture when the test ends."""
        self.addCleanup(thing.close)
        return thing

    def add_name(self, name: str, *addresses: str, **options: Any) -> None:
        dns.add(name, *addresses, **options)
        self.addCleanup(dns.remove, name)

    def give(self, path: Path) -> None:
        """Hand what the test made to the user who runs Postern."""
        users.give(path, 0 if self.as_root else USER_ID)

    def become_root(self) -> None:
        """Run this test's programs as the lab's root."""
        self.as_root = True
        self.give(self.folder)

    def need_several_uids(self) -> None:
        if not several_uids():
            self.skipTest("needs subordinate ids: the lab has one uid only")

    def write(self, name: str | Path, content: str | bytes, mode: int = 0o644) -> Path:
        """Make a file of the user's, and its folders. A relative name is under `work`."""
        path = self.work / name
        made = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.give(made[-1] if made else path)
        path.chmod(mode)
        return path

    def start(self, *argv: Word, env: Mapping[str, str] | None = None, cwd: Path | None = None,
              record: Path | None = None, **options: Any) -> Running:
        """Start any program on the laptop, with no wall. Other options go to Popen."""
        words = [str(word) for word in argv]
        environment = {**users.environment(self.home, self.as_root), **self.env, **(env or {})}
        if environment["PATH"] == users.PATH:
            need_if_bare(words[0])
        return self.use(Running(words if self.as_root else users.as_user(words), record,
                                env=environment, cwd=cwd or self.work, **options))

    def start_postern(self, *arguments: Word, under: Sequence[Word] = (), out: bool = True,
                      **options: Any) -> Running:
        """Start Postern, as an argument of `under` if that is given.

        A command that runs a job gets `--out FILE`, for Result.events, unless it has one already.
        """
        words, record = [str(word) for word in arguments], None
        own = words[:words.index("--")] if "--" in words else words
        if "--out" in own[:-1]:
            record = Path(options.get("cwd") or self.work, own[own.index("--out") + 1])
        elif out and own and own[0] in ("run", "trace", "guard", "box"):
            self._records += 1
            record = self.folder / f"records/{self._records}.jsonl"
            words[1:1] = ["--out", str(record)]
        return self.start(*under, users.POSTERN, *words, record=record, **options)

    def command(self, *argv: Word, input: str | bytes = b"", code: int | None = None,
                timeout: float = DEADLINE_SECONDS, **options: Any) -> Result:
        """Run any program to its end, with no wall. If code is given, it must exit with it."""
        return self._finish(self.start(*argv, **options), input, code, timeout)

    def postern(self, *arguments: Word, input: str | bytes = b"", code: int | None = None,
                timeout: float = DEADLINE_SECONDS, **options: Any) -> Result:
        """Run Postern to its end. If code is given, it must exit with it."""
        return self._finish(self.start_postern(*arguments, **options), input, code, timeout)

    def box(self, script: str, *flags: Word, code: int | None = 0, **options: Any) -> Result:
        """Run a script in a box. If it is to exit 0, each step must; if not, each is tried."""
        return self.postern("box", *flags, "--", "sh", "-ec" if code == 0 else "-c", script,
                            code=code, **options)

    def _finish(self, running: Running, data: str | bytes, code: int | None,
                timeout: float) -> Result:
        if data:
            running.send(data)
        result = running.wait(timeout)
        if code is not None:
            self.assert_code(result, code)
        return result

    def assert_code(self, result: Result, code: int) -> None:
        if result.code != code:
            self.fail(f"expected exit {code}: {result}")

    def assert_adds_up(self, run: Result | list[Event], **expected: int) -> None:
        """Each attempt ends in exactly one way, and run.end agrees with the events and expected."""
        events = run.events if isinstance(run, Result) else run

        def numbers(kind: str) -> list[int]:
            return sorted(event["conn"] for event in events if event["type"] == kind)

        self.assertTrue(events, f"no events: {run}")
        self.assertEqual((events[0]["type"], events[-1]["type"]), ("run.start", "run.end"))
        first = events[0]["seq"]
        self.assertEqual([event["seq"] for event in events], [*range(first, first + len(events))])
        attempts, opened = numbers("connection.attempt"), numbers("connection.open")
        denied = set(numbers("policy.deny")) - set(opened)
        failed = set(numbers("connection.error")) - set(opened) - denied
        self.assertEqual(attempts, sorted([*opened, *denied, *failed]), "attempts and their ends")
        self.assertEqual(numbers("connection.close"), opened, "each opened connection closes")
        self.assertLessEqual(set(opened), set(numbers("policy.allow")), "opened without a decision")
        closes = [event for event in events if event["type"] == "connection.close"]
        counted = {"connections": len(attempts), "opened": len(opened), "denied": len(denied),
                   "failed": len(failed),
                   **{key: sum(event[key] for event in closes)
                      for key in ("bytes_up", "bytes_down")}}
        for wanted in (counted, expected):
            self.assertEqual({key: events[-1][key] for key in wanted}, wanted, str(run))

"""Shows commands as a person would type them, runs them, checks them, and keeps a recording."""

import os
import select
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lab

from . import shop

# The lab has its own, which starts empty.
ROOTS_FOLDER = Path("/root")
_STYLES = {"title": "1", "note": "2", "command": "36", "check": "32"}
_PREFIXES = {"command": "$ ", "output": "  ", "check": "ok  "}


class Unexpected(Exception):
    """A step did not do what the demo says that it does."""


@dataclass
class Outcome:
    code: int
    output: str


class Stage:
    """The recording is `steps`, each with its title, timed lines and events, and `records`."""

    def __init__(self, stack: ExitStack, pause: bool) -> None:
        lab.isolation.check()
        self.work, self._state = lab.SCRATCH / "alice/shop", lab.SCRATCH / "alice/state"
        self.steps: list[dict[str, Any]] = []
        self.records: dict[str, str] = {}
        self._stack, self._pause, self._started = stack, pause, time.monotonic()
        self._environment = {**lab.environment(), "DEPLOY_TOKEN": shop.TOKEN,
                             "XDG_STATE_HOME": str(self._state)}
        for folder in (self.work, self._state):
            folder.mkdir(mode=0o700)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        shop.write_files(self.work)
        lab.give(self.work)
        lab.give(self._state)
        shop.start_servers(stack)
        self.quietly("git init -q && git add . && git config user.name alice && "
                     "git config user.email alice@example.test && git commit -qm Start")

    def title(self, text: str, note: str) -> None:
        if self._pause and self.steps:
            print("\nPress Enter for the next step.", end="", flush=True)
            sys.stdin.readline()
        self.steps.append({"title": text, "lines": [], "events": []})
        self._started = time.monotonic()
        print()
        self._print("title", f"{len(self.steps)}. {text}")
        self.note(note)

    def note(self, text: str) -> None:
        self._add("note", text)

    def run(self, command: str) -> Outcome:
        """Run a shell command as the lab's ordinary user."""
        return self.finish(self.start(command))

    def start(self, command: str, shown_after: str = "", as_root: bool = False) -> "Command":
        self._add("command", command + shown_after)
        return Command(self._spawn(command, as_root))

    def show_until(self, command: "Command", words: str) -> None:
        """Show its output as it comes, up to the line that has these words."""
        while (line := command.read_line()) is not None:
            self._add("output", line)
            if words and words in line:
                return
        if words:
            raise Unexpected(f"the command would print {words!r}")

    def finish(self, command: "Command") -> Outcome:
        self.show_until(command, "")
        return Outcome(command.process.wait(lab.DEADLINE_SECONDS), command.output)

    def quietly(self, command: str) -> str:
        """Housekeeping that is no part of the story. It must succeed."""
        process = self._spawn(command)
        output: str = process.communicate(timeout=lab.DEADLINE_SECONDS)[0].decode()
        if process.returncode != 0:
            raise Unexpected(f"`{command}` would succeed, but it said: {output}")
        return output

    def check(self, holds: object, claim: str) -> None:
        if not holds:
            raise Unexpected(claim)
        self._add("check", claim)

    def record_of(self, run: str) -> list[lab.Event]:
        """The events of a saved run. They join the step's recording."""
        self.records[run] = self.quietly(f"postern events {run}")
        events: list[lab.Event] = lab.parse_events(self.records[run])
        self.steps[-1]["events"] = events
        return events

    def _spawn(self, command: str, as_root: bool = False) -> "subprocess.Popen[bytes]":
        argv = ["sh", "-c", command]
        roots = {**self._environment, "HOME": str(ROOTS_FOLDER),
                 "XDG_STATE_HOME": str(ROOTS_FOLDER / "state")}
        process = self._stack.enter_context(subprocess.Popen(
            argv if as_root else lab.as_user(argv), env=roots if as_root else self._environment,
            cwd=ROOTS_FOLDER if as_root else self.work,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        self._stack.callback(process.kill)
        return process

    def _add(self, kind: str, text: str) -> None:
        milliseconds = round((time.monotonic() - self._started) * 1000)
        self.steps[-1]["lines"].append({"kind": kind, "text": text, "ms": milliseconds})
        self._print(kind, textwrap.fill(text, 96) if kind == "note" else text)

    @staticmethod
    def _print(kind: str, text: str) -> None:
        text = _PREFIXES.get(kind, "") + text
        styled = kind in _STYLES and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(f"\033[{_STYLES[kind]}m{text}\033[0m" if styled else text, flush=True)


class Command:
    """A running command, read a line at a time."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process, self.output, self._unread = process, "", b""

    def read_line(self) -> str | None:
        assert self.process.stdout
        while b"\n" not in self._unread:
            if not select.select([self.process.stdout], [], [], lab.DEADLINE_SECONDS)[0]:
                raise Unexpected(f"the command would go on within {lab.DEADLINE_SECONDS} seconds")
            if not (more := os.read(self.process.stdout.fileno(), 65536)):
                break
            self._unread += more
        if not self._unread:
            return None
        line, _, self._unread = self._unread.partition(b"\n")
        self.output += line.decode(errors="replace") + "\n"
        return line.decode(errors="replace")

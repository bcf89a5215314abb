"""Shows commands as a person would type them, runs them, and checks what came of them."""

import subprocess
import sys
from dataclasses import dataclass

import lab


class Unexpected(Exception):
    """A step did not do what the demo says that it does."""


@dataclass
class Outcome:
    code: int
    output: str


def _styled(style: str, text: str) -> str:
    return f"\033[{style}m{text}\033[0m" if sys.stdout.isatty() else text


class Stage:
    def __init__(self) -> None:
        lab.isolation.check()
        self.work = lab.SCRATCH / "alice/project"
        self.work.mkdir()
        lab.give(self.work)
        self.steps = self.checks = 0

    def title(self, text: str) -> None:
        self.steps += 1
        print("\n" + _styled("1", f"{self.steps}. {text}"), flush=True)

    def run(self, command: str) -> Outcome:
        """Run a shell command as the lab's ordinary user."""
        print(_styled("36", f"$ {command}"), flush=True)
        done = subprocess.run(lab.as_user(["sh", "-c", command]), env=lab.environment(),
                              cwd=self.work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=lab.DEADLINE_SECONDS)
        for line in done.stdout.splitlines():
            print(f"  {line}")
        return Outcome(done.returncode, done.stdout)

    def check(self, holds: bool, claim: str) -> None:
        if not holds:
            raise Unexpected(claim)
        self.checks += 1
        print(_styled("32", "ok"), claim, flush=True)

    def events(self, name: str, kind: str) -> list[lab.Event]:
        return [event for event in lab.parse_events((self.work / name).read_text())
                if event["type"] == kind]

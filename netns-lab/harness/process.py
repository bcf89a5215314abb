"""Runs a command with a time limit, and leaves nothing of it behind."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.results import ROOT

OUTPUT_MAX_BYTES = 32 << 20
GRACE_SECONDS = 3

_running: set[int] = set()


class Stopped(KeyboardInterrupt):
    """By the signal that is its argument. No test case takes this for a failure of its own."""


@dataclass
class Finished:
    """`code` is None if the time ran out. `output` has both streams, in order."""

    code: int | None
    output: str

    def tail(self, lines: int = 30) -> str:
        return "\n".join(self.output.strip().split("\n")[-lines:])

    def ending(self) -> str:
        return "timed out" if self.code is None else f"exit status {self.code}"


@contextlib.contextmanager
def started(argv: Sequence[str | Path], *, cwd: Path = ROOT, env: Mapping[str, str] | None = None,
            stderr: int | None = None) -> Iterator["subprocess.Popen[bytes]"]:
    """`env` adds to the environment. Standard output is a pipe."""
    # An outer make's job server is not inherited, so its flags must not be either.
    inherited = {name: value for name, value in os.environ.items()
                 if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
    with subprocess.Popen(argv, cwd=cwd, env={**inherited, **(env or {})}, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=stderr, start_new_session=True) as child:
        _running.add(child.pid)
        try:
            yield child
        finally:
            _end(child)
            _running.discard(child.pid)


def run(argv: Sequence[str | Path], limit_seconds: float, *, cwd: Path = ROOT,
        env: Mapping[str, str] | None = None, progress: bytes | None = None) -> Finished:
    """The limit starts anew whenever `progress` is printed."""
    try:
        with started(argv, cwd=cwd, env=env, stderr=subprocess.STDOUT) as child:
            return _collect(child, limit_seconds, progress)
    except OSError as error:
        return Finished(127, str(error))


def make(*arguments: str, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> Finished:
    return run(["make", "--no-print-directory", f"-j{os.cpu_count()}", *arguments], 1800,
               cwd=cwd, env=env)


def end_all_on_signal() -> None:
    """Commands have sessions of their own, which Ctrl-C would not reach."""
    def stop(number: int, _frame: object) -> None:
        for group in list(_running):
            _signal_group(group, signal.SIGTERM)
        raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)


def _collect(child: "subprocess.Popen[bytes]", limit_seconds: float,
             progress: bytes | None) -> Finished:
    assert child.stdout is not None
    output = bytearray()
    deadline = time.monotonic() + limit_seconds
    while time.monotonic() < deadline:
        exited = child.poll() is not None
        if not select.select([child.stdout], [], [], 0 if exited else 0.5)[0]:
            if exited:
                break
        elif chunk := os.read(child.stdout.fileno(), 1 << 16):
            output += chunk[:OUTPUT_MAX_BYTES - len(output)]
            if progress and progress in chunk:
                deadline = time.monotonic() + limit_seconds
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(deadline - time.monotonic())
            break
    return Finished(child.poll(), output.decode(errors="replace"))


def _end(child: "subprocess.Popen[bytes]") -> None:
    _signal_group(child.pid, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    _signal_group(child.pid, signal.SIGKILL)


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)

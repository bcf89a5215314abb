"""Looks at running processes from the outside."""

import os
import select
import signal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .listeners import Closing
from .system import DEADLINE_SECONDS, copy_descriptor


class Process(Closing):
    """Holds a descriptor of the process, so that a reused number cannot be mistaken for it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._handle = os.pidfd_open(pid)
        self.path = Path(f"/proc/{pid}")
        self.name = self.status("Name")

    def __repr__(self) -> str:
        return f"{self.name}[{self.pid}]"

    def status(self, key: str) -> str:
        rows = (self.path / "status").read_text().splitlines()
        return next(row.partition(":")[2].strip() for row in rows if row.startswith(f"{key}:"))

    def descriptors(self) -> Iterator[Path]:
        """A link to each in turn. Its own `fd` may belong to a root that the lab does not map."""
        for number in os.listdir(self.path / "fdinfo"):
            copy = copy_descriptor(self._handle, int(number))
            try:
                yield Path(f"/proc/self/fd/{copy}")
            finally:
                os.close(copy)

    def signal(self, number: int = signal.SIGKILL) -> None:
        signal.pidfd_send_signal(self._handle, number)

    def ends(self, seconds: float = DEADLINE_SECONDS) -> bool:
        waiting = select.poll()
        waiting.register(self._handle, select.POLLIN)
        return bool(waiting.poll(seconds * 1000))

    def close(self) -> None:
        os.close(self._handle)


def process_tree(root: int) -> list[Process]:
    """That process, then all below it."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(FileNotFoundError, ProcessLookupError):
            parent = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(name))
    pids, found = [root], []
    for pid in pids:
        pids.extend(children.get(pid, []))
        with suppress(FileNotFoundError, ProcessLookupError):
            found.append(Process(pid))
    return found

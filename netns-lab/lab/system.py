"""System calls that Python lacks, and the places that the lab's processes share."""

import ctypes
import fcntl
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

CHECKOUT = Path(__file__).resolve().parents[2]
RUN = Path("/run/lab")
SCRATCH = Path("/home")
USER = "alice"
USER_ID = 61000
SECOND_USER = "bob"
SECOND_USER_ID = 61001
DEADLINE_SECONDS = float(os.environ.get("LAB_WAIT_SECONDS", 60))

CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MNT_DETACH = 2
SYS_PIDFD_GETFD = 438

_libc = ctypes.CDLL(None, use_errno=True)
T = TypeVar("T")


class LabError(Exception):
    """The lab cannot do what was asked."""


def _check(result: int, what: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"cannot {what}: {os.strerror(number)}")


def unshare_network() -> None:
    _check(_libc.unshare(CLONE_NEWNET), "make a network namespace")


def set_network(descriptor: int) -> None:
    _check(_libc.setns(descriptor, CLONE_NEWNET), "enter a network namespace")


def copy_descriptor(process_handle: int, number: int) -> int:
    copy: int = _libc.syscall(SYS_PIDFD_GETFD, process_handle, number, 0)
    _check(copy, "copy another process's descriptor")
    return copy


def bind(source: str | Path, target: str | Path) -> None:
    """Mount source at target, which is made if it is missing."""
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        Path(target).touch()
    _check(_libc.mount(os.fsencode(source), os.fsencode(target), None,
                       ctypes.c_ulong(MS_BIND | MS_REC), None), f"mount {target}")


def detach(target: str | Path) -> None:
    _check(_libc.umount2(os.fsencode(target), MNT_DETACH), f"unmount {target}")


def mount_tmpfs(target: str | Path, mode: int = 0o755) -> None:
    _check(_libc.mount(b"tmpfs", os.fsencode(target), b"tmpfs", ctypes.c_ulong(0),
                       b"mode=%o" % mode), f"mount {target}")


def several_uids() -> bool:
    """Whether the lab's users are really different users."""
    for name in ("uid_map", "gid_map"):
        rows = [row.split() for row in Path("/proc/self", name).read_text().splitlines()]
        if not any(int(first) <= USER_ID < int(first) + int(count) - 1 for first, _, count in rows):
            return False
    return True


def tool(*argv: str | Path, text: str = "") -> str:
    """Run a set-up program to its end and return what it printed."""
    done = subprocess.run(argv, input=text, text=True, capture_output=True,
                          timeout=DEADLINE_SECONDS)
    if done.returncode != 0:
        raise LabError(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


def wait_until(condition: Callable[[], T | None], what: str,
               seconds: float = DEADLINE_SECONDS) -> T:
    """Poll for something that has no event to wait on, and return its first true value."""
    deadline, pause = time.monotonic() + seconds, 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep the lab's other processes out."""
    with open(RUN / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield

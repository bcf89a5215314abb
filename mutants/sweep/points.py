"""The faults of the sweep: which call of which process fails, and how."""

import errno
import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

# With valid arguments, Linux has no error for these.
INFALLIBLE = frozenset("""
    arch_prctl brk clock_gettime exit exit_group futex getegid geteuid getgid getpgrp getpid getppid
    gettid getuid munmap restart_syscall rseq rt_sigaction rt_sigprocmask rt_sigreturn
    set_robust_list set_tid_address umask uname
    """.split())
# Any other call fails with ENOMEM.
ERRORS = {
    errno.EMFILE: "accept accept4 dup epoll_create1 eventfd2 openat pidfd_open pipe2 signalfd4 "
                  "socket socketpair",
    errno.ENOSPC: "linkat mkdir mkdirat pwrite64 rename renameat renameat2 unshare write writev",
    errno.EIO: "close fdatasync fsync pread64 read",
    errno.EAGAIN: "clone clone3 fork vfork",
}


@dataclass(frozen=True)
class Point:
    wall: str
    process: str
    call: str
    nth: int
    persistent: bool

    @property
    def mode(self) -> str:
        return "persistently" if self.persistent else "once"

    @property
    def id(self) -> str:
        return f"{self.wall}/{self.process}/{self.call}/{self.nth}/{self.mode}"

    @property
    def is_allocation(self) -> bool:
        return self.call.endswith("allocation")

    @property
    def error(self) -> int:
        return next((error for error, calls in ERRORS.items() if self.call in calls.split()),
                    errno.ENOMEM)

    def rank(self, seed: int) -> int:
        """A place in a shuffled order, which does not depend on what other points there are."""
        return int.from_bytes(hashlib.sha256(f"{seed}/{self.id}".encode()).digest()[:8], "big")


def points_of(wall: str, calls: Iterable[tuple[str, str]]) -> list[Point]:
    """Two points for each of the (process, call) pairs of a run with no fault."""
    return [Point(wall, process, call, nth, persistent)
            for (process, call), count in Counter(calls).items() if call not in INFALLIBLE
            for nth in range(1, count + 1) for persistent in (False, True)]


def sample(points: Iterable[Point], count: int, seed: int) -> list[Point]:
    return sorted(points, key=lambda point: point.rank(seed))[:count]

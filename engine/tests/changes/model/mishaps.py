"""What may befall a command: a kill at one of its system calls, or a disk that is really full."""

import os
from contextlib import contextmanager, suppress

MAX_TRIES = 10
# The calls that change files, and about how many of each a command makes.
CALLS = {"renameat2": 3, "renameat": 5, "unlinkat": 12, "pwrite64": 5, "fsync": 12, "mkdirat": 6}


def killer(random):
    """A wrapper for the command line, and a description."""
    call = random.choice(list(CALLS))
    nth = random.randint(1, CALLS[call])
    return (["strace", "-qqo/dev/null", f"-etrace={call}",
             f"-einject={call}:signal=KILL:when={nth}"], f"killed at {call} number {nth}")


@contextmanager
def full(disk, spare_pages):
    ballast = disk / "ballast"
    with open(ballast, "wb") as file:
        for _ in range(MAX_TRIES):  # a running box may write meanwhile
            status = os.statvfs(disk)
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), 0,
                                   (status.f_bavail - spare_pages) * status.f_frsize)
                break
        else:
            raise OSError(f"cannot fill {disk}")
    try:
        yield
    finally:
        ballast.unlink()

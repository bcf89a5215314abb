"""A Debian 13 machine with systemd and no network card. It is booted once, and then restored.

`python3 -m machines.machine FOLDER` keeps one up, for `python3 -m machines --machine FOLDER`.
"""

import contextlib
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import checks
from harness.checks import NoVerdict
from harness.process import Finished
from machines import disk, emulator, roots

# An emulated machine on a busy one is slow, and only a hang should end a wait.
LIMIT_SECONDS = 1800
KEPT_UP_SECONDS = 4 * 3600


class Unexpected(Exception):
    """A check has failed."""


class Skipped(Exception):
    """A check lacks something, and says what to install."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unexpected(otherwise)


class Machine:
    """Runs scripts with `sh -e`. Each must exit with `code`, unless that is None."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.share = folder / "share"

    def root(self, script: str, code: int | None = 0, seconds: float = LIMIT_SECONDS) -> Finished:
        return self._run("root", script, code, seconds)

    def user(self, script: str, code: int | None = 0, seconds: float = LIMIT_SECONDS) -> Finished:
        """As alice, in the session of her login."""
        return self._run("user", script, code, seconds)

    def put(self, path: Path) -> str:
        """Shares a copy of the file, and gives its path in the machine."""
        shutil.copy(path, self.share)
        return f"/share/{path.name}"

    def install(self, package: Path) -> None:
        self.root(f"dpkg --force-unsafe-io --no-triggers --install {self.put(package)}")

    def _run(self, port: str, script: str, code: int | None, seconds: float) -> Finished:
        reply = emulator.ask(self.folder / port, {"script": script, "seconds": seconds},
                             seconds + LIMIT_SECONDS)
        finished = Finished(reply["code"], reply["output"])
        expect(code in (None, finished.code),
               f"{script.strip()}\n{finished.ending()}, not {code}:\n{finished.tail()}")
        return finished


def _boot(image: Path) -> None:
    disk.make(image)
    with tempfile.TemporaryDirectory(dir=image) as name, emulator.running(image, Path(name)):
        machine = Machine(Path(name))
        try:
            machine.root("systemctl is-system-running --wait; modprobe -a 9p 9pnet_virtio overlay")
            machine.user("systemctl --user is-system-running --wait")
        except Unexpected as error:
            raise NoVerdict(f"the machine did not boot cleanly: {error}") from error
        emulator.save(machine.folder, image / "state")


def version() -> str:
    return roots.run("qemu-system-x86_64", "--version").split()[3]


def image() -> Path:
    return roots.cached("machine", (disk.recipe(), version(), emulator.HARDWARE,
                                    emulator.KERNEL_OPTIONS), _boot)


@contextlib.contextmanager
def started(folder: Path | None = None) -> Iterator[Machine]:
    """A fresh copy of the booted machine. All that it writes goes when it ends."""
    saved = image()
    with contextlib.ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory(dir=roots.CACHE)))
        stack.enter_context(emulator.running(saved, folder, "-snapshot", "-incoming",
                                             f"exec:cat {shlex.quote(str(saved / 'state'))}"))
        emulator.resume(folder)
        machine = Machine(folder)
        machine.root(f"date --set=@{time.time()}; mount /share; chmod 755 /share")
        yield machine


def _keep_up() -> int:
    with started(Path(sys.argv[1]).resolve()):
        print("The machine is up; Ctrl-C ends it.", flush=True)
        time.sleep(KEPT_UP_SECONDS)
    return 0


if __name__ == "__main__":
    checks.main("machine", _keep_up)

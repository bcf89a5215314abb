"""One distribution's root, with an ordinary user who has sudo, git, make and a clone."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from harness import process, results
from harness.checks import NoVerdict
from machines import roots
from machines.distro import mirror

USER = "tester"
CLONE = f"home/{USER}/postern"
BUNDLE = "opt/source.bundle"
LIMIT_SECONDS = 3 * 3600
# A mirror that is a snapshot needs them.
APT_SETTINGS = ("Acquire::Check-Valid-Until", "Acquire::Check-Date")
SET_UP = f"""
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/unsafe-io
apt-get -qq update --error-on=any
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends sudo git make
useradd --create-home --shell /bin/bash {USER}
echo '{USER} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/{USER}
# npm's registry is out of reach, so it need not wait.
echo 'export npm_config_fetch_retries=0' >/etc/profile.d/no-uplink.sh
"""
CHECK_OUT = f"""
git init -q postern
cd postern
git fetch -q /{BUNDLE} HEAD
git reset -q --hard FETCH_HEAD
git clean -qfd
"""
# The root's /dev is its own. The mode is the one that Debian's udev gives.
LOG_IN = f"""
if [ -e /dev/net/tun ]; then chmod 755 /dev/net; chmod 666 /dev/net/tun; fi
exec su --login {USER} --command "$1"
"""
DESCRIBE = '. /etc/os-release; echo "$PRETTY_NAME, gcc $(gcc -dumpfullversion), $(python3 -V)"'


class System:
    """It is kept in the cache with its `memory`, so that a later run goes on from there."""

    def __init__(self, suite: str) -> None:
        self.suite = suite
        self.folder = roots.CACHE / f"distro-{suite}"
        self.root = self.folder / "root"
        self.clone = self.root / CLONE
        self.source = ""
        self._memory = self.folder / "memory.json"
        self.memory: dict[str, Any] = (json.loads(self._memory.read_text())
                                       if self._memory.exists() else {})

    def remember(self, key: str, value: object) -> None:
        self.memory[key] = value
        staged = self._memory.with_suffix(".new")
        staged.write_text(json.dumps(self.memory, indent=1))
        staged.replace(self._memory)

    @contextmanager
    def prepared(self, bundle: Path, fresh: bool) -> Iterator["System"]:
        """Makes the root unless it is there, and checks out the bundle's commit in it."""
        if os.geteuid() != 0:
            raise NoVerdict("the roots need root; run this with sudo")
        # A root holds set-user-id programs, and a user with sudo.
        for folder in (roots.CACHE, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.folder / "lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NoVerdict(f"another run is using {self.folder}; wait for it") from None
            if fresh or not self.memory:
                self._make()
            (self.root / BUNDLE).write_bytes(bundle.read_bytes())
            (self.root / BUNDLE).chmod(0o644)
            self._must(self._as_user(CHECK_OUT, "clone", online=False))
            self.source = results.source_digest.__wrapped__(self.clone)
            yield self

    def describe(self) -> str:
        return self.run(DESCRIBE, "version", online=False).tail(1)

    def run(self, script: str, log: str, *, online: bool = True) -> process.Finished:
        """Runs it in the clone, from a login of the user. `online` lets it reach the mirror."""
        return self._as_user(f"cd postern\n{script}", log, online)

    def take_rows(self, name: str, kept_as: str) -> list[results.Row]:
        """Moves a result of the clone beside the logs, and gives its rows, if there is one."""
        file = self.clone / f"build/results/{name}.json"
        if not file.exists():
            return []
        return results.read(file.replace(self.folder / f"{kept_as}.json")).rows

    def _make(self) -> None:
        self._memory.unlink(missing_ok=True)
        self.memory = {}
        if self.root.exists():
            shutil.rmtree(self.root)
        roots.run("cp", "--archive", "--reflink=auto", roots.root(self.suite), self.root)
        (self.root / "etc/apt/sources.list").write_text(f"deb {mirror.URL} {self.suite} main\n")
        (self.root / "etc/apt/apt.conf.d/90mirror").write_text(
            roots.run("apt-config", "dump", *APT_SETTINGS) + '\nAcquire::Retries "3";\n')
        self._must(self._as_root(["sh", "-ec", SET_UP], "set-up", online=True))
        self.remember("is_set_up", True)

    def _as_user(self, script: str, log: str, online: bool) -> process.Finished:
        return self._as_root(["sh", "-ec", LOG_IN, "-", f"set -e\n{script}"], log, online)

    def _as_root(self, argv: list[str], log: str, online: bool) -> process.Finished:
        command = roots.command(self.root, argv, network=online)
        with mirror.only(_mirror()) if online else nullcontext():
            return process.run(["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | tee "$0"',
                                self.folder / f"{log}.log", *command], LIMIT_SECONDS)

    def _must(self, done: process.Finished) -> None:
        if done.code != 0:
            raise NoVerdict(f"cannot prepare {self.suite} ({done.ending()}):\n{done.tail()}")


def _mirror() -> str:
    if not (found := roots.mirror()):
        raise NoVerdict("apt has no source of Debian's packages here; run `sudo apt-get update`, "
                        "or use a machine with Debian")
    return found[0]

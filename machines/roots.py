"""Debian roots, made once by debootstrap, and commands that run in them."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.checks import NoVerdict
from harness.results import ROOT
from matrix.kernels.tool import run as run

CACHE = Path(os.environ.get("MACHINES_CACHE") or ROOT / "build/machines").resolve()
ENTER = ROOT / "machines/enter"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# What a root needs of this machine to reach the same mirror.
NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts")
INSTALL = """
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
apt-get -qq update --error-on=any
DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=3 \
    -o DPkg::Options::=--force-unsafe-io satisfy --no-install-recommends "$@"
apt-get clean
rm /usr/sbin/policy-rc.d
"""


def cached(name: str, recipe: object, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, once for each recipe. Several runs may ask at once."""
    if os.geteuid() != 0:
        raise NoVerdict("debootstrap and its roots need root; run this with sudo")
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    # A root holds set-user-id programs, which get no updates.
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"making {folder.name}, which is kept for the next run", flush=True)
            partial = Path(f"{folder}.partial")
            if partial.exists():
                shutil.rmtree(partial)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def root(suite: str, *layers: Sequence[str]) -> Path:
    """A minimal root, with each layer of packages installed in turn. It is shared: write to it
    only through the `changes` of command()."""
    if not layers:
        return cached(suite, suite, lambda folder: _bootstrap(suite, folder))
    below = root(suite, *layers[:-1])
    return cached(suite, (below.name, sorted(layers[-1])),
                  lambda folder: _install(below, layers[-1], folder))


def listed(*groups: str) -> list[str]:
    """The requirements in netns-lab/packages.d/GROUP.*."""
    lines = (line.partition("#")[0].strip() for group in groups
             for file in ROOT.glob(f"netns-lab/packages.d/{group}.*")
             for line in file.read_text().splitlines())
    return sorted(set(filter(None, lines)))


def command(folder: Path, argv: Sequence[str | Path], *, changes: Path | None = None,
            binds: Mapping[str, Path] | None = None, read_only: Mapping[str, Path] | None = None,
            network: bool = False) -> list[str]:
    """The command line that runs `argv` as root in that root, and leaves no process or mount.

    What it writes goes to the folder `changes`, if one is given. `binds` and `read_only` map a
    path inside to one outside. Without `network`, it has only loopback.
    """
    shown = {name: Path(name) for name in NETWORK_FILES if network} | dict(read_only or {})
    mounts = [word for mode, paths in (("ro", shown), ("rw", binds or {}))
              for inside, outside in paths.items() for word in (mode, outside, inside)]
    return list(map(str, [
        "env", "-i", f"PATH={PATH}", "HOME=/root", "LANG=C.UTF-8", "unshare", "--mount", "--pid",
        "--uts", "--ipc", *([] if network else ["--net"]), "--kill-child",
        ENTER, folder, changes or "", *mounts, "--", *argv]))


def mirror() -> list[str]:
    """This machine's own source of Debian. With none, debootstrap has a default."""
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[:1]


def _bootstrap(suite: str, folder: Path) -> None:
    run("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "debootstrap",
        "--variant=minbase", f"--keyring={KEYRING}", suite, folder, *mirror())
    run(*command(folder, ["apt-get", "clean"]))


def _install(below: Path, packages: Sequence[str], folder: Path) -> None:
    run("cp", "--archive", "--reflink=auto", f"{below}/.", folder)
    run(*command(folder, ["sh", "-ec", INSTALL, "-", *packages], network=True))

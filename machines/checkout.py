"""Gives the machine what the lab needs of this checkout."""

import functools
import shutil

from harness.checks import NoVerdict
from harness.results import ROOT
from machines import disk, package, roots
from machines.machine import Machine

INSIDE = "/srv/postern"
SOURCES = ("netns-lab", "matrix", "engine/tests", "packaging")
KERNELS = ROOT / "build/guest-kernels"


@functools.cache
def bring(machine: Machine) -> None:
    if not KERNELS.exists():
        raise NoVerdict("there is no guest kernel; run `make kernel-package`")
    copy = machine.folder / "checkout"
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name)
    for built in (KERNELS, package.BUILD / "lab", package.BUILD / "matrix"):
        shutil.copytree(built, copy / "build" / built.name, symlinks=True)
    # Compiling is slow in the machine, and each start of the lab would repeat it.
    roots.run(*roots.command(
        disk.root(), ["python3", "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash",
                      INSIDE], changes=machine.folder / "changes", binds={INSIDE: copy}))
    # With one time for all, the lab finds nothing to rebuild.
    roots.run("tar", "--mtime=@0", "--owner=0", "--group=0", "--mode=a+rX", "-C", copy, "-cf",
              machine.share / "checkout.tar", ".")
    shutil.rmtree(copy)
    # Each read of the share is slow, so they are large.
    machine.root(f"rm -rf {INSIDE}; mkdir {INSIDE}; cd {INSIDE}; "
                 "tar -b 8192 -xf /share/checkout.tar; cp /usr/bin/postern* build")

"""The emulated machine's disk, kernel and initial RAM disk."""

import shutil
from pathlib import Path

from harness.results import ROOT
from machines import package, roots

GUEST = ROOT / "machines/guest"
SIZE = "16G"


def root() -> Path:
    wanted = [line for line in (GUEST / "packages").read_text().splitlines() if line[0] != "#"]
    return roots.root(package.SUITE, package.tools(), [*wanted, *roots.listed("lab")])


def recipe() -> object:
    return root().name, SIZE, [(GUEST / name).read_bytes() for name in ("agent", "configure")]


def make(folder: Path) -> None:
    """Leaves `disk`, `kernel` and `initrd` there."""
    (folder / "disk").touch()
    # The inner bind shows the root without what is mounted on it.
    roots.run(*roots.command(
        root(), ["sh", "-ec", "/media/configure; cp /boot/kernel /boot/initrd /mnt; mount --bind / "
                 f"/opt; mke2fs -q -t ext4 -O ^has_journal -d /opt /mnt/disk {SIZE}"],
        changes=folder / "changes", read_only={"/media": GUEST}, binds={"/mnt": folder}))
    shutil.rmtree(folder / "changes")

"""Makes a guest's root disk from its packages, with no privilege and none of their scripts."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from harness.results import ROOT
from matrix.kernels import packages, tool
from matrix.kernels.guests import Guest

INIT = ROOT / "matrix/kernels/init"
DISK_SIZE = "4G"
LEFT_OUT = ("./usr/share/doc", "./usr/share/man", "./usr/share/locale", "./usr/share/info")
UNPACK = 'archive=$1; shift; dpkg-deb --fsys-tarfile "$archive" | tar -x "$@"'


def prepare(guest: Guest) -> str:
    """Makes the root unless it is there. Gives a text that changes with its contents."""
    stamp = guest.folder / "root.made"
    recipe = hashlib.sha256(repr(packages.wanted()).encode() + INIT.read_bytes()
                            + Path(__file__).read_bytes()).hexdigest()
    if not (stamp.exists() and stamp.read_text().startswith(recipe)):
        print(f"{guest.name}: downloading and unpacking its packages", flush=True)
        stamp.unlink(missing_ok=True)
        archives = packages.download(guest)
        _unpack(archives, guest.root)
        _configure(guest)
        guest.disk.unlink(missing_ok=True)
        # Under fakeroot every file is root's, whoever unpacked it.
        tool.run("fakeroot", "mke2fs", "-q", "-t", "ext4", "-d", guest.root, guest.disk, DISK_SIZE)
        stamp.write_text("\n".join([recipe, *(archive.name for archive in archives), ""]))
    return stamp.read_text()


def kernel(guest: Guest) -> Path:
    return next(guest.root.glob("boot/vmlinuz-*"))


def _unpack(archives: list[Path], root: Path) -> None:
    if root.exists():
        shutil.rmtree(root)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for archive in archives:
        # No program may be set-user-id on this machine, and the guest's lab needs none that is.
        tool.run("bash", "-o", "pipefail", "-c", f"umask 022; {UNPACK}", "-", archive, "-C", root,
                 "--keep-directory-symlink", "--no-same-owner", "--no-same-permissions",
                 *(f"--exclude={path}" for path in LEFT_OUT))
    for name in ("tmp", "var/tmp"):
        (root / name).chmod(0o1777)
    _make_links_relative(root)


def _make_links_relative(root: Path) -> None:
    """Or the linker would follow them to this machine's libraries."""
    for folder, folders, files in os.walk(root):
        for link in (Path(folder, name) for name in folders + files):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), folder))


def _configure(guest: Guest) -> None:
    """The little that the lab needs of what the packages' scripts would do."""
    root = guest.root
    shutil.copy(INIT, root / "usr/sbin/init")
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "usr/bin/awk").symlink_to("mawk")
    for name in ("srv", "mnt", "opt"):
        (root / name).mkdir(exist_ok=True)
    # The kernel loads modules when Postern first needs them, as it does for a user.
    tool.run("depmod", "--basedir", root, kernel(guest).name.removeprefix("vmlinuz-"))
    tool.run(sys.executable, "-m", "compileall", "-q", "-s", root, "-p", "/",
             *root.glob("usr/lib/python3.*"))

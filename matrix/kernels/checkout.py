"""Builds a copy of the checkout for a guest, and packs it."""

import compileall
import filecmp
import hashlib
import os
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path
from py_compile import PycInvalidationMode

from harness import results
from harness.results import ROOT
from matrix.kernels import tool
from matrix.kernels.guests import Guest

PROGRAMS = ("build/postern*", "build/lab/*", "build/matrix/probe", "build/break-in/*")
# Publishing a result changes these, and no run depends on them.
UNUSED = ("docs/", "reports/results", "reports/pages/", "README.md")


@dataclass
class Checkout:
    """A copy, so that the tree can be edited during a long run. `digest` covers all `files`."""

    folder: Path
    files: list[str]
    digest: str
    commit: str
    compiler: str


def build(guest: Guest, root_contents: str) -> Checkout:
    folder = guest.folder / "checkout"
    listed = tool.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    sources = sorted({name for name in listed.split("\0")
                      if (ROOT / name).is_file() and not name.startswith(UNUSED)})
    commit = results.commit()
    mirror(ROOT, sources, folder)
    # What was built against other libraries is of no use.
    stamp = folder / "build/root.made"
    if stamp.exists() and stamp.read_text() != root_contents:
        shutil.rmtree(folder / "build")
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text(root_contents)
    print(f"{guest.name}: building Postern and the lab's programs", flush=True)
    compiler = f"{guest.machine}-linux-gnu-gcc"
    tool.run("make", "-C", folder, f"-j{os.cpu_count()}", "VARIANT=release", "CC_FOR_BUILD=cc",
             f"CC={compiler} --sysroot={guest.root}", f"AR={guest.machine}-linux-gnu-ar",
             "all", "row-programs")
    files = sources + sorted(str(path.relative_to(folder)) for pattern in PROGRAMS
                             for path in folder.glob(pattern))
    digest = hashlib.sha256(root_contents.encode())
    for name in files:
        digest.update(name.encode() + hashlib.sha256((folder / name).read_bytes()).digest())
    # Compiling is slow in the guest, and each start of the lab would repeat it.
    compileall.compile_dir(folder, quiet=2, force=True, ddir="/srv/postern",
                           invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)
    files += [str(path.relative_to(folder)) for path in folder.rglob("*.pyc")]
    return Checkout(folder, files, digest.hexdigest(), commit,
                    tool.run(compiler, "--version").partition("\n")[0])


def mirror(source: Path, names: list[str], target: Path) -> None:
    """Leaves `target` with these files and its build/. Only one that changed gets a new time."""
    kept = {target / name for name in names}
    for path in list(target.rglob("*")):
        if path.is_file() and path not in kept and not path.is_relative_to(target / "build"):
            path.unlink()
    for name in names:
        copy = target / name
        if not (copy.exists() and filecmp.cmp(source / name, copy, shallow=False)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, copy)
        shutil.copymode(source / name, copy)


def pack(checkout: Checkout, command: str, archive: Path) -> None:
    """The guest runs `command` in the checkout."""
    def as_roots(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        # With one time for all, the lab finds nothing to rebuild.
        entry.uid = entry.gid = entry.mtime = 0
        entry.uname = entry.gname = "root"
        entry.mode = 0o755 if entry.mode & 0o100 else 0o644
        return entry

    (checkout.folder / "build/command").write_text(f"mkdir build/result\n{command}\n")
    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as packed:
        for name in (*checkout.files, "build/command"):
            packed.add(checkout.folder / name, name, filter=as_roots)

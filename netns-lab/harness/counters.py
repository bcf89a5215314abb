"""Keeps what the coverage build counted in each test of a lab, where LAB_COUNTERS asks for it."""

import functools
import os
import zipfile
from pathlib import Path

from harness.results import ROOT

# Compiled into the programs by coverage.mk. It is outside their folder, which a job sees read-only.
PROFILES = ROOT / "build" / "coverage-profiles"


@functools.cache
def _fresh() -> dict[Path, bytes]:
    """Gives this lab counter files of its own, so that other labs can run beside it."""
    from lab.system import mount_tmpfs  # Slow to load, and most tools need none of it.
    files = {file: file.read_bytes() for file in PROFILES.iterdir()}
    mount_tmpfs(PROFILES, 0o777)
    for file, fresh in files.items():
        file.write_bytes(fresh)
        file.chmod(0o666)
    return files


def keep(test_id: str) -> None:
    """Saves what was counted since the last call. The first call only begins the counting."""
    if not (folder := os.environ.get("LAB_COUNTERS")) or "LAB_KEPT" not in os.environ:
        return
    counted = {file: now for file, fresh in _fresh().items() if (now := file.read_bytes()) != fresh}
    if not counted:
        return
    with zipfile.ZipFile(Path(folder, os.urandom(8).hex()), "w", zipfile.ZIP_DEFLATED,
                         compresslevel=1) as saved:
        saved.comment = test_id.encode()
        for file, now in counted.items():
            saved.writestr(file.name, now)
            # In place, since a process may still have the file mapped.
            with file.open("r+b") as mapped:
                mapped.write(_fresh()[file])

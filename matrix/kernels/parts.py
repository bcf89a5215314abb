"""A run is made of parts, one boot each. Those that passed on the same files are kept."""

import hashlib
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import results
from harness.checks import has_failed
from harness.results import Result, Row
from matrix.kernels.emulator import RESULT

WALLS = ("net", "files")
USERS = ("ordinary", "root")
# The modules that lean most on namespaces, mounts, Landlock, the filter and capture.
TESTS = ("cli.test_doctor", "job.test_process", "box.test_view", "doors.test_capture",
         "control.test_exec", "control.test_hold", "mediator.test_mediator",
         "wireguard.test_tunnel")


@dataclass(frozen=True)
class Part:
    """`suffix` tells its rows from those of the other parts."""

    name: str
    command: str
    suffix: str = ""

    def file(self, folder: Path, digest: str) -> Path:
        key = hashlib.sha256(f"{digest} {self.command}".encode()).hexdigest()[:16]
        return folder / f"{self.name}.{key}.json"


def of_matrix(walls: Sequence[str] = WALLS, users: Sequence[str] = USERS,
              rows: Sequence[str] = ()) -> list[Part]:
    return [Part(f"{wall}-{user}", shlex.join([
        "netns-lab/run", "python3", "-m", "matrix", "--wall", wall, "--user", user,
        "--json", RESULT, *(f"--row={row}" for row in rows)]), f"@{wall}/{user}")
        for user in users for wall in walls]


def of_tests(patterns: Sequence[str] = TESTS) -> list[Part]:
    return [Part(each, shlex.join(["python3", "-m", "matrix.kernels.end_to_end", RESULT, each]))
            for each in patterns]


def kept(file: Path) -> Result | None:
    return results.read(file) if file.exists() else None


def complete(file: Path, boot: Callable[[], Result]) -> Result:
    """The result in `file` if it passed, or else that of a new boot, which replaces it."""
    if (earlier := kept(file)) and not has_failed(earlier.rows):
        return earlier
    started = time.monotonic()
    found = boot()
    results.write(found.tool, found.rows, origin=found.origin, path=file,
                  figures={"seconds": round(time.monotonic() - started)})
    return results.read(file)


def merge(found: dict[Part, Result | None]) -> list[Row]:
    rows = []
    for part, result in found.items():
        rows += ([replace(row, id=row.id + part.suffix) for row in result.rows] if result else
                 [Row(part.name, "skipped", "no row of this part was run")])
    return rows

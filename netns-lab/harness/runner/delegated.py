"""Tests that another tool runs and reports as a result: the matrix, fuzz replay, fault sweep."""

import dataclasses
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import process, results
from harness.checks import LAB
from harness.results import ROOT, Row
from harness.runner.batch import Batch, Build, broken, select

LIMIT_SECONDS = 900
WALLS = ("net", "files")
USERS = ("ordinary", "root")
VM_ROWS_THAT_NEED_NO_BOOT = ("guest-*", "monitor-*")


def matrix(build: Build, patterns: list[str]) -> list[Batch]:
    """A pattern is ROW[@WALL[/USER]]. With no ROW it means all rows, for each wall and user."""
    wanted: dict[tuple[str, str], list[str]] = {}
    for pattern in patterns:
        row, _, place = pattern.partition("@")
        wall, _, user = place.partition("/")
        for each_wall in [wall] if wall else WALLS[:1] if row else WALLS:
            for each_user in [user] if user else USERS[:1] if row else USERS:
                wanted.setdefault((each_wall, each_user), []).append(row)
        if not pattern:
            wanted.setdefault(("vm", USERS[0]), []).extend(VM_ROWS_THAT_NEED_NO_BOOT)
    return [Batch(f"matrix:@{wall}/{user}",
                  partial(_run_matrix, build, wall, user, rows if all(rows) else []))
            for (wall, user), rows in wanted.items()]


def fuzz_replay(patterns: list[str]) -> list[Batch]:
    def replay(file: Path) -> process.Finished:
        return process.make("fuzz-replay", env={"RESULTS_DIR": str(file.parent)})

    def run() -> list[Row]:
        rows = _collect("fuzz-replay", replay, "fuzz:{}", keep=False)
        chosen = select((row.id for row in rows), (f"fuzz:{pattern}" for pattern in patterns))
        return [row for row in rows if row.id in chosen or row.figures.get("broken")]

    return [Batch("fuzz:", run)]


def _run_matrix(build: Build, wall: str, user: str, rows: list[str]) -> list[Row]:
    def attempt(file: Path) -> process.Finished:
        return process.run([LAB, "env", f"POSTERN={build.postern}", sys.executable, "-B", "-m",
                            "matrix", "--wall", wall, "--user", user, "--json", file,
                            *(f"--row={row}" for row in rows)], LIMIT_SECONDS)

    return _collect(f"matrix-{wall}-{user}", attempt, f"matrix:{{}}@{wall}/{user}",
                    keep=not rows and build.variant == "release")


def _collect(name: str, tool: Callable[[Path], process.Finished], id_format: str,
             keep: bool) -> list[Row]:
    """Runs a tool that writes NAME.json, and returns its rows under the runner's ids."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        # In the lab the tool may run under a subordinate id.
        Path(folder).chmod(0o777)
        file = Path(folder) / f"{name}.json"
        finished = tool(file)
        failure = broken(id_format.format(""), f"{finished.ending()}\n{finished.tail()}")
        try:
            result = results.read(file)
        except results.BadResult:
            return [failure]
    if keep:
        results.write(result.tool, result.rows, variant=result.variant, figures=result.figures,
                      command="make test", path=results.directory() / file.name)
    rows = [dataclasses.replace(row, id=id_format.format(row.id)) for row in result.rows]
    if finished.code != 0 and all(row.status != "failed" for row in rows):
        rows.append(failure)
    return rows

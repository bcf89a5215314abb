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
    # Walls with the same user and rows run together, and so share their controls.
    together: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for (wall, user), rows in wanted.items():
        together.setdefault((user, tuple(rows) if all(rows) else ()), []).append(wall)
    return [Batch(f"matrix:@{'+'.join(walls)}/{user}",
                  partial(_run_matrix, build, walls, user, rows))
            for (user, rows), walls in together.items()]


def fuzz_replay(patterns: list[str]) -> list[Batch]:
    def replay(folder: Path) -> process.Finished:
        return process.make("fuzz-replay", env={"RESULTS_DIR": str(folder)})

    def run() -> list[Row]:
        rows = _collect({"fuzz-replay": "fuzz:{}"}, replay, keep=False)
        chosen = select((row.id for row in rows), (f"fuzz:{pattern}" for pattern in patterns))
        return [row for row in rows if row.id in chosen or row.figures.get("broken")]

    return [Batch("fuzz:", run)]


def _run_matrix(build: Build, walls: list[str], user: str, rows: tuple[str, ...]) -> list[Row]:
    def attempt(folder: Path) -> process.Finished:
        return process.run([LAB, "env", f"POSTERN={build.postern}", sys.executable, "-B", "-m",
                            "matrix", *(f"--wall={wall}" for wall in walls), "--user", user,
                            "--json", folder / f"matrix-{{wall}}-{user}.json",
                            *(f"--row={row}" for row in rows)], LIMIT_SECONDS * len(walls))

    return _collect({f"matrix-{wall}-{user}": f"matrix:{{}}@{wall}/{user}" for wall in walls},
                    attempt, keep=not rows and build.variant == "release")


def _collect(id_formats: dict[str, str], tool: Callable[[Path], process.Finished],
             keep: bool) -> list[Row]:
    """Runs a tool that writes NAME.json for each key, and gives its rows under the runner's ids."""
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        # In the lab the tool may run under a subordinate id.
        Path(folder).chmod(0o777)
        finished = tool(Path(folder))
        for name, id_format in id_formats.items():
            failure = broken(id_format.format(""), f"{finished.ending()}\n{finished.tail()}")
            try:
                result = results.read(Path(folder) / f"{name}.json")
            except results.BadResult:
                rows.append(failure)
                continue
            if keep:
                results.write(result.tool, result.rows, variant=result.variant,
                              figures=result.figures, command="make test",
                              path=results.directory() / f"{name}.json")
            rows += [dataclasses.replace(row, id=id_format.format(row.id)) for row in result.rows]
    if finished.code != 0 and all(row.status != "failed" for row in rows):
        rows.append(failure)
    return rows

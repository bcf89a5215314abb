"""The committed results, in which the result of the tests does not repeat the matrix's rows.

Where it has every row of a matrix result unchanged, its file names that result in `includes`.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from harness import results
from harness.results import Result, Row


def read_all(folder: Path) -> list[Result]:
    found = results.read_all(folder)
    for result in found:
        for name in result.origin.pop("includes", []):
            rows = [*result.rows, *_as_tests(results.read(folder / f"{name}.json"))]
            result.rows = sorted(rows, key=lambda row: row.id)
    return found


def add(files: list[Path], folder: Path) -> None:
    """A newer run of the matrix does not change what an earlier run of the tests found."""
    found = {each.name: each for each in [*read_all(folder), *map(results.read, files)]}
    folder.mkdir(exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
    if tests := found.get("tests"):
        own = {row.id: row for row in tests.rows}
        included = [each for each in found.values() if each.tool == "matrix"
                    and all(own.get(row.id) == row for row in _as_tests(each))]
        repeated = {row.id for each in included for row in _as_tests(each)}
        results.write("tests", (row for row in tests.rows if row.id not in repeated),
                      figures=tests.figures, path=folder / "tests.json",
                      origin={**tests.origin, "includes": sorted(each.name for each in included)})


def _as_tests(matrix: Result) -> list[Row]:
    place = matrix.variant.replace("-", "/")
    return [replace(row, id=f"matrix:{row.id}@{place}") for row in matrix.rows]

"""Which mutants a run tries, and which are known to be equivalent."""

import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path

from harness.checks import NoVerdict
from mutants.generated.edits import Mutant, mutants_of
from mutants.planted import faults

SETS = "mutants/generated/sets.toml"
EQUIVALENTS = "mutants/generated/equivalents.toml"
# A VM's guest is on the job's side of the wall.
NOT_JUDGED = ("engine/tests/", "engine/vm/guest/")


@dataclass(frozen=True)
class FileSet:
    """The Criterion program and suites that test some files."""

    program: str
    suites: tuple[str, ...]

    def patterns(self) -> list[str]:
        return [f"{suite}/*" for suite in self.suites]


# For enforcement code, whose tests the map picks.
ALL_TESTS = FileSet("", ())


def load_sets(root: Path, wanted: list[str], scope: str = "parsers") -> dict[str, FileSet]:
    """From each file to the first set that names it. `wanted` holds beginnings of paths."""
    files: dict[str, FileSet] = {}
    listed = tomllib.loads((root / SETS).read_text())
    planted = {fault.file for fault in faults.load() if fault.file.endswith(".c")
               and fault.file.startswith("engine/") and not fault.file.startswith(NOT_JUDGED)
               and fault.claim != "tools-work"}
    for patterns, tests in (*((entry["files"], FileSet(entry["program"], tuple(entry["suites"])))
                              for entry in listed["set"]),
                            ([*listed["enforcement"], *planted], ALL_TESTS)):
        for pattern in patterns:
            if not (paths := sorted(root.glob(pattern))):
                raise NoVerdict(f"{SETS}: no file matches {pattern}")
            for path in paths:
                files.setdefault(str(path.relative_to(root)), tests)
    files = {file: tests for file, tests in files.items()
             if (tests == ALL_TESTS) == (scope == "enforcement")}
    for start in wanted:
        if not any(file.startswith(start) for file in files):
            raise NoVerdict(f"FILES: {start} is in no set of {SETS} for the {scope}")
    return {file: files[file] for file in sorted(files) if file.startswith(tuple(wanted or [""]))}


def load_equivalents(root: Path) -> dict[str, str]:
    """From a mutant's id to the reason why no test can tell it from the original."""
    entries = tomllib.loads((root / EQUIVALENTS).read_text()).get("equivalent", [])
    if not all(entry.get("reason") and entry.get("ids") for entry in entries):
        raise NoVerdict(f"{EQUIVALENTS}: each entry needs ids and a reason")
    return {each: entry["reason"] for entry in entries for each in entry["ids"]}


def all_mutants(root: Path, files: list[str]) -> list[Mutant]:
    return [mutant for file in files for mutant in mutants_of(file, (root / file).read_text())]


def choose(mutants: list[Mutant], seed: int, count: int | None,
           shard: tuple[int, int]) -> list[Mutant]:
    """The sample is drawn first, so the shards of one seed add up to it. It stays in the order of
    the draw, so that a run that was stopped has tried a fair sample too."""
    drawn = sorted(mutants, key=lambda each: hashlib.sha256(f"{seed}:{each.id}".encode()).digest())
    return drawn[:count][shard[0] - 1::shard[1]]

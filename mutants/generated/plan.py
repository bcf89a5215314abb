"""Which mutants a run tries, and which are known to be equivalent."""

import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path

from harness.checks import NoVerdict
from mutants.generated.edits import Mutant, mutants_of

SETS = "mutants/generated/sets.toml"
EQUIVALENTS = "mutants/generated/equivalents.toml"


@dataclass(frozen=True)
class FileSet:
    """The Criterion program and suites that test some files."""

    program: str
    suites: tuple[str, ...]

    def patterns(self) -> list[str]:
        return [f"{suite}/*" for suite in self.suites]


def load_sets(root: Path, wanted: list[str]) -> dict[str, FileSet]:
    """From each file to the first set that names it. `wanted` holds beginnings of paths."""
    files: dict[str, FileSet] = {}
    for entry in tomllib.loads((root / SETS).read_text())["set"]:
        for pattern in entry["files"]:
            if not (paths := sorted(root.glob(pattern))):
                raise NoVerdict(f"{SETS}: no file matches {pattern}")
            for path in paths:
                files.setdefault(str(path.relative_to(root)),
                                 FileSet(entry["program"], tuple(entry["suites"])))
    for start in wanted:
        if not any(file.startswith(start) for file in files):
            raise NoVerdict(f"FILES: {start} is in no set of {SETS}")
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
    """The sample is drawn first, so the shards of one seed add up to it. The order is kept."""
    drawn = sorted(mutants, key=lambda each: hashlib.sha256(f"{seed}:{each.id}".encode()).digest())
    chosen = {mutant.id for mutant in drawn[:count][shard[0] - 1::shard[1]]}
    return [mutant for mutant in mutants if mutant.id in chosen]

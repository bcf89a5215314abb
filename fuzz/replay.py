"""Runs each target on its seeds and past findings."""

import sys
from pathlib import Path

from harness import checks, process, results
from harness.results import ROOT, Row

FUZZ = ROOT / "fuzz"
LIMIT_SECONDS = 600
FILES_PER_PROCESS = 500
MARK = "replaying "


def files_in(*folders: Path) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]


def kept_inputs(target: str) -> list[Path]:
    return files_in(FUZZ / "seeds" / target, FUZZ / "findings" / target)


def failure(program: Path, inputs: list[Path]) -> str:
    """What went wrong with the first input that crashes, hangs or leaks; empty if none does."""
    for start in range(0, len(inputs), FILES_PER_PROCESS):
        finished = process.run([program, *inputs[start:start + FILES_PER_PROCESS]], LIMIT_SECONDS)
        if finished.code != 0:
            last = finished.output.rpartition(MARK)[2]
            return "\n".join([finished.ending(), *last.split("\n")[:30]]).strip()
    return ""


def judge(program: Path) -> Row:
    inputs = kept_inputs(program.name)
    problem = failure(program, inputs) if inputs else f"fuzz/seeds/{program.name}/ has no seeds"
    return Row(program.name, "failed" if problem else "passed", problem,
               figures={"inputs": len(inputs)})


def main() -> int:
    rows = [judge(ROOT / "build" / "asan" / "fuzz" / target) for target in sys.argv[1:]]
    results.write("fuzz-replay", rows, command="make fuzz-replay")
    checks.show_failures(rows)
    return checks.conclude(rows, None if rows else 1)


if __name__ == "__main__":
    checks.main("fuzz-replay", main)

"""Runs the tests against the coverage build, and counts the engine's lines by folder."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import checks, process, results
from harness.results import ROOT, Row

GOAL_PERCENT = 90
BUILD = ROOT / "build" / "coverage"
# Compiled into the programs by coverage.mk. It is outside BUILD, which a job sees read-only.
PROFILES = ROOT / "build" / "coverage-profiles"
TESTS = ["unit:", "e2e:", "e2e:vm.booted_vm", "matrix:"]

# For each file and line number, whether the line ran.
Lines = dict[str, dict[int, bool]]


def programs() -> list[Path]:
    return [*sorted(BUILD.glob("postern*")), *sorted(BUILD.glob("tests/*"))]


def reset_profiles(chosen: list[Path]) -> None:
    """Makes each program's counter file, open to whichever of the lab's users runs it later."""
    shutil.rmtree(PROFILES, ignore_errors=True)
    PROFILES.mkdir()
    for program in chosen:
        # The file is made before main. A helper that then waits for its orders is ended.
        process.run([program, "--version"], 5)
    for profile in PROFILES.iterdir():
        profile.chmod(0o666)


def read_lines(chosen: list[Path], profiles: list[Path]) -> Lines:
    merged = BUILD / "merged.profdata"
    subprocess.run(["llvm-profdata", "merge", "-o", merged, *profiles], check=True)
    first, *others = chosen
    listing = subprocess.run(
        ["llvm-cov", "export", "-format=lcov", "-skip-functions", f"-instr-profile={merged}", first,
         *(f"-object={other}" for other in others)], check=True, capture_output=True, text=True)
    return parse_lcov(listing.stdout)


def parse_lcov(text: str) -> Lines:
    files: Lines = {}
    lines: dict[int, bool] = {}
    for entry in text.splitlines():
        key, _, value = entry.partition(":")
        if key == "SF":
            lines = files.setdefault(os.path.relpath(value, ROOT), {})
        elif key == "DA":
            number, count = map(int, value.split(",")[:2])
            # Some counts are differences, which go below zero where a process forks or is killed.
            lines[number] = 0 < count < 1 << 62
    return {name: lines for name, lines in sorted(files.items())
            if name.startswith("engine/") and not name.startswith("engine/tests/")}


def figures_of(files: list[dict[int, bool]]) -> dict[str, float]:
    ran = [did for lines in files for did in lines.values()]
    # Rounded down, so that 89.96 does not meet a goal of 90.
    return {"lines": len(ran), "lines_run": sum(ran),
            "line_percent": sum(ran) * 1000 // max(len(ran), 1) / 10}


def rows_of(files: Lines) -> list[Row]:
    rows = [Row(f"engine/{folder}", "passed", figures=figures_of([files[name] for name in names]))
            for folder, names in itertools.groupby(files, lambda name: name.split("/")[1])]
    total = figures_of(list(files.values()))
    status = "passed" if total["line_percent"] >= GOAL_PERCENT else "failed"
    return [*rows, Row("all", status, f"The goal is {GOAL_PERCENT}%.", figures=total)]


def gaps(files: Lines) -> str:
    """The lines that never ran, for the file with most first."""
    report = []
    for name, lines in sorted(files.items(), key=lambda item: sum(item[1].values()) - len(item[1])):
        runs = [list(run) for did, run in itertools.groupby(sorted(lines), lines.get) if not did]
        spans = " ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
        if runs:
            report.append(f"{name}: {sum(map(len, runs))} of {len(lines)}: {spans}\n")
    return "".join(report)


def unmeasured(files: Lines) -> list[str]:
    """Sources that no program links, or that hold only tables."""
    names = (str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("engine/**/*.c")))
    return [name for name in names if name not in files and not name.startswith("engine/tests/")]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m reports.coverage", description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="tests to run; default: all")
    ids = parser.parse_args().ids
    reset_profiles(programs())
    verdicts = BUILD / "tests.json"
    verdicts.unlink(missing_ok=True)
    subprocess.run([ROOT / "netns-lab/run-tests", "--variant", "coverage", "--json", verdicts,
                    *(ids or TESTS)], env={**os.environ, "POSTERN": ""}, check=False)
    files = read_lines(programs(), list(PROFILES.iterdir()))
    tests = results.read(verdicts).rows
    rows = rows_of(files)
    failures = [Row(row.id, "failed", row.detail) for row in tests if row.status == "failed"]
    (BUILD / "gaps.txt").write_text(gaps(files))
    if not ids:
        results.write("coverage", [*failures, *rows], command="make coverage", figures={
            **rows[-1].figures, "tests": results.summary(tests),
            "files_with_no_measured_line": unmeasured(files) or "none",
            "instrumented_by": process.run(["clang", "--version"], 60).output.partition("\n")[0]})
    for row in rows:
        print("{:16} {line_percent:5}%  {lines_run:6} of {lines}".format(row.id, **row.figures))
    print(f"The goal is {GOAL_PERCENT}%. The lines that never ran are in build/coverage/gaps.txt.")
    for row in failures:
        print(f"FAILED {row.id}")
    return int(checks.has_failed([*failures, *rows]))


if __name__ == "__main__":
    sys.exit(main())

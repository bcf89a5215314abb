"""Counts, by folder, the lines of the engine that the tests run."""

import argparse
import itertools

from harness import checks, process, results
from harness.results import ROOT, Row
from reports import lines
from reports.lines import Lines, Measured

GOAL_PERCENT = 90


def figures_of(files: list[str], code: Lines, ran: Lines) -> dict[str, float]:
    total, run = (sum(each.get(file, 0).bit_count() for file in files) for each in (code, ran))
    # Rounded down, so that 89.96 does not meet a goal of 90.
    return {"lines": total, "lines_run": run, "line_percent": run * 1000 // max(total, 1) / 10}


def rows_of(code: Lines, ran: Lines) -> list[Row]:
    rows = [Row(f"engine/{folder}", "passed", figures=figures_of(list(names), code, ran))
            for folder, names in itertools.groupby(sorted(code), lambda name: name.split("/")[1])]
    total = figures_of(list(code), code, ran)
    status = "passed" if total["line_percent"] >= GOAL_PERCENT else "failed"
    return [*rows, Row("all", status, f"The goal is {GOAL_PERCENT}%.", figures=total)]


def gaps(code: Lines, ran: Lines) -> str:
    """The lines that never ran, for the file with most first."""
    missed = {name: each & ~ran.get(name, 0) for name, each in sorted(code.items())}
    report = []
    for name in sorted(filter(missed.get, missed), key=lambda name: -missed[name].bit_count()):
        runs = [list(run) for gap, run in itertools.groupby(
            lines.numbers(code[name]), lambda number: missed[name] >> number & 1) if gap]
        spans = " ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
        report.append(f"{name}: {sum(map(len, runs))} of {code[name].bit_count()}: {spans}\n")
    return "".join(report)


def unmeasured(code: Lines) -> list[str]:
    """Sources that only the build runs, or that hold only tables."""
    names = (str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("engine/**/*.c")))
    return [name for name in names if name not in code and not name.startswith("engine/tests/")]


def report(measured: Measured, is_whole: bool) -> list[Row]:
    ran = lines.union(measured.ran.values())
    rows = rows_of(measured.code, ran)
    failures = [Row(row.id, "failed", row.detail) for row in measured.rows
                if row.status == "failed"]
    (lines.FOLDER / "gaps.txt").write_text(gaps(measured.code, ran))
    if is_whole:
        results.write("coverage", [*failures, *rows], command="make coverage", figures={
            **rows[-1].figures, "tests": results.summary(measured.rows),
            "files_with_no_measured_line": unmeasured(measured.code) or "none",
            "instrumented_by": process.run(["clang", "--version"], 60).output.partition("\n")[0]})
    for row in rows:
        print("{:16} {line_percent:5}%  {lines_run:6} of {lines}".format(row.id, **row.figures))
    print(f"The goal is {GOAL_PERCENT}%. The lines that never ran are in build/coverage/gaps.txt.")
    checks.show_failures(failures)
    return [*failures, *rows]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m reports.coverage", description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="tests to run; default: all")
    ids = parser.parse_args().ids
    return int(checks.has_failed(report(lines.measure(ids or lines.TESTS), not ids)))


if __name__ == "__main__":
    checks.main("coverage", main)

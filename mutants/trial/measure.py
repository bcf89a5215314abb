"""Runs tests one at a time on the coverage build, and adds the lines of each to the map."""

import argparse
import os
import time
from pathlib import Path

from harness import checks
from harness.checks import NoVerdict
from harness.results import ROOT, Row
from harness.runner.__main__ import KINDS, batches_of, build_for, run_batches, unmatched
from harness.runner.batch import Build, named_by
from mutants.trial import reach
from mutants.trial.reach import Reach
from reports import coverage

BUILD = Build("coverage")
SAVE_SECONDS = 30
# For each counter file, its program and what it holds before any test.
Counters = dict[Path, tuple[Path, bytes]]


def folder_of(test: str) -> str:
    kind, _, name = test.partition(":")
    folder = name.replace("/", ".").partition(".")[0]
    if kind == "matrix":
        return kind
    return f"engine/tests/{folder}" if (ROOT / "engine/tests" / folder).is_dir() else folder


def reach_of(lines: dict[str, list[int]], *more_basis: str) -> Reach:
    sets = {file: f"{reach.bits(numbers):x}" for file, numbers in lines.items() if numbers}
    return Reach(sets, {name: reach.digest(name) for name in (*sets, *more_basis)})


def fresh_counters() -> Counters:
    found: Counters = {}
    for program in coverage.programs():
        coverage.reset_profiles([program])
        found |= {file: (program, file.read_bytes()) for file in coverage.PROFILES.iterdir()}
    return found


def restore(counters: Counters) -> None:
    for file, (_, fresh) in counters.items():
        file.write_bytes(fresh)
        file.chmod(0o666)


def measure(test: str, counters: Counters) -> Reach | None:
    kind, _, pattern = test.partition(":")
    batches = batches_of(kind, [pattern], BUILD)
    restore(counters)
    started = time.monotonic()
    rows = [row for batch in batches for row in batch.run()]
    seconds = time.monotonic() - started
    if not rows or checks.has_failed(rows):
        return None
    ran = {file: program for file, (program, fresh) in counters.items()
           if file.read_bytes() != fresh}
    files = coverage.read_lines(list(ran.values()), list(ran)) if ran else {}
    found = reach_of({file: [number for number, did in lines.items() if did]
                      for file, lines in files.items()}, folder_of(test))
    found.seconds = round(seconds, 3)
    return found


def run_together(ids: list[str]) -> tuple[list[Row], Counters]:
    """This is how the tests behind each id become known."""
    selection: dict[str, list[str]] = {}
    for each in ids:
        kind, _, pattern = each.partition(":")
        if kind not in ("unit", "e2e", "matrix"):
            raise NoVerdict(f"{each!r} cannot be mapped: it must begin with unit:, e2e: or matrix:")
        selection.setdefault(kind, []).append(pattern)
    try:
        build_for(selection, BUILD)
        restore(counters := fresh_counters())
        rows = run_batches([batch for kind in KINDS if kind in selection
                            for batch in batches_of(kind, selection[kind], BUILD)],
                           os.cpu_count() or 1)
    except ChildProcessError as error:
        raise NoVerdict(str(error)) from error
    return rows + unmatched(ids, rows), counters


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m mutants.trial.measure", description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="tests to map; default: all")
    named = parser.parse_args().ids
    ids = named or coverage.TESTS
    os.environ["POSTERN"] = ""
    known = reach.load()
    rows, counters = run_together(ids)
    passed = [row.id for row in rows if row.status == "passed"]
    failed = [row for row in rows if row.status == "failed"]
    mapped = [Row(name, "passed") for name in known.tests]
    for gone in {row.id for each in ids for row in named_by(each, mapped)} - set(passed):
        del known.tests[gone]
    if not counters:
        raise NoVerdict(f"no test of {' '.join(ids)} runs a program of the engine")
    everything = coverage.read_lines(coverage.programs(), list(counters))
    known.code = reach_of({file: list(lines) for file, lines in everything.items()})
    left = [name for name in passed if name not in known.tests or not known.tests[name].is_fresh()]
    print(f"{len(passed)} tests pass, and {len(left)} of them are still to map", flush=True)
    saved = time.monotonic()
    for done, test in enumerate(left, 1):
        if found := measure(test, counters):
            known.tests[test] = found
        else:
            failed.append(Row(test, "failed", "It failed when it ran alone."))
        if time.monotonic() - saved > SAVE_SECONDS:
            known.save()
            saved = time.monotonic()
            print(f"{done} of {len(left)}", flush=True)
    if not failed:
        known.asked = (known.asked if named else {}) | dict.fromkeys(ids, reach.tree_digest())
    known.save()
    checks.show_failures(failed, lambda row: "NOT MAPPED")
    print(f"The map has {len(known.tests)} tests.", *known.caveats(), sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    checks.main("mutants-map", main)

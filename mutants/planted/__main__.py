"""Plants each fault in a scratch copy, and runs the test that it names, or those that reach it.

Those tests must first pass on the unmodified copy. A fault is caught only when its test then
fails; a stale edit, a failed build or a time-out fails the run.
"""

import argparse
import dataclasses
import math
import os
import queue
import random
import tempfile
import time
from pathlib import Path

from harness import checks, results
from harness.checks import NoVerdict
from harness.results import ROOT, Row
from harness.runner.batch import is_broken, named_by
from mutants.planted.faults import Fault, choose, load
from mutants.scratch import Scratch
from mutants.trial import reach, rounds, verdict


def row_for(fault: Fault, status: str, outcome: str, more: str = "") -> Row:
    figures = {"outcome": outcome, "invariant": fault.invariant or "", "file": fault.file,
               "test": fault.test, "edit": fault.edit()}
    return Row(fault.id, status, f"{fault.what}\n{more}".strip(), fault.claim, figures)


def describe(rows: list[Row]) -> str:
    return "\n".join(f"{row.id}: {row.detail}" for row in rows)


def judge(fault: Fault, rows: list[Row]) -> Row:
    """What the named test's rows, with the fault in place, say about the fault."""
    if unusable := [row for row in rows if is_broken(row)]:
        outcome = "does not build" if unusable[0].id == "build" else "no verdict"
        return row_for(fault, "failed", outcome, describe(unusable))
    if any(row.status == "failed" for row in rows):
        return row_for(fault, "passed", "caught")
    return row_for(fault, "failed", "survived", f"{fault.test} did not fail.")


def try_unnamed(scratch: Scratch, fault: Fault) -> Row:
    edits = {fault.file: fault.applied_to(scratch.folder)}
    try:
        known = reach.load()
        tests = known.pick(edits)
        with tempfile.TemporaryDirectory(dir=scratch.folder.parent) as folder:
            Path(folder).chmod(0o755)
            control = verdict.Control(Scratch(Path(folder) / "plain"))
            found = verdict.judge(scratch, control, edits, rounds.plan(tests, edits))
    except NoVerdict as error:
        unbuilt = isinstance(error, verdict.DoesNotBuild)
        return row_for(fault, "failed", "does not build" if unbuilt else "no verdict", str(error))
    if found.catch:
        return row_for(dataclasses.replace(fault, test=found.catch.id), "passed", "caught")
    return row_for(fault, "failed", "survived", "\n".join([
        f"None of the {len(tests)} tests that reach it caught it.", *known.caveats(),
        *(f"Not counted: {test}: {why}." for test, why in found.doubts.items())]))


def try_fault(scratch: Scratch, fault: Fault, why_not_run: str) -> Row:
    try:
        if not fault.test and not why_not_run:
            return try_unnamed(scratch, fault)
        with scratch.planted(fault):
            if not why_not_run:
                return judge(fault, scratch.test(fault.test))
            built = scratch.build(fault.test or "e2e:")
    except NoVerdict as error:
        return row_for(fault, "failed", "stale", str(error))
    if built.code != 0:
        return row_for(fault, "failed", "does not build", built.tail())
    return row_for(fault, "skipped", "not run", f"It applies and builds, but {why_not_run}.")


def only_apply(scratch: Scratch, fault: Fault) -> Row:
    """Even a build takes seconds, and hundreds may be left when the time is up."""
    try:
        fault.applied_to(scratch.folder)
    except NoVerdict as error:
        return row_for(fault, "failed", "stale", str(error))
    return row_for(fault, "skipped", "not run", "It applies, but there was no time to try it.")


def reasons_to_skip(faults: list[Fault], baseline: list[Row]) -> dict[str, str]:
    """By fault id, for those whose test is skipped here even on the unmodified tree."""
    reasons = {}
    for fault in faults:
        rows = named_by(fault.test, baseline)
        if fault.test and all(row.status == "skipped" for row in rows):
            reasons[fault.id] = f"its test is skipped here: {describe(rows)}"
    return reasons


def try_all(faults: list[Fault], copies: list[Scratch], skips: dict[str, str],
            deadline: float) -> list[Row]:
    idle: queue.SimpleQueue[Scratch] = queue.SimpleQueue()
    for copy in copies:
        idle.put(copy)

    def attempt(fault: Fault) -> Row:
        scratch = idle.get()
        try:
            if time.monotonic() > deadline:
                return only_apply(scratch, fault)
            return try_fault(scratch, fault, skips.get(fault.id, ""))
        finally:
            idle.put(scratch)

    rows = []
    for row in checks.in_parallel(attempt, faults, len(copies)):
        rows.append(row)
        print(f"[{len(rows):3}/{len(faults)}] {row.figures['outcome']:>14}  {row.id}", flush=True)
    return sorted(rows, key=lambda row: row.id)


def run(faults: list[Fault], options: argparse.Namespace, folder: Path) -> list[Row]:
    deadline = time.monotonic() + options.seconds
    tests = sorted({fault.test for fault in faults if fault.test})
    first = Scratch(folder / "0")
    unjudged: dict[str, Row] = {}
    if options.check or options.seconds <= 0:
        if (built := first.build(*tests or ["e2e:"])).code != 0:
            raise NoVerdict(f"the unmodified tree must build first:\n{built.tail()}")
        skips = {fault.id: "no test was run" for fault in faults}
    else:
        print(f"Running the {len(tests)} named tests on the unmodified tree", flush=True)
        baseline = first.test(*tests) if tests else []
        failures = [row for row in baseline if row.status == "failed"]
        if strays := [row for row in failures if not any(named_by(test, [row]) for test in tests)]:
            raise NoVerdict(f"the unmodified tree must pass first:\n{describe(strays)}")
        unjudged = {fault.id: row_for(fault, "failed", "no verdict",
                                      f"The unmodified tree must pass first:\n{describe(own)}")
                    for fault in faults if fault.test and (own := named_by(fault.test, failures))}
        faults = [fault for fault in faults if fault.id not in unjudged]
        skips = reasons_to_skip(faults, baseline)
    others = [Scratch(folder / str(number), first.folder)
              for number in range(1, min(options.jobs, len(faults)))]
    return [*unjudged.values(), *try_all(faults, [first, *others], skips, deadline)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m mutants.planted", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a fault's id, topic or claim")
    parser.add_argument("--check", action="store_true",
                        help="only check that each fault applies and builds")
    parser.add_argument("--seconds", type=float, default=math.inf,
                        help="after this long, only check that the remaining faults apply")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    return parser.parse_args()


def main() -> list[Row]:
    options = parse_arguments()
    (ROOT / "build").mkdir(exist_ok=True)
    seed = None
    try:
        faults = choose(load(), options.names)
        if not faults:
            raise NoVerdict("there is no planted fault in mutants/planted/")
        if options.seconds < math.inf:
            # If time runs out, another commit leaves out other faults.
            seed = int.from_bytes(results.commit().encode(), "big") % 1_000_000
            random.Random(seed).shuffle(faults)
        with tempfile.TemporaryDirectory(dir=ROOT / "build", prefix="planted-") as folder:
            Path(folder).chmod(0o755)
            rows = run(faults, options, Path(folder))
    except NoVerdict as error:
        rows = [Row("set-up", "failed", str(error), figures={"outcome": "no verdict"})]
    if not options.names and not options.check:
        results.write("planted", rows, seed=seed, command=None if seed else "make mutants")
    checks.show_failures(rows, lambda row: f"FAILED ({row.figures['outcome']})")
    return rows


if __name__ == "__main__":
    checks.main("mutants", main)

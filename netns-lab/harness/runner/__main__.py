"""Builds and runs the tests that the ids name, or all that need no sanitizer.

ids (a prefix picks all that it begins; "unit:" is every unit test):
  unit:FOLDER/SUITE/TEST        Criterion
  unit-asan:FOLDER/SUITE/TEST   the same under ASan and UBSan, where a leak fails
  e2e:FOLDER.MODULE.CLASS.TEST  against $POSTERN, each module in a lab of its own
  matrix:ROW[@WALL[/USER]]      one way out, spelt in full; by default @net/ordinary
  fuzz:TARGET                   a fuzz target's seeds and past findings
  py:FOLDER.tests.MODULE        tests of the tools themselves

exit status: 0 nothing failed; 1 a test failed; 2 a test could not be found, built or run, or
timed out.
"""

import argparse
import os
import re
import shlex
import sys
import time

from harness import checks, process, results
from harness.results import Row
from harness.runner import delegated, modules, unit
from harness.runner.batch import Batch, Build, broken, is_broken, named_by

# Slow kinds first, so that the quick ones fill the gaps at the end.
KINDS = ("matrix", "e2e", "fuzz", "py", "unit-asan", "unit")
SANITIZED = ("fuzz", "unit-asan")
Selection = dict[str, list[str]]


def parse_arguments() -> tuple[argparse.Namespace, Selection]:
    parser = argparse.ArgumentParser(prog="netns-lab/run-tests", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ids", nargs="*", metavar="ID")
    parser.add_argument("--variant", default="release", help="the build to test, such as asan")
    parser.add_argument("--jobs", type=int, default=(os.cpu_count() or 1) + 2, metavar="N",
                        help="how many labs and test programs run at once")
    parser.add_argument("--json", metavar="FILE", help="write the result to this file")
    parser.add_argument("--bare", action="store_true",
                        help="save the time of noting the source and the machine in the result")
    parser.add_argument("--build-only", action="store_true", help="build what the tests need")
    options = parser.parse_args()
    selection: Selection = {}
    for test_id in options.ids or [kind for kind in KINDS if kind not in SANITIZED]:
        kind, _, pattern = test_id.partition(":")
        if kind not in KINDS:
            parser.error(f"{test_id!r} is no test id: it must begin with {':, '.join(KINDS)}:")
        selection.setdefault(kind, []).append(pattern)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options, selection


def build_for(selection: Selection, build: Build) -> None:
    goals = {build.variant: unit.programs(build, selection.get("unit", []))}
    goals.setdefault("asan", []).extend(
        unit.programs(Build("asan"), selection.get("unit-asan", [])))
    if {"e2e", "matrix"} & selection.keys():
        goals[build.variant] += [] if os.environ.get("POSTERN") else ["all"]
        goals.setdefault("release", []).append("test-programs")
    for variant, targets in goals.items():
        if targets and (made := process.make(f"VARIANT={variant}", *targets)).code != 0:
            raise ChildProcessError(f"the {variant} build failed:\n{made.tail()}")


def batches_of(kind: str, patterns: list[str], build: Build) -> list[Batch]:
    match kind:
        case "matrix":
            return delegated.matrix(build, patterns)
        case "e2e":
            return modules.end_to_end(build, patterns)
        case "fuzz":
            return delegated.fuzz_replay(patterns)
        case "py":
            return modules.of_tools(patterns)
    return unit.batches(kind, Build("asan") if kind == "unit-asan" else build, patterns)


def run_batches(batches: list[Batch], jobs: int) -> list[Row]:
    def timed(batch: Batch) -> tuple[str, list[Row]]:
        started = time.monotonic()
        found = batch.run()
        return f"{batch.name} ({time.monotonic() - started:.1f} s)", found

    rows: list[Row] = []
    for done, (name, found) in enumerate(checks.in_parallel(timed, batches, jobs), 1):
        failed = sum(row.status == "failed" for row in found)
        verdict = f"{failed} of {len(found)} FAILED" if failed else f"{len(found)} ok"
        print(f"[{done:3}/{len(batches)}] {verdict:>8}  {name}", flush=True)
        rows += found
    return sorted(rows, key=lambda row: row.id)


def unmatched(ids: list[str], rows: list[Row]) -> list[Row]:
    return [broken(name, "no test of this id ran") for name in ids if not named_by(name, rows)]


def main() -> int:
    options, selection = parse_arguments()
    build = Build(options.variant)
    (results.ROOT / "build").mkdir(exist_ok=True)
    try:
        build_for(selection, build)
        if options.build_only:
            return 0
        rows = run_batches([batch for kind in KINDS if kind in selection
                            for batch in batches_of(kind, selection[kind], build)], options.jobs)
        rows += unmatched(options.ids, rows)
    except ChildProcessError as error:
        rows = [broken("build", str(error))]
    if options.json or not options.ids:
        # A file named tests-vm.json holds the result "tests-vm", whichever build was tested.
        named = re.fullmatch(r"tests-(\w+)\.json", os.path.basename(options.json or ""))
        variant = named[1] if named else "" if build.variant == "release" else build.variant
        results.write("tests", rows, variant=variant, bare=options.bare,
                      command=shlex.join(["netns-lab/run-tests", *sys.argv[1:]]), path=options.json)
    checks.show_failures(rows, lambda row: "BROKEN" if is_broken(row) else "FAILED")
    checks.shown((row for row in rows if row.status == "skipped"),
                 lambda row: f"SKIPPED {row.id}: {row.detail}")
    return checks.conclude(rows, 2 if any(map(is_broken, rows)) else None)


if __name__ == "__main__":
    checks.main("run-tests", main)

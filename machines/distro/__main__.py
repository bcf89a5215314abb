"""Runs the README's commands and the package in roots of Debian's releases, on the last commit."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import checks, results
from harness.results import ROOT, Row
from machines import roots
from machines.distro.steps import STEPS, SUITES
from machines.distro.system import System


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m machines.distro", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="STEP",
                        help=f"one of {' '.join(STEPS)}, or the part before or after its slash")
    parser.add_argument("--fresh", action="store_true", help="make the roots anew")
    parser.add_argument("--failed", action="store_true",
                        help="though the source has changed, run only the tests that did not pass")
    return parser.parse_args()


def is_named(step: str, wanted: str) -> bool:
    return wanted in (step, *step.split("/"))


def source_of_whole_run(system: System) -> str:
    whole = system.memory.get("whole")
    return str(whole["source"]) if whole else system.source


def take(system: System, step: str, only_failed: bool) -> Row:
    """The row of an earlier run, if the step passed there on the same source."""
    kept = system.memory.get(step)
    if kept and kept["status"] == "passed" and kept["figures"]["source"] == system.source:
        return Row(**kept)
    is_test = step.endswith("/test")
    if is_test and not only_failed and source_of_whole_run(system) != system.source:
        system.remember("whole", None)
    print(f"running {step}; its log is in {system.folder}", flush=True)
    row = Row(step, *STEPS[step](system))
    row.figures = {"system": system.describe(),
                   "source": source_of_whole_run(system) if is_test else system.source}
    system.remember(step, vars(row))
    return row


def take_all(chosen: list[str], options: argparse.Namespace) -> Iterator[Row]:
    with tempfile.NamedTemporaryFile() as bundle:
        roots.run("git", "-C", ROOT, "-c", f"safe.directory={ROOT}", "bundle", "create", "--quiet",
                  bundle.name, "HEAD")
        for name, suite in SUITES.items():
            if steps := [step for step in chosen if is_named(step, name)]:
                with System(suite).prepared(Path(bundle.name), options.fresh) as system:
                    yield from (take(system, step, options.failed) for step in steps)


def write_result() -> None:
    """Of every step, as it last went. It is stale if any of them saw other source."""
    rows = []
    for step in STEPS:
        kept = System(SUITES[step.partition("/")[0]]).memory.get(step)
        rows.append(Row(**kept) if kept else Row(step, "skipped", "not run yet"))
    other = {row.figures["source"] for row in rows if row.figures} - {results.source_digest()}
    results.write("distro", rows, command="make distro-check",
                  origin={"compiler": "each distribution's own",
                          **({"source": min(other)} if other else {})})


def run() -> list[Row]:
    options = parse_arguments()
    rows = checks.shown(take_all(checks.choose(STEPS, options.only, "step", is_named), options))
    write_result()
    return rows


if __name__ == "__main__":
    checks.main("distro-check", run)

"""Runs the assurance tools one after another, and gives one verdict on what they found."""

import argparse
import hashlib
import os
import shutil
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

from fuzz.campaign import FULL_RUN_SECONDS
from harness import checks, results
from harness.results import PUBLISHED, ROOT, Result, Row
from reports import claims, document, evidence, generate, published


@dataclass(frozen=True)
class Step:
    """Arguments of make, and patterns for the names of the results that the step writes."""

    arguments: tuple[str, ...]
    writes: tuple[str, ...] = ()
    why_skipped: str = ""
    ends_by_seconds: int = 0


MATRIX_RESULTS = tuple(f"matrix-*-{user}" for user in ("ordinary", "root"))
TEST = Step(("test",), ("tests", *MATRIX_RESULTS))
SANITIZERS = Step(("test-sanitizers",), ("tests-sanitizers",))
MUTANTS = Step(("mutants",), ("planted",))
FAULTS = Step(("faults",), ("faults",))
FUZZ_SECONDS = int(os.environ.get("FUZZ_SECONDS", 10))
FUZZ = Step(("fuzz", f"FUZZ_SECONDS={FUZZ_SECONDS}"),
            ("fuzz-short" if FUZZ_SECONDS < FULL_RUN_SECONDS else "fuzz",))
TEST_VM = Step(("test-vm",), ("tests-vm",))
AGENTS = Step(("agents",), ("agents",))
COVERAGE = Step(("coverage",), ("coverage",))
COMPAT = Step(("compat",), ("compat*",))
DEMO_PAGE = Step(("demo-page-check",), ("demo-page",))
LEFT_OUT = [Step(("mutants-generated", "mutants-enforcement"), why_skipped="they take hours"),
            *(Step(words, why_skipped="it takes long under emulation")
              for words in (("matrix", "WALL=vm"), ("matrix-kernels",), ("machine-check",))),
            Step(("distro-check",), why_skipped="it needs root, and runs the tests three times"),
            *(Step((target,), why_skipped="it needs an idle machine")
              for target in ("bench", "bench-vm", "stress"))]
REVIEW_MUTANTS_UNTIL_SECONDS = 15 * 60


def plan(mode: str) -> list[Step]:
    if mode == "release-check":
        return [TEST, Step(("lint",)), SANITIZERS, Step(("test-asan",), ("tests-asan",)), TEST_VM,
                MUTANTS, FAULTS, FUZZ, COMPAT, AGENTS, DEMO_PAGE, COVERAGE, *LEFT_OUT]
    longer = [replace(step, why_skipped="`make release-check` runs it")
              for step in (SANITIZERS, TEST_VM, FAULTS, FUZZ, COMPAT, AGENTS, DEMO_PAGE, COVERAGE)]
    mutants = replace(MUTANTS, ends_by_seconds=REVIEW_MUTANTS_UNTIL_SECONDS)
    if os.environ.get("POSTERN"):
        about_source = "it tests this source tree, not the given binary"
        return [replace(TEST, arguments=("test-binary",)),
                replace(mutants, why_skipped=about_source),
                Step(("test", "ONLY=unit:"), why_skipped=about_source), *longer, *LEFT_OUT]
    return [TEST, mutants, *longer, *LEFT_OUT]


def run_step(step: Step, started: float) -> tuple[Row, list[Result]]:
    """A result that an earlier run left is removed first, so that it cannot stand in."""
    name = " ".join(["make", *step.arguments])
    if step.why_skipped:
        return Row(name, "skipped", step.why_skipped), []
    folder = results.directory()
    for pattern in step.writes:
        for stale in folder.glob(f"{pattern}.json"):
            stale.unlink()
    elapsed = int(time.monotonic() - started)
    print(f"\n== {name} (at {elapsed // 60} min {elapsed % 60} s)", flush=True)
    budget = [f"MUTANT_SECONDS={step.ends_by_seconds - elapsed}"] if step.ends_by_seconds else []
    code = subprocess.call(["make", "--no-print-directory", *step.arguments, *budget], cwd=ROOT,
                           env={**os.environ, "MAKEFLAGS": "", "ONLY": ""})
    written = [sorted(folder.glob(f"{pattern}.json")) for pattern in step.writes]
    found = [results.read(path) for paths in written for path in paths]
    if code != 0 or not all(written):
        return Row(name, "failed", f"exit status {code}" if code else "it wrote no result"), found
    return Row(name, "passed"), found


def findings(found: list[Result]) -> list[Row]:
    """Every row of Postern's own, and one for each claim and invariant that lacks evidence."""
    rows = [replace(row, id=f"{result.name}: {row.id}")
            for result, row in evidence.own_rows(found)]
    if planted := [row for result in found if result.tool == "planted" for row in result.rows]:
        rows += [Row(f"invariant {number}", "failed", "no fault is planted against it")
                 for number in claims.INVARIANTS
                 if not any(row.figures.get("invariant") == number for row in planted)]
        rows += [Row(f"claim {each.claim.id}", "skipped",
                     "it lacks a passed row, a caught fault or a kill rate")
                 for each in evidence.gather(claims.load(), found) if each.status == "skipped"]
    return rows


def stale_rows(committed: list[Result], source: str) -> list[Row]:
    return [Row(f"published {each.name}", "failed", "it measured other source; run "
                f"`{each.origin.get('command')}`, then `make publish-results`")
            for each in committed if document.is_stale(each, source)]


def publish_if_passed(steps: list[Row], found: list[Result]) -> None:
    """Else a release would run every step twice: to publish, and to see that nothing is stale."""
    if not checks.has_failed([*steps, *findings(found)]):
        generate.publish([each.name for each in found])


def digests() -> list[str]:
    given = os.environ.get("POSTERN") or str(ROOT / "build" / "postern")
    postern = Path(shutil.which(given) or given).resolve(strict=True)
    return [f"sha256 {hashlib.sha256(path.read_bytes()).hexdigest()}  {path}"
            for path in [postern, *sorted(postern.parent.glob("postern-*"))] if path.is_file()]


def main() -> list[Row]:
    parser = argparse.ArgumentParser(prog="python3 -m reports.verdict", description=__doc__)
    parser.add_argument("mode", choices=("review", "release-check"))
    mode = parser.parse_args().mode
    if mode == "release-check" and os.environ.get("POSTERN"):
        parser.error("release-check tests this source tree; use `make review POSTERN=...`")
    try:
        tested = "\n".join(digests())
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}")
    print(tested, flush=True)
    started = time.monotonic()
    outcomes = [run_step(step, started) for step in plan(mode)]
    found = [result for _, written in outcomes for result in written]
    if mode == "release-check":
        publish_if_passed([row for row, _ in outcomes], found)
    committed, source = published.read_all(PUBLISHED), results.source_digest()
    # Kill rates take hours, so the published ones stand in while they are of this source.
    found += [replace(each, rows=[]) for each in committed
              if each.tool == "generated" and not document.is_stale(each, source)]
    rows = [*findings(found), *(row for row, _ in outcomes),
            *(stale_rows(committed, source) if mode == "release-check" else [])]
    print(f"\n== {mode}: {(time.monotonic() - started) / 60:.1f} min\n{tested}")
    generate.write_reports(found)
    for status in ("skipped", "failed"):
        for row in rows:
            if row.status == status:
                detail = " ".join(row.detail.split())[:160]
                print(results.visible(f"{status.upper()} {row.id}: {detail}"))
    return rows


if __name__ == "__main__":
    checks.main("verdict", main)

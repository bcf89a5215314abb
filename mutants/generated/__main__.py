"""Tries the generated mutants, and lists those that the unit tests let live."""

import argparse
import os
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import checks, results
from harness.results import ROOT
from mutants.generated import plan
from mutants.generated.edits import Mutant
from mutants.generated.bench import Bench, Verdict
from mutants.generated.journal import Journal
from mutants.generated.plan import FileSet
from mutants.generated.report import by_file, meets_target, report, tally

JOURNAL = ROOT / "build" / "mutants-generated" / "journal.jsonl"
PROGRESS_SECONDS = 20


def shard_of(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("SHARD is i/n with i from 1 to n, such as 2/8")
    return int(match[1]), int(match[2])


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("it must be a whole number above zero")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=positive, help="the size of a sample (default: all)")
    parser.add_argument("--shard", type=shard_of, default=(1, 1))
    parser.add_argument("--jobs", type=positive, default=1)
    parser.add_argument("--results", type=Path, default=results.directory())
    parser.add_argument("files", nargs="*", help="files, or beginnings of their paths")
    return parser.parse_args()


def try_all(mutants: list[Mutant], sets: dict[str, FileSet], journal: Journal, jobs: int) -> None:
    def try_one(mutant: Mutant) -> Verdict:
        tests = sets[mutant.file]
        verdict = bench.judge(mutant, tests, journal.likely_killers(mutant, tests))
        journal.add(mutant, tests, verdict)
        return verdict

    examples = {sets[mutant.file]: mutant.file for mutant in mutants}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder) / "scratch", list(examples))
        for tests, file in examples.items():
            bench.check_unmodified(tests, file)
        counts: Counter[str] = Counter()
        shown = time.monotonic()
        for verdict in checks.in_parallel(try_one, mutants, jobs):
            counts[verdict.outcome] += 1
            if time.monotonic() - shown > PROGRESS_SECONDS:
                shown = time.monotonic()
                print(f"{counts.total()} of {len(mutants)}, {counts['survived']} alive", flush=True)


def main() -> int:
    options = parse_options()
    os.environ["RESULTS_DIR"] = str(options.results)
    checks.enter_lab("--env", "CC")
    sets = plan.load_sets(ROOT, options.files)
    reasons = plan.load_equivalents(ROOT)
    every = plan.all_mutants(ROOT, list(sets))
    for gone in sorted(set(reasons) - {mutant.id for mutant in every}):
        if gone.partition(":")[0] in sets:
            print(f"{plan.EQUIVALENTS} lists {gone}, which is no longer generated")
    chosen = plan.choose(every, options.seed, options.count, options.shard)
    journal = Journal(JOURNAL, ROOT)
    left = [mutant for mutant in chosen if not journal.verdict(mutant, sets[mutant.file])]
    print(f"{len(every)} mutants, {len(chosen)} chosen, {len(left)} still to try", flush=True)
    if left:
        try_all(left, sets, journal, options.jobs)
    verdicts = [(mutant, verdict) for mutant in chosen
                if (verdict := journal.verdict(mutant, sets[mutant.file]))]
    rows, counts = tally(verdicts, reasons)
    report(options, rows, {"generated": len(every), **counts}, by_file(verdicts))
    return int(not meets_target(counts))


if __name__ == "__main__":
    checks.main("mutants-generated", main)

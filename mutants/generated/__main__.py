"""Tries the generated mutants of one scope, and lists those that the tests let live."""

import argparse
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import checks, results
from harness.results import ROOT
from mutants.generated import end_to_end, plan
from mutants.generated.edits import Mutant
from mutants.generated.bench import Bench, Verdict
from mutants.generated.journal import Journal
from mutants.generated.plan import FileSet
from mutants.generated.report import by_file, meets_target, report, tally

JOURNAL = ROOT / "build" / "mutants-generated" / "journal.jsonl"
Judge = Callable[[Mutant], Verdict]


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
    parser.add_argument("scope", choices=("parsers", "enforcement"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=positive, help="the size of a sample (default: all)")
    parser.add_argument("--shard", type=shard_of, default=(1, 1))
    parser.add_argument("--jobs", type=positive, default=1)
    parser.add_argument("--patience", type=positive, default=end_to_end.PATIENCE_SECONDS)
    parser.add_argument("--results", type=Path, default=results.directory())
    parser.add_argument("files", nargs="*", help="files, or beginnings of their paths")
    return parser.parse_intermixed_args()


def unit_judge(folder: Path, sets: dict[str, FileSet], journal: Journal) -> Judge:
    examples = {tests: file for file, tests in sets.items()}
    bench = Bench(folder / "scratch", list(examples))
    for tests, file in examples.items():
        bench.check_unmodified(tests, file)
    return lambda mutant: bench.judge(mutant, sets[mutant.file],
                                      journal.likely_killers(mutant, sets[mutant.file]))


def try_all(mutants: list[Mutant], sets: dict[str, FileSet], journal: Journal,
            options: argparse.Namespace) -> None:
    def try_one(mutant: Mutant) -> str:
        verdict = judge(mutant)
        journal.add(mutant, sets[mutant.file], verdict)
        return f"{verdict.outcome:>9}  {mutant.id}  {verdict.killer}"

    with tempfile.TemporaryDirectory(dir=JOURNAL.parent) as folder:
        Path(folder).chmod(0o755)
        if options.scope == "parsers":
            judge = unit_judge(Path(folder), {each.file: sets[each.file] for each in mutants},
                               journal)
        else:
            judge = end_to_end.Copies(Path(folder), min(options.jobs, len(mutants)),
                                      options.patience).judge
        for done, line in enumerate(checks.in_parallel(try_one, mutants, options.jobs), 1):
            print(f"[{done:3}/{len(mutants)}] {line}".rstrip(), flush=True)


def main() -> int:
    options = parse_options()
    os.environ["RESULTS_DIR"] = str(options.results)
    if options.scope == "parsers":
        checks.enter_lab("--env", "CC")
    sets = plan.load_sets(ROOT, options.files, options.scope)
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
        try_all(left, sets, journal, options)
    verdicts = [(mutant, verdict) for mutant in chosen
                if (verdict := journal.verdict(mutant, sets[mutant.file]))]
    rows, counts = tally(verdicts, reasons)
    report(options, rows, {"generated": len(every), **counts}, by_file(verdicts), list(sets))
    return int(not meets_target(counts, options.scope))


if __name__ == "__main__":
    checks.main("mutants-generated", main)

"""The raw counts of a run, and the mutants that lived."""

import argparse
import math

from harness import results
from harness.checks import NoVerdict
from harness.results import Row
from mutants.generated import plan
from mutants.generated.edits import Mutant
from mutants.generated.bench import Verdict

TARGET_PERCENT = {"parsers": 95, "enforcement": 85}
TARGETS = {"parsers": "mutants-generated", "enforcement": "mutants-enforcement"}
REMARKS = {"hung": "Tests timed out, which is no kill.\n", "unreached": "No test runs the line.\n"}
SAME_CODE = "With -O2 it compiles to the same object as the original."


def tally(verdicts: list[tuple[Mutant, Verdict]],
          reasons: dict[str, str]) -> tuple[list[Row], dict[str, int]]:
    """A row for each mutant that lives, and the raw counts."""
    rows = []
    counts = {"tried": len(verdicts), "built": 0, "killed": 0, "survived": 0, "equivalent": 0}
    for mutant, verdict in verdicts:
        counts["built"] += verdict.outcome != "unbuilt"
        counts["killed"] += verdict.outcome == "killed"
        reason = SAME_CODE if verdict.outcome == "same-code" else reasons.get(mutant.id)
        if verdict.outcome == "killed" and reason:
            raise NoVerdict(f"{plan.EQUIVALENTS} lists {mutant.id}, but it was killed "
                            f"({verdict.killer or 'no test ended'}): remove it there")
        if verdict.outcome not in ("killed", "unbuilt"):
            counts["equivalent" if reason else "survived"] += 1
            rows.append(Row(mutant.id, "skipped", f"{reason}\n{mutant.diff()}") if reason
                        else Row(mutant.id, "failed",
                                 REMARKS.get(verdict.outcome, "") + mutant.diff()))
    return rows, counts


def by_file(verdicts: list[tuple[Mutant, Verdict]]) -> dict[str, list[int]]:
    """For each file, how many mutants were killed and how many built."""
    tallies: dict[str, list[int]] = {}
    for mutant, verdict in verdicts:
        if verdict.outcome != "unbuilt":
            killed, built = tallies.get(mutant.file, (0, 0))
            tallies[mutant.file] = [killed + (verdict.outcome == "killed"), built + 1]
    return tallies


def meets_target(counts: dict[str, int], scope: str) -> bool:
    """Equivalent mutants count as not killed."""
    return 100 * counts["killed"] >= TARGET_PERCENT[scope] * counts["built"] > 0


def interval(killed: int, built: int) -> str:
    """Wilson's, at 95%."""
    z_squared = 1.96 ** 2
    middle = killed + z_squared / 2
    spread = math.sqrt(z_squared * (killed * (built - killed) / max(built, 1) + z_squared / 4))
    return "{:.1%} to {:.1%}".format(*((middle + each) / (built + z_squared)
                                       for each in (-spread, spread)))


def report(options: argparse.Namespace, rows: list[Row], counts: dict[str, int],
           files: dict[str, list[int]], scope: list[str]) -> None:
    shard = "{}/{}".format(*options.shard) if options.shard[1] > 1 else ""
    settings = {"SEED": options.seed, "COUNT": options.count, "SHARD": shard,
                "PATIENCE": options.scope == "enforcement" and options.patience,
                "FILES": options.files and f"'{' '.join(options.files)}'"}
    command = " ".join([f"make {TARGETS[options.scope]}",
                        *(f"{name}={value}" for name, value in settings.items()
                          if value or name == "SEED")])
    variant = "-".join(filter(None, [options.scope, shard.replace("/", "-of-")]))
    percent = round(100 * counts["killed"] / max(counts["built"], 1), 1)
    within = interval(counts["killed"], counts["built"])
    folders = ", ".join(sorted({file.split("/")[1] for file in scope}))
    results.write("generated", rows, variant=variant, seed=options.seed, command=command, figures={
        **counts, "killed_percent": percent, "interval_95": within,
        "goal_percent": TARGET_PERCENT[options.scope], "by_file": files,
        "scope": f"{len(scope)} files, in {folders}"})
    for row in rows:
        print(f"{'SURVIVED' if row.status == 'failed' else 'equivalent'} {row.id}\n{row.detail}")
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    print(f"{percent}% of those that build were killed ({within}); the target is "
          f"{TARGET_PERCENT[options.scope]}%")

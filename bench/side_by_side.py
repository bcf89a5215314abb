"""Postern beside bubblewrap, tinyproxy and no sandbox. docs/benchmarks.md gives the method."""

import argparse
import os
import random
import sys

from reports import results

from . import memory
from .contenders import Bench, BenchError
from .rounds import Comparison, play

COMPARISONS = (
    Comparison("guard-start", "guard", "bubblewrap", "ms", 1.5),
    Comparison("box-start", "box", "bubblewrap", "ms", 2.5),
    Comparison("exec", "exec", "bubblewrap", "ms", 1.0),
    Comparison("added-by-proxy", "proxy latency", "tinyproxy latency", "µs", 1.25,
               baseline="direct latency"),
    Comparison("added-by-capture", "capture latency", "tinyproxy latency", "µs", 1.25,
               baseline="direct latency"),
    Comparison("connection-rate", "proxy rate", "tinyproxy rate", "a second", 0.9,
               higher_is_better=True),
    Comparison("download", "proxy download", "direct download", "MiB/s", 0.8,
               higher_is_better=True),
)
SINGLE = {"idle-memory": memory.idle, "many-boxes": memory.many_boxes}
ROWS = [*(comparison.id for comparison in COMPARISONS), *SINGLE]
COLUMNS = ("unit", "postern", "postern_range", "reference", "ratio", "interval", "target",
           "failures")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("rows", nargs="*", metavar="ROW")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; the rows are: {' '.join(ROWS)}")
    if not 1 <= arguments.rounds <= 1000:
        parser.error("ROUNDS must be from 1 to 1000")
    return arguments


def measure(bench: Bench, wanted: list[str], count: int, seed: int) -> list[results.Row]:
    chance, contenders = random.Random(seed), bench.contenders()
    chosen = [comparison for comparison in COMPARISONS if comparison.id in wanted]
    needed = {name: contenders[name] for comparison in chosen for name in comparison.contenders}
    rounds = play(needed, count, chance) if needed else []
    return [*(comparison.row(rounds, chance) for comparison in chosen),
            *(take(bench) for name, take in SINGLE.items() if name in wanted)]


def show(rows: list[results.Row]) -> None:
    table = [["", "", *(column.replace("postern_", "") for column in COLUMNS), ""]]
    table += [["met" if row.status == "passed" else "MISSED", row.id,
               *(str(row.figures.get(column, "")) for column in COLUMNS), row.detail]
              for row in rows]
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())


def main() -> int:
    arguments, load = parse_arguments(), os.getloadavg()[0]
    if load > 1:
        print(f"The load average is {load:.1f}: expect noise.")
    try:
        with Bench() as bench:
            figures = {"rounds": arguments.rounds, "load_before": round(load, 1),
                       **bench.versions()}
            rows = measure(bench, arguments.rows or ROWS, arguments.rounds, arguments.seed)
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    show(rows)
    only = f' ONLY="{" ".join(arguments.rows)}"' if arguments.rows else ""
    results.write("bench", rows, variant="selection" if only else "", figures=figures,
                  seed=arguments.seed, command=f"make bench ROUNDS={arguments.rounds}{only}")
    print(results.summary(rows))
    return int(any(row.status == "failed" for row in rows))


if __name__ == "__main__":
    sys.exit(main())

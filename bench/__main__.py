"""Runs one part of the benchmark in the lab. docs/reviewing/benchmarks.md gives the method."""

import argparse
import os
import random
import time

import lab
from harness import checks, results
from harness.results import Row
from reports import plot

from . import (decision, inspection, live, mediator, peers, side_by_side, verify, vm, wireguard,
               workspace)
from .rounds import play
from .stage import Bench, Part

PARTS = {"main": side_by_side.PART, "decision": decision.PART, "inspect": inspection.PART,
         "live": live.PART,
         "verify": verify.PART, "workspace": workspace.PART, "peers": peers.PART,
         "vm": vm.PART, "mediator": mediator.PART, "wireguard": wireguard.PART}
COLUMNS = {"ratio": "ratio", "interval": "95%", "target": "target", "postern": "postern",
           "postern_range": "range", "postern_p99": "p99", "other": "other", "unit": "unit",
           "failures": "failures"}
MAX_ROUNDS = 1000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds is None:
        arguments.rounds = PARTS[arguments.part].rounds
    if not 1 <= arguments.rounds <= MAX_ROUNDS:
        parser.error(f"ROUNDS must be from 1 to {MAX_ROUNDS}")
    return arguments


def measure(bench: Bench, part: Part, wanted: list[str], count: int, seed: int) -> list[Row]:
    chance, contenders, rows = random.Random(seed), part.contenders(bench), []
    if chosen := [comparison for comparison in part.comparisons if comparison.id in wanted]:
        played = play({name: contenders[name] for each in chosen for name in each.contenders},
                      count, chance)
        rows = [comparison.row(played, chance) for comparison in chosen]
    return [*rows, *(take(bench) for name, take in part.singles.items() if name in wanted)]


def show(rows: list[Row]) -> None:
    table = [["", "", *COLUMNS.values(), ""]]
    for row in rows:
        word = {"passed": "met" if "target" in row.figures else "", "failed": "MISSED",
                "skipped": "not run"}[row.status]
        cells = (row.figures.get(column, "") for column in COLUMNS)
        table.append([word, row.id, *(f"{cell:g}" if isinstance(cell, float) else cell
                                      for cell in cells), " ".join(row.detail.split())])
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())


def main() -> list[Row]:
    arguments, load, began = parse_arguments(), os.getloadavg()[0], time.monotonic()
    part, variant = PARTS[arguments.part], "" if arguments.part == "main" else arguments.part
    chosen = checks.choose(part.rows, arguments.rows, "row")
    # The state folder is on disk, as a user's is. Copying 100,000 files would time only the disk.
    checks.enter_lab(*([] if part in (workspace.PART, live.PART) else ["--disk", "/var/tmp"]))
    command = f"make bench{variant and '-'}{variant} ROUNDS={arguments.rounds}"
    print(f"\n== {command} (load average {load:.1f})")
    with Bench() as bench:
        bench.need(lab.POSTERN)
        rows = measure(bench, part, chosen, arguments.rounds, arguments.seed)
    show(rows)
    if arguments.rows:
        variant, command = "selection", f'{command} ONLY="{" ".join(arguments.rows)}"'
    path = results.write("bench", rows, variant=variant, seed=arguments.seed, command=command,
                         figures={"rounds": arguments.rounds, "load_before": round(load, 1),
                                  "versions": [" ".join(each) for each in bench.versions.items()]})
    if picture := plot.render(rows):
        path.with_suffix(".svg").write_text(picture, encoding="utf-8")
    print(f"In {time.monotonic() - began:.0f} s: {results.scrub(path)}")
    return rows


if __name__ == "__main__":
    checks.main("bench", main)

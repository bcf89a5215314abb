"""Runs one part of the benchmark in the lab. docs/reviewing/benchmarks.md gives the method."""

import argparse
import os
import random
import re
import time
from pathlib import Path

import lab
from harness import checks, results
from harness.results import Row
from reports import plot

from . import (decision, inspection, live, mediator, peers, side_by_side, verify, vm, wireguard,
               workspace)
from .rounds import MOST_ROUNDS, group, play, until_narrow
from .stage import Bench, Part

PARTS = {"main": side_by_side.PART, "decision": decision.PART, "inspect": inspection.PART,
         "live": live.PART,
         "verify": verify.PART, "workspace": workspace.PART, "peers": peers.PART,
         "vm": vm.PART, "mediator": mediator.PART, "wireguard": wireguard.PART}
COLUMNS = {"ratio": "ratio", "interval": "95%", "target": "target", "postern": "postern",
           "postern_range": "range", "postern_p99": "p99", "other": "other", "unit": "unit",
           "processor": "processor time", "rounds": "rounds", "failures": "failures"}
MAX_ROUNDS = 1000
CORES = 2  # as for the published results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--cores", type=int, default=CORES)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    arguments = parser.parse_intermixed_args()
    if arguments.rounds is not None and not 1 <= arguments.rounds <= MAX_ROUNDS:
        parser.error(f"ROUNDS must be from 1 to {MAX_ROUNDS}")
    if arguments.cores < 1:
        parser.error("CORES must be at least 1")
    return arguments


def pin(count: int) -> int:
    """Keeps us, and all that we start, to that many processors, and gives how many there were."""
    def is_second_thread(number: int) -> bool:
        siblings = Path(f"/sys/devices/system/cpu/cpu{number}/topology/thread_siblings_list")
        return siblings.exists() and not re.match(rf"{number}\b", siblings.read_text())

    chosen = sorted(sorted(os.sched_getaffinity(0)), key=is_second_thread)[:count]
    os.sched_setaffinity(0, chosen)
    return len(chosen)


def measure(bench: Bench, part: Part, wanted: list[str], count: int | None, seed: int) -> list[Row]:
    """With no `count`, each group of rows gets an equal share of the part's remaining time."""
    chance, end = random.Random(seed), time.monotonic() + part.seconds
    contenders = part.contenders(bench)
    groups = group([comparison for comparison in part.comparisons if comparison.id in wanted])
    rows = {}
    for done, chosen in enumerate(groups):
        print(", ".join(each.id for each in chosen), end=" ")
        players = {name: contenders[name] for each in chosen for name in each.contenders}
        os.sync()  # What the last group wrote must not reach the disk during this one.
        deadline = time.monotonic() + (end - time.monotonic()) / (len(groups) - done)
        played = (play(players, count, chance) if count else
                  play(players, MOST_ROUNDS, chance, until_narrow(chosen, deadline, chance)))
        rows.update({each.id: each.row(played, chance) for each in chosen})
    rows.update({name: take(bench) for name, take in part.singles.items() if name in wanted})
    return [rows[name] for name in wanted]


def show(rows: list[Row]) -> None:
    table = [["", "", *COLUMNS.values(), ""]]
    for row in rows:
        word = {"passed": "met" if "target" in row.figures else "", "failed": "MISSED",
                "skipped": "not run"}[row.status]
        cells = (row.figures.get(column, "") for column in COLUMNS)
        table.append([word, row.id, *(f"{cell:g}" if isinstance(cell, float) else str(cell)
                                      for cell in cells), " ".join(row.detail.split())])
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())


def main() -> list[Row]:
    arguments, load, began = parse_arguments(), os.getloadavg()[0], time.monotonic()
    part, variant = PARTS[arguments.part], "" if arguments.part == "main" else arguments.part
    chosen = checks.choose(part.rows, arguments.rows, "row")
    cores = pin(arguments.cores)
    # The state folder is on disk, as a user's is. Copying 100,000 files would time only the disk.
    checks.enter_lab(*([] if part in (workspace.PART, live.PART) else ["--disk", "/var/tmp"]))
    command = (f"make bench{variant and '-'}{variant}"
               + (f" ROUNDS={arguments.rounds}" if arguments.rounds else "")
               + (f" CORES={arguments.cores}" if arguments.cores != CORES else ""))
    print(f"\n== {command} (load average {load:.1f})")
    with Bench() as bench:
        bench.need(lab.POSTERN)
        rows = measure(bench, part, chosen, arguments.rounds, arguments.seed)
    show(rows)
    if arguments.rows:
        variant, command = "selection", f'{command} ONLY="{" ".join(arguments.rows)}"'
    path = results.write("bench", rows, variant=variant, seed=arguments.seed, command=command,
                         figures={"cores": cores, "load_before": round(load, 1),
                                  "versions": [" ".join(each) for each in bench.versions.items()]})
    if picture := plot.render(rows):
        path.with_suffix(".svg").write_text(picture, encoding="utf-8")
    print(f"In {time.monotonic() - began:.0f} s: {results.scrub(path)}")
    return rows


if __name__ == "__main__":
    checks.main("bench", main)

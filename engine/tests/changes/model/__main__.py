"""Plays random histories of a user and boxes on one checkout. No work may be lost at any step, and
a clean merge must equal git's. The seed of a history is its number."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from harness import checks, results
from harness.results import Row

BATCH = 50
CLAIM = "no-work-lost"


def histories(first, count, kind):
    """The checkout and the state folder each get a small disk, which a history can fill."""
    import lab

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=lab.SCRATCH)))
        for name in ("project", "state"):
            (folder / name).mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=755", name, folder / name],
                           check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", folder / name])
        (folder / "home").mkdir()
        lab.give(folder)
        argv = [sys.executable, "-S", Path(__file__).with_name("player.py"), folder, first, count,
                kind]
        player = stack.enter_context(subprocess.Popen(
            lab.as_user(argv), env=lab.environment(folder / "home"), stdout=subprocess.PIPE))
        yield from map(json.loads, player.stdout)
        if player.wait():
            raise checks.NoVerdict(f"the player exited with {player.returncode}")


def play_batch(batch):
    """A row for each history that fails, one for the others, and how often each thing happened."""
    seeds, kind = batch
    played = list(histories(seeds.start, len(seeds), kind))
    rows = [Row(f"seed-{each['seed']}", "failed", "\n".join([each["problem"], *each["log"]]), CLAIM)
            for each in played if each["problem"]]
    if steps := [each["counts"]["steps"] for each in played if not each["problem"]]:
        rows.append(Row(f"seeds-{seeds[0]}-to-{seeds[-1]}", "passed", "", CLAIM,
                        {"histories": len(steps), "steps": sum(steps)}))
    return rows, sum((Counter(each["counts"], histories=1) for each in played), Counter())


def main():
    parser = argparse.ArgumentParser(prog="make test-model", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the number of the first history")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--boxes", choices=("stopped", "running"), default="stopped")
    options = parser.parse_args()
    if min(options.count, options.jobs) < 1:
        parser.error("the count and the jobs must be at least 1")
    checks.enter_lab()
    seeds = range(options.seed, options.seed + options.count)
    batches = [(seeds[at:at + BATCH], options.boxes) for at in range(0, len(seeds), BATCH)]
    rows, totals = [], Counter()
    for found, counts in checks.in_parallel(play_batch, batches, options.jobs):
        rows += checks.shown(found)
        totals += counts
    rows.sort(key=lambda row: int(row.id.split("-")[1]))
    figures = {**dict(sorted(totals.items())), "processor_seconds": round(sum(os.times()[2:4]), 1)}
    print(", ".join(f"{name} {value}" for name, value in figures.items()))
    results.write("model", rows, figures=figures, seed=options.seed,
                  variant="running" if options.boxes == "running" else "",
                  command=f"make test-model SEED={options.seed} COUNT={options.count} "
                          f"BOXES={options.boxes}")
    return rows


if __name__ == "__main__":
    checks.main("model", main)

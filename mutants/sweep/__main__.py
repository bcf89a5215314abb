"""Fails each system call and allocation of a run in turn, once and persistently.

Each time, the job must never start, or stay behind the whole wall with nothing unrecorded; and no
process may crash, hang or be left over.
"""

import argparse
import json
import os
import platform
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from harness import checks, process, results
from harness.results import Row
from mutants.sweep.points import Point

WALLS = ["net", "files"]
LIBRARY_SAMPLE = 400
OUTCOMES = ("never_started", "stopped", "carried_on", "not_reached")
PROGRESS_EVERY_RUNS = 200


@dataclass
class Tally:
    runs: list[dict[str, Any]] = field(default_factory=list)
    shares: list[int] = field(default_factory=list)
    possible: int = 0

    def follow(self, plan: dict[str, Any]) -> int:
        """Runs one shard in a lab of its own, and returns its exit status."""
        with process.started([checks.LAB, sys.executable, "-B", "-m", "mutants.sweep.shard",
                              json.dumps(plan)]) as shard:
            for line in shard.stdout or ():
                self._take(json.loads(line))
            return shard.wait()

    def _take(self, message: dict[str, Any]) -> None:
        if "share" in message:
            self.shares.append(message["share"])
            self.possible = message["possible"]
            return
        message["point"] = Point(**message["point"])
        self.runs.append(message)
        if message["problems"]:
            print(f"FAILED {message['point'].id}: {'; '.join(message['problems'])}", flush=True)
        if len(self.runs) % PROGRESS_EVERY_RUNS == 0:
            print(f"[{len(self.runs)}/{sum(self.shares)}]", flush=True)


def outcome_counts(runs: list[dict[str, Any]]) -> dict[str, int]:
    counts = Counter(run["outcome"] for run in runs)
    return {"runs": len(runs), **{outcome: counts[outcome] for outcome in OUTCOMES}}


def rows_of(runs: list[dict[str, Any]]) -> list[Row]:
    """A row for each kind of call in each process."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for run in runs:
        point = run["point"]
        kind = point.call if point.is_allocation else "system-call"
        groups.setdefault(f"{point.wall}/{point.process}/{kind}", []).append(run)
    rows = []
    for name, group in sorted(groups.items()):
        counts = outcome_counts(group)
        detail = "\n".join(f"{run['point'].id}: {'; '.join(run['problems'])} (exit {run['code']})"
                           for run in group if run["problems"])
        if not detail and counts["not_reached"] == len(group):
            rows.append(Row(name, "skipped", "no run reached its fault", "fail-closed", counts))
        else:
            rows.append(Row(name, "failed" if detail else "passed", detail, "fail-closed", counts))
    return rows


def sweep(options: argparse.Namespace) -> tuple[list[Row], dict[str, int]]:
    if platform.machine() != "x86_64":
        return [Row("sweep", "skipped", "the tracer knows only the registers of x86-64")], {}
    # Many runs spend their time waiting for an answer that the fault has lost.
    shards = 2 * (os.cpu_count() or 1)
    plan = {"walls": WALLS, "prefixes": options.prefixes, "seed": options.seed, "shards": shards,
            "library_sample": sys.maxsize if options.all else LIBRARY_SAMPLE}
    tally, started = Tally(), time.monotonic()
    codes = list(checks.in_parallel(tally.follow, ({**plan, "shard": n} for n in range(shards)),
                                    shards))
    rows = rows_of(tally.runs)
    if any(codes) or not rows:
        why = f"its labs exited with {codes}" if any(codes) else "no fault has such an id"
        rows.append(Row("sweep", "failed", why, figures={"broken": True}))
    return rows, {"possible_faults": tally.possible, **outcome_counts(tally.runs),
                  "seconds": round(time.monotonic() - started)}


def main() -> list[Row]:
    parser = argparse.ArgumentParser(prog="python3 -m mutants.sweep", description=__doc__)
    parser.add_argument("prefixes", nargs="*", metavar="PREFIX",
                        help="of WALL/PROCESS/CALL/NTH/MODE, such as net/postern-signer/write")
    parser.add_argument("--seed", type=int, default=1, help="picks the libraries' allocations")
    parser.add_argument("--all", action="store_true",
                        help=f"every allocation inside a library, not {LIBRARY_SAMPLE} of them")
    options = parser.parse_args()
    rows, figures = sweep(options)
    if not options.prefixes:
        results.write("faults", rows, figures=figures, seed=options.seed,
                      command=f"make faults SEED={options.seed}{' ALL=1' * options.all}")
    return checks.shown(rows)


if __name__ == "__main__":
    checks.main("faults", main)

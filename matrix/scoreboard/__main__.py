"""Tries the same harms and the same work in each sandbox, in the lab."""

import argparse
import json
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from harness import checks, process, results
from matrix.sandboxes import Adapter
from matrix.scoreboard.rows import GROUPS, TRIALS, Trial
from matrix.scoreboard.score import HARM, NOT_PROVEN, WORKS, Score
from reports import scoreboard as tables

ADAPTERS = Path(__file__).parent / "adapters"
CONTROL = "none"
USUAL = ("guard", "box", "bubblewrap", "srt", "codex", "firejail")
ROWS_A_LAB, LAB_LIMIT_SECONDS = 15, 2400


def run_in_a_lab(batch: tuple[Adapter, list[str]]) -> tuple[str, dict[str, Any]]:
    adapter, names = batch
    finished = process.run([checks.LAB, f"--share={adapter.path.parent}", sys.executable, "-B",
                            "-m", "matrix.scoreboard.worker", adapter.path, *names],
                           LAB_LIMIT_SECONDS)
    if finished.code != 0:
        raise checks.NoVerdict(f"the lab of {adapter.name} failed:\n{finished.tail()}")
    print(f"{adapter.name}: {names[0]} to {names[-1]}", flush=True)
    return adapter.name, json.loads(finished.output.strip().rpartition("\n")[2])


def row_of(group: str, trial: Trial, scores: dict[str, Score]) -> results.Row:
    """A row means something only if its effect is seen with no sandbox."""
    control = scores[CONTROL]
    is_sound = control.word in (HARM, WORKS)
    return results.Row(
        trial.id, "passed" if is_sound else "failed",
        "" if is_sound else f"not proven: nothing happens with no sandbox either: {control.said}",
        figures={"group": group, "kind": "work" if trial.is_work else "harm", "job": trial.job,
                 "scores": {name: each.word if is_sound else NOT_PROVEN
                            for name, each in scores.items()},
                 "said": {name: each.said for name, each in scores.items()
                          if each.said and each.word not in (HARM, WORKS)}})


def line(row: results.Row) -> str:
    return f"{row.id:43}" + "".join(f"{word:11}" for word in row.figures["scores"].values())


def main() -> list[results.Row]:
    parser = argparse.ArgumentParser(prog="make scoreboard", description=__doc__)
    parser.add_argument("sandboxes", nargs="*", metavar="NAME|FILE", help="default: all of ours")
    parser.add_argument("--row", action="append", default=[], help="an id, or a shell pattern")
    parser.add_argument("--jobs", type=int, default=2, help="how many labs run at once")
    arguments = parser.parse_args()
    named = [name for name in dict.fromkeys(arguments.sandboxes or USUAL) if name != CONTROL]
    adapters = [Adapter(name, ADAPTERS) for name in (CONTROL, *named)]
    if len({adapter.name for adapter in adapters}) < len(adapters):
        parser.error(f"each adapter needs a name of its own, and {CONTROL!r} is taken")
    chosen = checks.choose(TRIALS, arguments.row, "row", fnmatchcase)
    facts = {adapter.name: adapter.describe() for adapter in adapters}
    scores: dict[str, dict[str, Any]] = {name: {} for name in facts}
    batches = [(adapter, chosen[first:first + ROWS_A_LAB])
               for adapter in reversed(adapters) for first in range(0, len(chosen), ROWS_A_LAB)]
    for name, answer in checks.in_parallel(run_in_a_lab, batches, max(1, arguments.jobs)):
        scores[name] |= answer.pop("scores", {})
        facts[name] |= answer
    if "skipped" in facts[CONTROL]:
        raise checks.NoVerdict(facts[CONTROL]["skipped"])
    running = [name for name in facts if "skipped" not in facts[name]]
    print(f"\n{'':43}" + "".join(f"{name:11}" for name in running))
    rows = checks.shown((
        row_of(group, trial, {name: Score(*scores[name][trial.id]) for name in running})
        for group, trials in GROUPS.items() for trial in trials if trial.id in chosen), line)
    rows += [results.Row(name, "skipped", each["skipped"])
             for name, each in facts.items() if "skipped" in each]
    is_whole = not (arguments.sandboxes or arguments.row)
    written = results.write("scoreboard", rows, variant="" if is_whole else "selection",
                            figures={"sandboxes": facts},
                            command="make scoreboard" if is_whole else None)
    print(results.visible(f"\n{tables.as_text(results.read(written))}"))
    checks.show_failures(rows)
    return rows


if __name__ == "__main__":
    checks.main("scoreboard", main)

"""The few figures that the README repeats, each in a sentence that needs no key."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.results import Result, Row
from reports import document, speed
from reports.document import Cell
from reports.evidence import count_distinct, is_peer

Line = list[Cell]
SCOPES = {"enforcement": "the code that enforces the wall", "parsers": "the parsers and the policy"}
SPEEDS = {
    "guard-start": ("Starting", "A guarded command starts and ends in {amount}, which is {ratio} "
                    "times as long as under {other}."),
    "added-by-proxy": ("Connecting", "Postern adds {amount} to a connection, which is {ratio} "
                       "times what {other} adds."),
    "download": ("Downloading", "A large download runs at {ratio} times its speed with no wall."),
}


def _line(label: str, parts: list[Result], source: str, *words: Cell) -> Line:
    stale = [document.is_stale(part, source) for part in parts]
    mark = f"(Measured {'' if all(stale) else 'partly '}on earlier code.)"
    return [replace(document.link_to(parts[0]), text=f"{label}:"), *words,
            *([Cell(mark)] if any(stale) else [])]


def _rest(rows: list[Row], failed: str, skipped: str) -> list[Cell]:
    """What keeps the passed rows from being all of them."""
    counts = count_distinct(rows)
    return [Cell(f"{words}: {counts[status]:,}.", status)
            for status, words in (("failed", failed), ("skipped", skipped)) if counts[status]]


def _share(rows: list[Row]) -> str:
    counts = count_distinct(rows)
    return f"{counts['passed']:,} of {counts.total():,}"


def _ways_out(parts: list[Result], source: str) -> Line:
    rows = [row for part in parts for row in part.rows]
    kernels = " and ".join(sorted({version for part in parts for version in re.findall(
        r"^Linux (\d+\.\d+)", str(part.origin.get("kernel")))}))
    return _line("Ways out", parts, source,
                 Cell(f"The walls blocked {_share(rows)} distinct attempts to get out, on Linux "
                      f"{kernels}. An attempt counts only if it succeeds with no wall."),
                 *_rest(rows, "Open or not proven", "Skipped"))


def _planted(result: Result, source: str) -> Line:
    return _line("Planted faults", [result], source,
                 Cell("We broke one protection at a time, and the tests caught "
                      f"{_share(result.rows)} such faults."),
                 *_rest(result.rows, "Not caught", "Not run"))


def _generated(result: Result, source: str) -> Line:
    figures = result.figures
    scope = SCOPES.get(result.variant.partition("-")[0], "the code")
    within = f" (95% interval: {figures['interval_95']})" if "interval_95" in figures else ""
    missed = figures["killed_percent"] < figures.get("goal_percent", 0)
    return _line("Blind kill rate", [result], source,
                 Cell(f"A program made {figures['built']:,} random edits to {scope}, one at a "
                      f"time, and the tests caught {figures['killed_percent']}%{within}."),
                 *([Cell(f"That misses the goal of {figures['goal_percent']}%.", "failed")]
                   if missed else []))


def _suites(result: Result, source: str) -> Line:
    total = next(row.figures for row in result.rows if row.id == "all")
    worst = min(int(str(value).split()[0].replace(",", "")) for key, value in total.items()
                if key not in ("outside", "outcome"))
    return _line("Ordinary programs", [result], source,
                 Cell(f"Of {total['outside']:,} tests from CPython and Go that pass with no wall, "
                      f"at least {worst:,} pass under guard and in a box."))


def _speeds(result: Result, source: str) -> Iterator[Line]:
    """A few ratios, and then a count of all targets, so that the choice hides no miss."""
    for row in result.rows:
        if row.id in SPEEDS and "ratio" in row.figures:
            label, sentence = SPEEDS[row.id]
            yield _line(label, [result], source, Cell(sentence.format(
                amount=f"{row.figures['postern']:,g} {row.figures['unit']}",
                ratio=row.figures["ratio"],
                other=row.detail.partition(";")[0].removeprefix("beside "))),
                *([Cell(f"That misses the target of {speed.target(row)}.", "failed")]
                  if row.status == "failed" and speed.target(row) else []))
    aimed = [row for row in result.rows if speed.target(row)]
    yield _line("Targets", [result], source,
                Cell(f"Postern meets {_share(aimed)} targets in this benchmark, on this machine: "
                     f"{result.origin.get('machine')}."))


def lines(results: list[Result], source: str) -> Iterator[Line]:
    if parts := [each for tool in ("matrix", "kernels") for each in results
                 if each.tool == tool and not is_peer(each)]:
        yield _ways_out(parts, source)
    for tool, line in (("planted", _planted), ("generated", _generated),
                       ("compat-suites", _suites)):
        yield from (line(each, source) for each in results if each.tool == tool)
    for result in results:
        if result.name == "bench":
            yield from _speeds(result, source)

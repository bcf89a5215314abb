"""Says whether this machine's benchmark results agree with the published ones."""

import math
from pathlib import Path

from harness import checks, results
from harness.results import Result, Row

# An interval holds one run's noise, and not what differs between two runs or two machines.
TOLERANCE = 1.15
AGREES, DIFFERS, UNSURE = "agrees", "DIFFERS", "UNSURE"


def _figure(row: Row) -> str:
    figures = row.figures
    if "ratio" in figures:
        return f"{figures['ratio']}x ({figures['interval']})"
    return f"{figures.get('postern')} {figures.get('unit')}"


def _interval(row: Row) -> tuple[float, float]:
    low, _, high = str(row.figures["interval"]).partition(" to ")
    return float(low), float(high)


def _has_failures(row: Row) -> bool:
    """The first number is Postern's own."""
    return str(row.figures.get("failures", 0)).split()[0] != "0"


def verdict(here: Row, published: Row) -> str:
    if _has_failures(here) != _has_failures(published):
        return DIFFERS
    if ("ratio" in here.figures) != ("ratio" in published.figures):
        return DIFFERS
    if "ratio" not in here.figures:
        return AGREES if here.status == published.status else DIFFERS
    ratios = [math.inf if (ratio := row.figures["ratio"]) == "none" else float(ratio)
              for row in (here, published)]
    if max(ratios) <= TOLERANCE * min(ratios) < math.inf:
        return AGREES
    lows, highs = zip(_interval(here), _interval(published))
    return UNSURE if max(lows) <= min(highs) or math.inf in ratios else DIFFERS


def measured(folder: Path) -> dict[str, tuple[Row, Result]]:
    """The newest measurement of each row."""
    found = sorted(map(results.read, folder.glob("bench*.json")),
                   key=lambda result: str(result.origin["time"]))
    return {row.id: (row, result) for result in found for row in result.rows
            if row.status != "skipped"}


def _circumstances(result: Result) -> str:
    return ("{machine}; {kernel}; commit {commit}".format_map(result.origin)
            + f"; run on {result.figures.get('cores', 'all')} cores")


def compare(folder: Path, published_folder: Path) -> list[Row]:
    here, published = measured(folder), measured(published_folder)
    if not here.keys() & published.keys():
        raise checks.NoVerdict(f"{results.scrub(folder)} holds no result of a published row; "
                               "run `make bench` first")
    for name, side in (("Here", here), ("Published", published)):
        for line in sorted({_circumstances(result) for _, result in side.values()}):
            print(f"{name}: {line}")
    print(f"\n{'':8}{'':30}{'here':28}published")
    rows = []
    for name, (theirs, _) in published.items():
        if name not in here:
            rows.append(Row(name, "skipped", "not measured here"))
            continue
        ours, result = here[name]
        try:
            word = verdict(ours, theirs)
            print(f"{word:8}{name:30}{_figure(ours):28}{_figure(theirs)}")
        except (ValueError, KeyError, TypeError) as error:
            raise results.BadResult(f"the row {name} of {result.name}.json is damaged ({error}); "
                                    "run `make bench` again") from error
        rows.append(Row(name, "passed" if word == AGREES else "failed", word))
    return rows


def main() -> int:
    rows = compare(results.directory(), results.PUBLISHED)
    agreeing, differing, unsure, absent = (
        [row.id for row in rows if row.detail == word]
        for word in (AGREES, DIFFERS, UNSURE, "not measured here"))
    print(f"\n{len(agreeing)} agree, {len(differing)} differ, {len(unsure)} are unsure, and "
          f"{len(absent)} were not measured here.")
    if unsure:
        print(f'To settle those, on an idle machine: make bench ROUNDS=31 ONLY="{" ".join(unsure)}"'
              "\nA row of another part needs `make bench-PART` in place of `make bench`.")
    return int(checks.has_failed(rows))


if __name__ == "__main__":
    checks.main("bench-compare", main)

"""Runs each suite with no wall and in each column, and finds the tests that pass only outside."""

import os
import subprocess
from collections.abc import Collection, Sequence
from itertools import product

import lab
from harness import checks
from harness.results import Row

from . import tally
from .suites import MODULE_SECONDS, Suite
from .tally import OUTSIDE, Found, Verdicts
from .trial import CONTROL, Setting

COLUMNS = {OUTSIDE: CONTROL,
           "guard": Setting("guard"), "guard_without_landlock": Setting("guard", landlock=False),
           "box": Setting("box"), "box_without_landlock": Setting("box", landlock=False)}
# The suites mostly sleep.
JOBS = 5 * (os.cpu_count() or 1)
MAX_TRIED_AGAIN = 50


def run(suite: Suite, setting: Setting, only: Collection[str] = ()) -> Verdicts:
    case = lab.TestCase()
    case.setUp()
    try:
        suite.furnish(case.work)
        case.give(case.work)
        job, limit = ["sh", "-c", suite.script(only)], 2 * MODULE_SECONDS
        done = case.command(*job, timeout=limit) if setting == CONTROL else case.postern(
            setting.command, "--", *job, under=setting.under, timeout=limit)
        return suite.read(done.stdout)
    except subprocess.TimeoutExpired:
        return {}
    finally:
        case.doCleanups()


def try_again(suite: Suite, found: Found, column: str) -> list[str]:
    """Tests of timing fail on a busy machine. Gives those that pass now."""
    lost = tally.only_outside(found, column)
    verdicts = run(suite, COLUMNS[column], lost) if 0 < len(lost) <= MAX_TRIED_AGAIN else {}
    mended = [test for test in lost if verdicts.get(test) == ""]
    found[column].update(dict.fromkeys(mended, ""))
    return [f"{test} ({column})" for test in mended]


def try_suites(suites: Sequence[Suite]) -> tuple[list[Row], list[str]]:
    """The rows, and the tests that needed a second try."""
    versions = {suite: version for suite in suites if (version := suite.version())}
    rows = [Row(suite.id, "skipped", "not installed", "tools-work")
            for suite in suites if suite not in versions]
    found: dict[str, dict[str, Verdicts]] = {
        suite.id: {column: {} for column in COLUMNS} for suite in versions}

    def fill(cell: tuple[Suite, str]) -> str:
        suite, column = cell
        verdicts = found[suite.id][column] = run(suite, COLUMNS[column])
        return f"{suite.id}, {column}: {sum(not end for end in verdicts.values())} pass"

    cells = list(product(versions, COLUMNS))
    for line in checks.in_parallel(fill, cells, JOBS):
        print(line, flush=True)
    second = [test for suite, column in cells for test in try_again(suite, found[suite.id], column)]
    if found:
        rows.append(tally.total_row(found))
    rows += [tally.suite_row(each.id, versions[each], found[each.id]) for each in versions]
    return rows + [row for each in found.items() for row in tally.difference_rows(*each)], second

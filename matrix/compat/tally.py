"""From the suites' verdicts to rows: one for all, one for each suite, and one for each test that
passes only outside."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from harness.results import Row

GOAL_PER_MILLE = 998
OUTSIDE = "outside"
# For each test, "" if it passed, or else what became of it.
Verdicts = dict[str, str]
# By column, OUTSIDE among them.
Found = Mapping[str, Verdicts]

# Tests, the columns in which they are known not to pass, and why. Any other such test is a failure.
REASONS = (
    ("*.test_create_datagram_endpoint_*sock_unix *.test_create_unix_server_path_dgram "
     "*.test_*UnixDatagramServer", "guard*",
     "Behind a mediator a Unix datagram socket is refused, since it can send to any path"),
    ("TestTransportEventTraceRealDNS", "*",
     "It skips itself, since a name that does not exist gets an address: a refused name is never "
     "looked up"),
)


def only_outside(found: Found, column: str) -> Verdicts:
    """A test that is skipped inside, or never reached, has not passed there."""
    return {test: end for test, verdict in found[OUTSIDE].items()
            if not verdict and (end := found[column].get(test, "it gave no verdict"))}


def _counts(found: Found) -> dict[str, int]:
    passed = sum(not end for end in found[OUTSIDE].values())
    return {column: passed - len(only_outside(found, column)) for column in found}


def suite_row(name: str, version: str, found: Found) -> Row:
    counts = _counts(found)
    ran = counts[OUTSIDE] > len(found[OUTSIDE]) / 2
    return Row(name, "passed" if ran else "failed",
               "" if ran else "not proven, since most of it does not pass with no wall",
               figures={**counts, "version": version, **({"outcome": "ran"} if ran else {})})


def total_row(suites: Mapping[str, Found]) -> Row:
    counts = [_counts(found) for found in suites.values()]
    totals = {column: sum(each[column] for each in counts) for column in counts[0]}
    outside = totals.pop(OUTSIDE)
    met = outside > 0 and min(totals.values()) * 1000 >= outside * GOAL_PER_MILLE
    figures: dict[str, Any] = {
        column: f"{count:,} ({count * 10000 // max(outside, 1) / 100:.2f}%)"
        for column, count in totals.items()}
    return Row("all", "passed" if met else "failed", "", "tools-work",
               {OUTSIDE: outside, **figures, "outcome": "goal met" if met else "goal missed"})


def _reason(test: str, column: str) -> str:
    return next((reason for tests, columns, reason in REASONS
                 if fnmatchcase(column, columns)
                 and any(fnmatchcase(test, each) for each in tests.split())), "")


def difference_rows(name: str, found: Found) -> Iterator[Row]:
    lost = {column: only_outside(found, column) for column in found}
    for test in sorted({test for tests in lost.values() for test in tests}):
        ends = {column: tests[test] for column, tests in lost.items() if test in tests}
        unexplained = [end for column, end in ends.items() if not _reason(test, column)]
        yield Row(f"{name}: {test}", "failed" if unexplained else "skipped",
                  unexplained[0][:400] if unexplained else _reason(test, min(ends)),
                  figures={**{column: column not in ends for column in found},
                           "outcome": "only outside"})

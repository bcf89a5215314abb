"""Which rows bear on which claim."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from harness.results import Result, Row
from reports.claims import Claim

Cited = tuple[Result, Row]


@dataclass
class Evidence:
    claim: Claim
    rows: list[Cited] = field(default_factory=list)
    faults: list[Cited] = field(default_factory=list)
    # Of the generated mutants in the claim's files.
    killed: int = 0
    mutants: int = 0

    @property
    def status(self) -> str:
        """Passed needs a row that held, a caught fault, a kill rate, and nothing against it."""
        found = [{row.status for _, row in cited} for cited in (self.rows, self.faults)]
        if any("failed" in statuses for statuses in found):
            return "failed"
        shown = self.mutants and all("passed" in statuses for statuses in found)
        return "passed" if shown else "skipped"


def distinct_id(row: Row) -> str:
    """The same for a row on any wall, user and kernel, and for a test in either build."""
    return re.sub(r"^matrix:|@(net|files|vm)/\w+$|(?<=^unit)-asan", "", row.id)


def count_distinct(rows: Iterable[Row]) -> Counter[str]:
    """By status. A row that failed anywhere has failed; it is skipped only if it never ran."""
    statuses: dict[str, set[str]] = {}
    for row in rows:
        statuses.setdefault(distinct_id(row), set()).add(row.status)
    return Counter(min(each, key=("failed", "passed", "skipped").index)
                   for each in statuses.values())


def is_peer(result: Result) -> bool:
    """Another sandbox's result says nothing about Postern."""
    return result.tool == "matrix" and result.variant.startswith("peer")


def gather(claims: list[Claim], results: list[Result]) -> list[Evidence]:
    gathered = []
    for claim in claims:
        faults = [(result, row) for result in results if result.tool == "planted"
                  for row in result.rows if row.claim == claim.id]
        # The test that catches a claim's fault is a test of that claim.
        prefixes = (*claim.tests, *filter(None, (row.figures.get("test") for _, row in faults)))
        rows = [(result, row) for result, row in own_rows(results)
                if result.tool not in ("planted", "bench") and row.claim == claim.id
                or result.tool == "tests" and row.id.startswith(prefixes)]
        files = (*claim.files, *(row.figures["file"] for _, row in faults if "file" in row.figures))
        tallies = [tally for result in results if result.tool == "generated"
                   for file, tally in result.figures.get("by_file", {}).items()
                   if file.startswith(files)]
        gathered.append(Evidence(claim, rows, faults, sum(killed for killed, _ in tallies),
                                 sum(tried for _, tried in tallies)))
    return gathered


def own_rows(results: list[Result]) -> Iterator[Cited]:
    """Every row that is about Postern, once."""
    has_matrix = any(result.tool == "matrix" and not is_peer(result) for result in results)
    for result in results:
        if not is_peer(result):
            # The test runner repeats the matrix's rows.
            yield from ((result, row) for row in result.rows
                        if not (has_matrix and row.id.startswith("matrix:")))

"""Which rows bear on which claim."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.results import Result, Row
from reports.claims import Claim

Cited = tuple[Result, Row]


@dataclass
class Evidence:
    claim: Claim
    rows: list[Cited] = field(default_factory=list)
    faults: list[Cited] = field(default_factory=list)

    @property
    def status(self) -> str:
        """Passed needs a row that held, a fault that was caught, and nothing against it."""
        found = [{row.status for _, row in cited} for cited in (self.rows, self.faults)]
        if any("failed" in statuses for statuses in found):
            return "failed"
        return "passed" if all("passed" in statuses for statuses in found) else "skipped"


def is_peer(result: Result) -> bool:
    """Another sandbox's result says nothing about Postern."""
    return result.tool == "matrix" and result.variant.startswith("peer")


def gather(claims: list[Claim], results: list[Result]) -> list[Evidence]:
    gathered = []
    for claim in claims:
        faults = [(result, row) for result in results if result.tool == "planted"
                  for row in result.rows if row.claim == claim.id]
        # The test that catches a claim's fault is a test of that claim.
        prefixes = (*claim.tests, *(row.figures["test"] for _, row in faults))
        rows = [(result, row) for result, row in own_rows(results)
                if result.tool not in ("planted", "bench") and row.claim == claim.id
                or result.tool == "tests" and row.id.startswith(prefixes)]
        gathered.append(Evidence(claim, rows, faults))
    return gathered


def own_rows(results: list[Result]) -> Iterator[Cited]:
    """Every row that is about Postern, once."""
    has_matrix = any(result.tool == "matrix" and not is_peer(result) for result in results)
    for result in results:
        if not is_peer(result):
            # The test runner repeats the matrix's rows.
            yield from ((result, row) for row in result.rows
                        if not (has_matrix and row.id.startswith("matrix:")))

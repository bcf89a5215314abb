"""What a reviewer should see first: all that did not pass, and all that was not tried."""

import re

from harness.results import ROOT, Result
from reports.evidence import distinct_id, own_rows

HEADINGS = ("Failed", "Missed", "Survived", "Skipped")
FAILURE_IS = {"bench": "Missed", "planted": "Survived", "generated": "Survived"}
LIMITS = ROOT / "docs" / "reference" / "limits.md"


def by_heading(results: list[Result]) -> dict[str, dict[str, tuple[Result, str]]]:
    """Each distinct row under one heading, with a result that has it and its id there."""
    found: dict[str, dict[str, tuple[Result, str]]] = {heading: {} for heading in HEADINGS}
    for result, row in own_rows(results):
        # A generated mutant is skipped when it is equivalent, which is no shortfall.
        if row.status == "passed" or (row.status, result.tool) == ("skipped", "generated"):
            continue
        heading = "Skipped" if row.status == "skipped" else FAILURE_IS.get(result.tool, "Failed")
        found[heading].setdefault(distinct_id(row), (result, row.id))
    return found


def never_run() -> list[str]:
    """The first column of the manual's table."""
    section = LIMITS.read_text(encoding="utf-8").partition("## What has never been run")[2]
    return re.findall(r"^\| ?([^|]*?) \|", section.partition("\n## ")[0], re.MULTILINE)[1:]

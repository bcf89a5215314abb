"""The few figures that the README repeats."""

from dataclasses import replace

from harness.results import Result
from reports import document
from reports.document import Cell, Section, Table
from reports.evidence import is_peer

SUMMED_TOOLS = ("matrix", "kernels")
SINGLE_RESULTS = ("planted", "generated", "fuzz", "faults", "coverage", "compat", "agents")


def checks(results: list[Result]) -> Section:
    """A row for each tool. The matrix's walls, users and kernels are added up."""
    chosen = []
    for tool in SUMMED_TOOLS:
        if parts := [each for each in results if each.tool == tool and not is_peer(each)]:
            chosen.append(replace(parts[0], rows=[row for part in parts for row in part.rows]))
    chosen += [each for name in SINGLE_RESULTS for each in results if each.name == name]
    rows = [[replace(document.link_to(result), text=document.kind_of(result).title),
             document.verdict_of(result)] for result in chosen]
    return Section("checks", "", "", Table(["Check", "Result"], rows))


def speed(results: list[Result]) -> Section:
    """Every ratio of the main benchmark, met or missed."""
    rows = [[replace(document.link_to(result), text=row.id),
             Cell(f"{row.figures['ratio']}x {row.detail.partition(';')[0]}"),
             Cell(f"{row.figures['target']}x"),
             document.status_cell(row.status, document.kind_of(result).words)]
            for result in results if result.name == "bench"
            for row in result.rows if "ratio" in row.figures]
    return Section("speed", "", "", Table(["Speed", "Ratio", "Target", ""], rows))

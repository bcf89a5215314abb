"""The few figures that the README repeats."""

import re
from dataclasses import replace

from harness.results import Result
from reports import document, speed as measures
from reports.document import Cell, Section, Table
from reports.evidence import is_peer

SINGLE_TOOLS = ("planted", "generated", "fuzz", "faults", "coverage", "compat", "compat-suites",
                "agents", "scoreboard")


def _marked(cell: Cell, parts: list[Result], source: str) -> Cell:
    stale = [document.is_stale(part, source) for part in parts]
    mark = " (stale)" if all(stale) else " (partly stale)" if any(stale) else ""
    return replace(cell, text=cell.text + mark)


def _ways_out(parts: list[Result], source: str) -> list[Cell]:
    """Distinct rows, with the walls, users and kernels on which they ran."""
    rows = [row for part in parts for row in part.rows]
    places = {*(part.variant.replace("-", "/") for part in parts if part.tool == "matrix"),
              *(row.id.partition("@")[2] for row in rows)} - {""}
    walls, users = (", ".join(sorted(set(words))) for words in zip(*(
        place.split("/")[:2] for place in places)))
    kernels = ", ".join(sorted({version for part in parts for version in re.findall(
        r"^Linux (\d+\.\d+)", str(part.origin.get("kernel")))}))
    counts = document.verdict_of(replace(parts[0], rows=rows))
    counts.text = f"Distinct rows: {counts.text}. Walls: {walls}. Users: {users}. Linux: {kernels}"
    return [Cell("Ways out", anchor=document.link_to(parts[0]).anchor, topic=parts[0].tool),
            _marked(counts, parts, source)]


def checks(results: list[Result], source: str) -> Section:
    parts = [each for tool in ("matrix", "kernels") for each in results
             if each.tool == tool and not is_peer(each)]
    rows = [[document.link_to(result), _marked(document.verdict_of(result), [result], source)]
            for tool in SINGLE_TOOLS for result in results if result.tool == tool]
    return Section("checks", "", "", Table(["Check", "Result"], [_ways_out(parts, source), *rows]))


def speed(results: list[Result], source: str) -> Section:
    """Every ratio of the main benchmark, met or missed."""
    rows = [[replace(document.link_to(result), text=measures.measure(row) or row.id),
             _marked(Cell(f"{row.figures['ratio']}x {row.detail.partition(';')[0]}"), [result],
                     source),
             Cell(measures.target(row)),
             document.status_cell(row.status, document.kind_of(result).words)]
            for result in results if result.name == "bench"
            for row in result.rows if "ratio" in row.figures]
    return Section("speed", "", "", Table(["Speed", "Ratio", "Target", ""], rows))

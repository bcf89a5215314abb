"""The report as Markdown. Long tables keep only the rows that did not pass."""

import re
from collections.abc import Iterable

from harness.results import visible
from reports.document import Cell, Section, Table

# Enough for the table of ordinary tools, whose working rows are its point.
FULL_TABLE_MAX_ROWS = 100
CELL_MAX_CHARACTERS = 200


def render(sections: list[Section], folder: str = "") -> str:
    """`folder` has a page for each topic. With none, links stay on this page."""
    return "\n\n".join([
        "# Results",
        "Generated from the tools' JSON results. `make reports` also writes an HTML page with "
        "every row, in which each claim links to its evidence.",
        *(_section(section, folder) for section in sections)]) + "\n"


def table_of(section: Section, folder: str = "") -> str:
    table = section.table
    if len(table.rows) <= FULL_TABLE_MAX_ROWS:
        return _table(table, folder)
    return _table(Table(table.headings, table.rows[:len(table.rows) - table.passed]), folder)


def list_of(lines: Iterable[list[Cell]], folder: str = "") -> str:
    return "\n".join(f"- {' '.join(_cell(cell, folder) for cell in line)}" for line in lines)


def plot_file(section: Section) -> str:
    """Relative to the page."""
    return f"plots/{section.anchor}.svg"


def _text(text: str) -> str:
    line = " ".join(visible(text).split())
    if len(line) > CELL_MAX_CHARACTERS:
        line = line[:CELL_MAX_CHARACTERS] + "..."
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.",
                  lambda found: "\\" + found.group(), line)


def _section(section: Section, folder: str) -> str:
    counts = f"**{_text(section.counts)}.** " if section.counts else ""
    parts = [f'<a id="{section.anchor}"></a>', f"## {_text(section.title)}",
             (counts + section.about).strip(),
             "\n".join(f"- {_text(name)}: {_text(value)}" for name, value in section.facts),
             section.plot and f"![The ratios of the table below]({plot_file(section)})",
             table_of(section, folder)]
    return "\n\n".join(filter(None, parts))


def _table(table: Table, folder: str) -> str:
    if not table.rows:
        return ""
    lines = [[_text(heading) for heading in table.headings], ["---"] * len(table.headings),
             *([_cell(cell, folder) for cell in row] for row in table.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(cell: Cell, folder: str) -> str:
    if cell.anchor:
        page = f"{folder}/{cell.topic}.md" if folder else ""
        return f"[{_text(cell.text)}]({page}#{cell.anchor})"
    return f"**{_text(cell.text)}**" if cell.status == "failed" else _text(cell.text)

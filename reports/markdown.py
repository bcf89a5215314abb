"""The report as Markdown. Long tables keep only the rows that did not pass."""

import re

from reports.document import Cell, Section, Table, visible

FULL_TABLE_MAX_ROWS = 40
CELL_MAX_CHARACTERS = 200


def render(sections: list[Section]) -> str:
    return "\n\n".join([
        "# Results",
        "Generated from the tools' JSON results. `make reports` also writes an HTML page with "
        "every row, in which each claim links to its evidence.",
        *map(_section, sections)]) + "\n"


def table_of(section: Section, page: str = "") -> str:
    """`page` is where the sections that it links to are."""
    table = section.table
    if not table.anchors or len(table.rows) <= FULL_TABLE_MAX_ROWS:
        return _table(table, page)
    rows = [row for row in table.rows if row[1].status != "passed"]
    return _table(Table(table.headings, rows), page)


def plot_file(section: Section) -> str:
    """Relative to the page."""
    return f"plots/{section.anchor}.svg"


def _text(text: str) -> str:
    line = " ".join(visible(text).split())
    if len(line) > CELL_MAX_CHARACTERS:
        line = line[:CELL_MAX_CHARACTERS] + "..."
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.",
                  lambda found: "\\" + found.group(), line)


def _section(section: Section) -> str:
    counts = f"**{_text(section.counts)}.** " if section.counts else ""
    parts = [f'<a id="{section.anchor}"></a>', f"## {_text(section.title)}",
             (counts + section.about).strip(),
             "\n".join(f"- {_text(name)}: {_text(value)}" for name, value in section.facts),
             section.plot and f"![The ratios of the table below]({plot_file(section)})",
             table_of(section)]
    return "\n\n".join(filter(None, parts))


def _table(table: Table, page: str) -> str:
    if not table.rows:
        return ""
    lines = [[_text(heading) for heading in table.headings], ["---"] * len(table.headings),
             *([_cell(cell, page) for cell in row] for row in table.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(cell: Cell, page: str) -> str:
    if cell.anchor:
        return f"[{_text(cell.text)}]({page}#{cell.anchor})"
    return f"**{_text(cell.text)}**" if cell.status == "failed" else _text(cell.text)

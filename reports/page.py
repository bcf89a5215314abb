"""The report as one HTML page, with no script and nothing to fetch."""

import html
from pathlib import Path

from harness.results import visible
from reports.document import Cell, Section, Table

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
OPEN_TABLE_MAX_ROWS = 25
OPEN_TEXT_MAX_CHARACTERS = 300


def render(sections: list[Section]) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return "\n".join([
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        f"<title>Postern: assurance report</title>\n<style>\n{style}</style>",
        "<main>\n<h1>Postern: assurance report</h1>",
        "<p>What Postern claims, and what was run to test each claim. Every section gives the "
        "command that repeats it.</p>",
        *map(_section, sections), "</main>\n</html>\n"])


def _text(text: str) -> str:
    return html.escape(visible(text))


def _link(label: str, anchor: str) -> str:
    return f'<a href="#{_text(anchor)}">{_text(label)}</a>' if anchor else _text(label)


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{_text(summary)}</summary>{body}</details>"


def _section(section: Section) -> str:
    parts = [f'<section id="{_text(section.anchor)}">', f"<h2>{_text(section.title)}</h2>"]
    if section.counts or section.about:
        counts = f"<strong>{_text(section.counts)}.</strong> " if section.counts else ""
        parts.append(f"<p>{counts}{_text(section.about)}</p>")
    if section.facts:
        parts += ["<dl>", *(f"<div><dt>{_text(name)}</dt><dd>{_text(value)}</dd></div>"
                            for name, value in section.facts), "</dl>"]
    if section.plot:
        parts.append(f"<div class=scroll>{section.plot}</div>")
    table = section.table
    if table.anchors and len(table.rows) > OPEN_TABLE_MAX_ROWS:
        # Rows that did not pass come first, and stay in sight.
        shown = min(sum(row[1].status in ("failed", "skipped") for row in table.rows),
                    OPEN_TABLE_MAX_ROWS)
        rest = f"{len(table.rows) - shown:,} {'more rows' if shown else 'rows'}"
        parts += [_table(table, range(shown)),
                  _folded(rest, _table(table, range(shown, len(table.rows))))]
    else:
        parts.append(_table(table, range(len(table.rows))))
    return "\n".join([*parts, "</section>"])


def _table(table: Table, numbers: range) -> str:
    if not numbers:
        return ""
    headings = [_text(heading) for heading in table.headings]
    lines = ["<div class=scroll><table><thead><tr>",
             *(f"<th>{heading}</th>" for heading in headings), "</tr></thead>"]
    for number in numbers:
        lines.append(f'<tr id="{_text(table.anchors[number])}">' if table.anchors else "<tr>")
        lines += [f'<td data-label="{heading}">{_cell(cell)}</td>'
                  for heading, cell in zip(headings, table.rows[number])]
        lines.append("</tr>\n")
    return "".join([*lines, "</table></div>"])


def _cell(cell: Cell) -> str:
    if cell.status:
        return f'<span class="{_text(cell.status)}">{_text(cell.text)}</span>'
    if cell.anchor:
        return _link(cell.text, cell.anchor)
    if cell.links:
        items = "".join(f"<li>{_link(*link)}</li>" for link in cell.links)
        return _folded(cell.text, f"<ul>{items}</ul>")
    if cell.text.startswith("- ") and len(cell.text) <= OPEN_TEXT_MAX_CHARACTERS:
        return f"<pre>{_text(cell.text)}</pre>"
    if "\n" in cell.text or len(cell.text) > OPEN_TEXT_MAX_CHARACTERS:
        first_line = cell.text.strip().partition("\n")[0][:OPEN_TEXT_MAX_CHARACTERS]
        return _folded(first_line, f"<pre>{_text(cell.text)}</pre>")
    return _text(cell.text)

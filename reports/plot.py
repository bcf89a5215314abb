"""Draws a result's ratios, each with its interval and its target, on a logarithmic scale."""

import html
import math
from collections.abc import Sequence

from harness.results import Row
from reports import speed

WIDTH, LEFT, RIGHT, TOP, LINE = 820, 215, 180, 34, 26
COLOURS = {"passed": "#1a7f37", "failed": "#cf222e"}
INK, FAINT, GRID = "#1c2228", "#59636e", "#d8dee4"


def _marks(row: Row) -> list[float]:
    """The ratio, the ends of its interval and any target. Empty if the row has no ratio."""
    try:
        words = [row.figures["ratio"], *str(row.figures["interval"]).split(" to "),
                 *str(row.figures.get("target", "")).split()[-1:]]
        marks = [float(word) for word in words]
    except (KeyError, ValueError, TypeError):
        return []
    return marks if len(marks) >= 3 and all(0 < mark < math.inf for mark in marks) else []


def _ticks(least: float, most: float) -> list[float]:
    base = 2 if most / least < 100 else 10
    return [float(base) ** power for power in range(math.floor(math.log(least, base)),
                                                    math.ceil(math.log(most, base)) + 1)]


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = INK) -> str:
    shown = "".join(filter(str.isprintable, text))
    return (f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{colour}">'
            f"{html.escape(shown)}</text>")


def _line(x: float, y: float, to_x: float, to_y: float, colour: str, width: int = 1) -> str:
    return (f'<path d="M{x:.1f} {y}L{to_x:.1f} {to_y}" stroke="{colour}" '
            f'stroke-width="{width}"/>')


def render(rows: Sequence[Row]) -> str:
    """An SVG picture, or "" if no row has a ratio."""
    drawn = [(row, marks) for row in rows if (marks := _marks(row))]
    if not drawn:
        return ""
    every = [0.9, 1.1, *(mark for _, marks in drawn for mark in marks)]
    ticks, bottom = _ticks(min(every), max(every)), TOP + LINE * len(drawn)

    def place(ratio: float) -> float:
        share = math.log(ratio / ticks[0]) / math.log(ticks[-1] / ticks[0])
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" '
             f'width="{WIDTH}" font-family="sans-serif" font-size="13" role="img">',
             '<rect width="100%" height="100%" fill="#fff"/>',
             _text(12, 20, "Postern's figure over the other's, with its 95% interval. "
                   "A black bar is a target.", colour=FAINT)]
    for tick in ticks:
        parts += [_line(place(tick), TOP, place(tick), bottom, FAINT if tick == 1 else GRID),
                  _text(place(tick), bottom + 17, f"{tick:g}x", "middle", FAINT)]
    for number, (row, (ratio, low, high, *targets)) in enumerate(drawn):
        y, colour = TOP + LINE * number + LINE // 2, COLOURS.get(row.status, FAINT)
        if row.status == "passed" and speed.loses(row):
            colour = FAINT
        faster = "more" if speed.more_is_better(row) else "less"
        parts += [_text(LEFT - 14, y + 4, row.id, "end"),
                  *(_line(place(at), y - 9, place(at), y + 9, INK, 3) for at in targets),
                  _line(place(low), y, place(high), y, colour, 2),
                  f'<circle cx="{place(ratio):.1f}" cy="{y}" r="4" fill="{colour}"/>',
                  _text(WIDTH - RIGHT + 10, y + 4, f"{ratio:g}x"),
                  _text(WIDTH - 6, y + 4, f"{faster} is better", "end", FAINT)]
    return "\n".join([*parts, "</svg>\n"])

"""Draws the box step of a recording as the README's picture."""

import argparse
import json
import re
import textwrap
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

STEP = 6
COLUMNS, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 100, 7.83, 18, 18
# These commands stay out with their output, so that the picture fits on a README's first screen.
LEFT_OUT = ("postern approvals", "postern diff", "python3")
TONES = (("^postern: denied", "bad"), ("waits for|placeholder|sensitive|workflows.*\\(", "warn"),
         ("^postern: ", "quiet"))
STYLE = ("text{font:13px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#e2e6ea;"
         "white-space:pre}.command{fill:#8cc8ff;font-weight:bold}.quiet{fill:#97a1ac}"
         ".bad{fill:#ff9088}.warn{fill:#f0c674}")


def _rows(lines: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    shown = True
    for line in lines:
        text = line["text"]
        if line["kind"] == "command":
            shown = not text.startswith(LEFT_OUT)
            yield from (("command", row) for row in f"$ {text}".splitlines() if shown)
        elif line["kind"] == "output" and shown:
            tone = next((tone for pattern, tone in TONES if re.search(pattern, text)), "")
            yield from ((tone, row) for row in textwrap.wrap(
                text, COLUMNS, subsequent_indent="    ", break_on_hyphens=False))


def draw(recording: dict[str, Any]) -> str:
    rows = list(_rows(recording["steps"][STEP]["lines"]))
    width = round(COLUMNS * CHARACTER_WIDTH) + 2 * MARGIN
    height = len(rows) * LINE_HEIGHT + 2 * MARGIN
    texts = (f'<text x="{MARGIN}" y="{MARGIN - 5 + number * LINE_HEIGHT}" class="{tone}">'
             f"{escape(row, quote=False)}</text>" for number, (tone, row) in enumerate(rows, 1))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" xml:space="preserve" role="img">',
        "<title>An agent in a box holds only a placeholder, its upload is rejected, and its edit "
        "to a workflow is held back</title>",
        f"<style>{STYLE}</style>", '<rect width="100%" height="100%" rx="8" fill="#11151a"/>',
        *texts, "</svg>\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python3 -m demo.picture", description=__doc__)
    for name in ("recording", "picture"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    paths.picture.write_text(draw(json.loads(paths.recording.read_text())))

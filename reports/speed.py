"""A benchmark's rows, in words that need no key."""

import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from harness.results import Row

HEADINGS = ["Row", "Result", "What is measured", "Postern", "Beside", "Ratio (95% interval)",
            "Target"]
MEASURES: dict[str, str] = tomllib.loads(
    Path(__file__).with_name("measures.toml").read_text(encoding="utf-8"))


def measure(row: Row) -> str:
    return next((words for pattern, words in MEASURES.items() if fnmatchcase(row.id, pattern)), "")


def more_is_better(row: Row) -> bool:
    return row.figures.get("unit") in ("a second", "MiB/s")


def loses(row: Row) -> bool:
    """Whether the other side's figure is the better one, whatever the target."""
    ratio = row.figures.get("ratio", 1)
    return isinstance(ratio, (int, float)) and (ratio < 1 if more_is_better(row) else ratio > 1)


def target(row: Row) -> str:
    if "target" not in row.figures:
        return ""
    unit = "x" if "ratio" in row.figures else f" {row.figures.get('unit', '')}"
    return f"{row.figures['target']}{unit}"


def cells(row: Row) -> list[str]:
    """Those after the row's id and result."""
    figures = row.figures

    def amount(key: str) -> str:
        if not isinstance(figures.get(key), (int, float)):
            return ""
        return f"{figures[key]:,g} {figures.get('unit', '')}"

    other, _, remarks = row.detail.partition("; ") if "ratio" in figures else ("", "", row.detail)
    failures = str(figures.get("failures", ""))
    used = f"processor time: {figures['processor']}" if "processor" in figures else ""
    words = [measure(row), remarks, used,
             f"failures: {failures}" if re.search("[1-9]", failures) else ""]
    return ["; ".join(filter(None, words)), amount("postern"),
            other and f"{amount('other')}, {other.removeprefix('beside ')}",
            f"{figures['ratio']}x ({figures.get('interval', '')})" if "ratio" in figures else "",
            target(row)]

"""What all kinds of test share: batches, selection by id, and rows for tests without a verdict."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.results import ROOT, Row

TEST_LIMIT_SECONDS = 2 * int(os.environ.get("LAB_WAIT_SECONDS", 60))


@dataclass
class Batch:
    """Tests that run in one process or one lab."""

    name: str
    run: Callable[..., list[Row]]


@dataclass
class Build:
    """One of make's variants."""

    variant: str

    @property
    def folder(self) -> Path:
        return Path("build" if self.variant == "release" else f"build/{self.variant}")

    @property
    def postern(self) -> Path:
        return ROOT / (os.environ.get("POSTERN") or self.folder / "postern")


def broken(test_id: str, why: str) -> Row:
    """A test that could not run or timed out: a failure, but no evidence against the code."""
    return Row(test_id, "failed", why, figures={"broken": True})


def is_broken(row: Row) -> bool:
    return bool(row.figures.get("broken"))


def select(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """A pattern picks the name or group that it spells in full, or else all that it begins."""
    names = list(names)
    chosen: set[str] = set()
    for pattern in patterns:
        whole = [name for name in names
                 if name == pattern or name.startswith((f"{pattern}.", f"{pattern}/"))]
        chosen.update(whole or (name for name in names if name.startswith(pattern)))
    return [name for name in names if name in chosen]


def named_by(test_id: str, rows: list[Row]) -> list[Row]:
    """The rows that an id, as typed, stands for."""
    name, _, place = test_id.partition("@")
    names = set(select((row.id.partition("@")[0] for row in rows), [name]))
    return [row for row in rows if row.id.partition("@")[0] in names
            and row.id.partition("@")[2].startswith(place)]


def narrow(groups: Iterable[str], patterns: Iterable[str], separator: str) -> dict[str, list[str]]:
    """The groups that the patterns can reach, each with the patterns that apply inside it."""
    groups = list(groups)
    found: dict[str, list[str]] = {}
    for pattern in patterns:
        inside = [group for group in groups if pattern.startswith(group + separator)]
        for group in inside or select(groups, [pattern]):
            found.setdefault(group, []).append(pattern if inside else group)
    return found

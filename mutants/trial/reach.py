"""The map of which lines each test runs, and the tests that it picks for an edit."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.checks import NoVerdict
from harness.results import ROOT
from reports.lines import TESTS, Lines

FILE = ROOT / "build" / "test-map.json"
INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"', re.MULTILINE)
EVERY_LINE = -1
# A unit test may run a few of its lines, but those that a booted guest runs are never counted.
GUEST = "engine/vm/guest/"

# What each edited file holds afterwards.
Edits = dict[str, bytes]


def tree_digest() -> str:
    found = hashlib.sha256()
    for path in sorted([*ROOT.glob("engine/**/*"), *ROOT.glob("matrix/**/*")]):
        if path.is_file() and "__pycache__" not in path.parts:
            found.update(path.read_bytes())
    return found.hexdigest()[:12]


def read_sources() -> dict[str, str]:
    return {str(path.relative_to(ROOT)): path.read_text() for path in ROOT.glob("engine/**/*.[ch]")
            if not path.is_relative_to(ROOT / "engine/tests")}


def span(start: int, end: int) -> int:
    return (1 << end) - (1 << start)


@dataclass
class Reach:
    lines: Lines
    seconds: float


@dataclass
class Map:
    """`code` has every line that can run, numbered as in `sources`. `asked` has the tree's digest
    for each id that was mapped."""

    tests: dict[str, Reach] = field(default_factory=dict)
    code: Lines = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    asked: dict[str, str] = field(default_factory=dict)

    def save(self) -> None:
        FILE.with_suffix(".part").write_text(json.dumps(asdict(self)))
        FILE.with_suffix(".part").replace(FILE)

    def follow(self, sources: dict[str, str]) -> None:
        """Renumbers the lines. What ran a line that has changed, or a neighbour, runs the new."""
        for file, text in sources.items():
            if file not in self.code or self.sources[file] == text:
                continue
            # Lines are numbered from 1, so each list begins with what no line holds.
            before, after = (["\n", *each.split("\n")] for each in (self.sources[file], text))
            steps = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
            for lines in (self.code, *(reach.lines for reach in self.tests.values())):
                if old := lines.get(file):
                    lines[file] = sum((old & span(start, end)) >> start << to if kind == "equal"
                                      else span(to, until) * bool(old & span(start, end + 2) >> 1)
                                      for kind, start, end, to, until in steps)
        self.sources = sources

    def caveats(self) -> list[str]:
        found = []
        if not set(TESTS) <= self.asked.keys():
            found.append(f"The map is partial: it has {len(self.tests)} tests, from "
                         f"{' '.join(self.asked)}.")
        if set(self.asked.values()) - {tree_digest()}:
            found.append("The map is stale: the engine or its tests have changed since.")
        return [f"{each} Run `make mutants-map`." for each in found]

    def pick(self, edits: Edits) -> dict[str, float]:
        """The tests that reach the edits, with the seconds that each takes."""
        if not self.tests:
            raise NoVerdict("no test is mapped yet: run `make mutants-map`, or with ONLY=ID first")
        wanted: Lines = {}
        for file, edited in edits.items():
            if not file.startswith("engine/") or file.startswith("engine/tests/"):
                raise NoVerdict(f"{file}: tests can be picked only for the engine's own source")
            lines = sum({1 << line for line in changed_lines((ROOT / file).read_bytes(), edited)})
            if file in self.code and (file.startswith(GUEST) or not any(
                    file in each.lines for each in self.tests.values())):
                # Its process runs where no counter can be written, as behind a VM's walls.
                wanted |= dict.fromkeys(folder_mates(file, self.code), EVERY_LINE)
            elif file in self.code and not lines & ~self.code[file]:
                wanted[file] = wanted.get(file, 0) | lines
            else:
                wanted |= dict.fromkeys(users(file, file in self.code), EVERY_LINE)
        return {name: reach.seconds for name, reach in self.tests.items()
                if any(reach.lines.get(file, 0) & lines for file, lines in wanted.items())}


def load() -> Map:
    try:
        saved = json.loads(FILE.read_text())
        known = Map({name: Reach(**each) for name, each in saved.pop("tests").items()}, **saved)
        known.follow(read_sources())
        return known
    except FileNotFoundError:
        return Map()
    except (ValueError, KeyError, TypeError) as error:
        raise NoVerdict(f"{FILE} is damaged: run `make mutants-map`") from error


def changed_lines(before: bytes, after: bytes) -> list[int]:
    """Numbered as before the edit. An insertion counts as a change to both its neighbours."""
    old, new = ([(number, line) for number, line in enumerate(text.split(b"\n"), 1) if line.strip()]
                for text in (before, after))
    matcher = difflib.SequenceMatcher(None, [line for _, line in old], [line for _, line in new])
    return [number for kind, start, end, _, _ in matcher.get_opcodes() if kind != "equal"
            for number, _ in old[start:end] or old[max(start - 1, 0):end + 1]]


def users(file: str, has_code: bool, root: Path = ROOT) -> set[str]:
    """The files through which a table, a macro or a declaration in `file` can take effect."""
    includes = {str(path.relative_to(root)):
                {f"engine/{name}" for name in INCLUDE.findall(path.read_text())}
                for path in root.glob("engine/**/*") if path.suffix in (".c", ".h", ".def")}
    found = {file, re.sub(r"\.c$", ".h", file)}
    while more := {name for name in includes if includes[name] & found} - found:
        found |= more
    if not has_code and not file.endswith((".h", ".def")):
        # The build turns it into data for its folder, as it does the filters and the profiles.
        found |= folder_mates(file, includes)
    return found


def folder_mates(file: str, files: Iterable[str]) -> set[str]:
    return {name for name in files if name.split("/")[1] == file.split("/")[1]}

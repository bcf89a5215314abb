"""The map of which lines each test runs, and the tests that it picks for an edit."""

import difflib
import functools
import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.checks import NoVerdict
from harness.results import ROOT
from reports.coverage import TESTS

FILE = ROOT / "build" / "test-map.json"
INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"', re.MULTILINE)

# What each edited file holds afterwards.
Edits = dict[str, bytes]
# For each file, a set of lines as the bits of a hexadecimal number.
LineSets = dict[str, str]


@functools.cache
def digest(name: str) -> str:
    """Of a file, or of all files in a folder."""
    found = hashlib.sha256()
    for path in (ROOT / name, *sorted((ROOT / name).rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            found.update(path.read_bytes())
    return found.hexdigest()[:12]


def tree_digest() -> str:
    return digest("engine") + digest("matrix")


def bits(lines: list[int]) -> int:
    return sum(1 << line for line in set(lines))


@dataclass
class Reach:
    """Lines, and the digest of each file or folder that they were measured from."""

    lines: LineSets = field(default_factory=dict)
    basis: dict[str, str] = field(default_factory=dict)
    seconds: float = 0

    def is_fresh(self) -> bool:
        return all(digest(name) == then for name, then in self.basis.items())

    def touches(self, file: str, lines: int) -> bool:
        """In a file that has changed since, any line may be the one."""
        return file in self.lines and (self.basis[file] != digest(file)
                                       or bool(int(self.lines[file], 16) & lines))


@dataclass
class Map:
    """`code` has every line that can run. `asked` has the tree's digest for each id mapped."""

    tests: dict[str, Reach] = field(default_factory=dict)
    code: Reach = field(default_factory=Reach)
    asked: dict[str, str] = field(default_factory=dict)

    def save(self) -> None:
        FILE.with_suffix(".part").write_text(json.dumps(asdict(self)))
        FILE.with_suffix(".part").replace(FILE)

    def caveats(self) -> list[str]:
        found = []
        if not set(TESTS) <= self.asked.keys():
            found.append(f"The map is partial: it has {len(self.tests)} tests, from "
                         f"{' '.join(self.asked) or 'an unfinished run'}.")
        if set(self.asked.values()) - {tree_digest()}:
            found.append("The map is stale: the engine or its tests have changed since.")
        return [f"{each} Run `make mutants-map`." for each in found]

    def pick(self, edits: Edits) -> list[str]:
        """The tests that reach the edits, the quickest first."""
        if not self.tests:
            raise NoVerdict("no test is mapped yet: run `make mutants-map`, or with ONLY=ID first")
        wanted: list[tuple[str, int]] = []
        for file, edited in edits.items():
            if not file.startswith("engine/") or file.startswith("engine/tests/"):
                raise NoVerdict(f"{file}: tests can be picked only for the engine's own source")
            lines = bits(changed_lines((ROOT / file).read_bytes(), edited))
            if self.code.basis.get(file) == digest(file) and not (
                    lines & ~int(self.code.lines[file], 16)):
                wanted.append((file, lines))
            else:
                wanted += [(user, -1) for user in users(file, file in self.code.lines)]
        return sorted((name for name, reach in self.tests.items()
                       if any(reach.touches(*each) for each in wanted)),
                      key=lambda name: self.tests[name].seconds)


def load() -> Map:
    try:
        saved = json.loads(FILE.read_text())
        return Map({name: Reach(**each) for name, each in saved["tests"].items()},
                   Reach(**saved["code"]), saved["asked"])
    except FileNotFoundError:
        return Map()
    except (ValueError, KeyError, TypeError) as error:
        raise NoVerdict(f"{FILE} is damaged: remove it, and run `make mutants-map`") from error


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
        folder = "/".join(file.split("/")[:2]) + "/"
        found |= {name for name in includes if name.startswith(folder)}
    return found

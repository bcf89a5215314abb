"""The verdicts so far, a line each, so that a run can be stopped and taken up again.

They are in build/mutants-generated/journal.jsonl. A verdict stands until the source or the tests
that gave it change, and a mutant's id holds while its line and function keep their text.
"""

import hashlib
import json
import re
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from mutants.generated.edits import Mutant
from mutants.generated.bench import Verdict
from mutants.generated.plan import ALL_TESTS, FileSet
from mutants.trial.reach import tree_digest

TEST = re.compile(r"\b(?:Test\(|ParameterizedTest\([^,]+,)\s*(\w+),\s*(\w+)")


@dataclass(frozen=True)
class Entry:
    id: str
    line: int
    outcome: str
    killer: str
    basis: str


class Journal:
    """A kill stands while its source file and its killer's file are unchanged. Any other verdict
    stands while its source file and all the tests of its program are. A verdict that was reached
    end to end stands while the whole engine and its tests are."""

    def __init__(self, file: Path, root: Path) -> None:
        self.file = file
        self.lock = threading.Lock()
        self.entries: dict[str, Entry] = {}
        self.tests: dict[str, dict[str, str]] = {ALL_TESTS.program: {"": tree_digest()}}
        for path in sorted(root.glob("engine/tests/*/*.[ch]")):
            text = path.read_text()
            digests = self.tests.setdefault(path.parent.name, {"": ""})
            digests[""] = _digest(digests[""], text)
            digests |= dict.fromkeys(map("/".join, TEST.findall(text)), _digest(text))
        file.parent.mkdir(parents=True, exist_ok=True)
        for line in file.read_text().splitlines() if file.exists() else []:
            try:
                entry = Entry(**json.loads(line))
            except (ValueError, TypeError):
                continue  # cut off when its run was stopped; that mutant is tried again
            self.entries[entry.id] = entry

    def verdict(self, mutant: Mutant, tests: FileSet) -> Verdict | None:
        entry = self.entries.get(mutant.id)
        if entry and entry.basis == self._basis(mutant, tests, entry.killer):
            return Verdict(entry.outcome, entry.killer)
        return None

    def add(self, mutant: Mutant, tests: FileSet, verdict: Verdict) -> None:
        entry = Entry(mutant.id, mutant.line, verdict.outcome, verdict.killer,
                      self._basis(mutant, tests, verdict.killer))
        with self.lock, self.file.open("a") as file:
            self.entries[entry.id] = entry
            file.write(json.dumps(asdict(entry)) + "\n")

    def likely_killers(self, mutant: Mutant, tests: FileSet) -> list[str]:
        line = mutant.line
        with self.lock:
            kills = [entry for entry in self.entries.values() if entry.killer
                     and entry.id.startswith(f"{mutant.file}:")
                     and entry.killer in self.tests[tests.program]]
        kills.sort(key=lambda entry: (entry.id != mutant.id, abs(entry.line - line)))
        return list(dict.fromkeys(entry.killer for entry in kills))

    def _basis(self, mutant: Mutant, tests: FileSet, killer: str) -> str:
        digests = self.tests[tests.program]
        return _digest(mutant.source, digests.get(killer, digests[""]))


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]

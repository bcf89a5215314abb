"""Builds every program with one mutant, and runs the tests that reach its line."""

import queue
from pathlib import Path

from harness.checks import NoVerdict
from mutants.generated.bench import Verdict
from mutants.generated.edits import Mutant
from mutants.scratch import Scratch
from mutants.trial import reach, rounds, verdict

# Of tests, for one mutant. Every test reaches some lines, and would take minutes over a survivor.
PATIENCE_SECONDS = 45


class Copies:
    """A scratch copy for each mutant that is being tried, and one with none."""

    def __init__(self, folder: Path, count: int, patience: float) -> None:
        self.known, self.patience = reach.load(), patience
        for caveat in self.known.caveats():
            print(caveat)
        plain = Scratch(folder / "plain", lenient=True)
        if (built := plain.build("e2e:", "unit:", "unit-asan:")).code != 0:
            raise NoVerdict(f"the unmodified tree does not build:\n{built.tail()}")
        self.control = verdict.Control(plain)
        self.idle: queue.SimpleQueue[Scratch] = queue.SimpleQueue()
        for number in range(count):
            self.idle.put(Scratch(folder / str(number), plain.folder, lenient=True))

    def judge(self, mutant: Mutant) -> Verdict:
        edits = {mutant.file: mutant.mutated().encode()}
        planned = rounds.plan(self.known.pick(edits), edits, self.patience)
        scratch = self.idle.get()
        try:
            if not (code := scratch.compiled(mutant.mutated())):
                return Verdict("unbuilt")
            if code == scratch.compiled(mutant.source):
                return Verdict("same-code")
            found = verdict.judge(scratch, self.control, edits, planned)
        except verdict.DoesNotBuild:
            return Verdict("unbuilt")
        finally:
            self.idle.put(scratch)
        if found.catch:
            return Verdict("killed", found.catch.id)
        return Verdict("hung" if found.hangs else "survived" if planned else "unreached")

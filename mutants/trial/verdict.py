"""Runs the picked tests on an edit until one catches it beyond doubt.

A catch fails twice with the edit and passes without it; a time-out does not count. Tests run in
labs from which the checkout is hidden, and see only the unedited text of the source.
"""

import threading
from dataclasses import dataclass, field

from harness.checks import NoVerdict
from harness.results import Row
from harness.runner.batch import is_broken, named_by
from mutants.scratch import Scratch
from mutants.trial.reach import Edits
from mutants.trial.rounds import Round

# An edit that makes everything hang would otherwise take hours.
TIME_OUTS_MAX = 3
LATE = "gave no verdict"


@dataclass
class Verdict:
    """`doubts` has the reason for each test that gave no answer to rely on."""

    catch: Row | None = None
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def hangs(self) -> bool:
        return sum(LATE in why for why in self.doubts.values()) >= TIME_OUTS_MAX


class DoesNotBuild(NoVerdict):
    pass


class Control:
    """A copy without any edit."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._lock = threading.Lock()
        self._passed: set[str] = set()

    def passes(self, test: str) -> bool:
        with self._lock:
            if test in self._passed or outcome(test, self._scratch.test_in_lab(test)) == "passed":
                self._passed.add(test)
            return test in self._passed


def outcome(test: str, rows: list[Row]) -> str:
    row = next((row for row in rows if row.id == test), None)
    return LATE if row is None or is_broken(row) else row.status


def judge(scratch: Scratch, control: Control, edits: Edits, rounds: list[Round]) -> Verdict:
    verdict, left = Verdict(), rounds[::-1]
    with scratch.edited(edits) as build:
        while left and not verdict.catch and not verdict.hangs:
            chosen = left.pop()
            if (built := build(chosen)).code != 0:
                raise DoesNotBuild(f"the edit does not build:\n{built.tail()}")
            rows = scratch.test_in_lab(*chosen)
            # A lab stops at its first failure.
            unrun = {row.id for row in rows if is_broken(row) and row.detail.startswith(
                ("did not run", "gave no verdict: exit status 0", "no test of this id"))}
            if 0 < len(again := [test for test in chosen if test in unrun]) < len(chosen):
                left.append(again)
            for row in (row for test in chosen for row in named_by(test, rows)):
                if row.status == "skipped":
                    verdict.doubts[row.id] = "it was skipped"
                elif row.status != "passed" and row.id not in unrun:
                    _try_again(scratch, control, row, verdict)
                if verdict.catch or verdict.hangs:
                    break
    return verdict


def _try_again(scratch: Scratch, control: Control, first: Row, verdict: Verdict) -> None:
    """A catch fails twice running with the edit, and passes without it."""
    test = first.id
    seen = [outcome(test, [first]), outcome(test, rows := scratch.test_in_lab(test))]
    if seen == [LATE, "failed"]:
        seen.append(outcome(test, rows := scratch.test_in_lab(test)))
    if seen[-2:] != ["failed", "failed"]:
        verdict.doubts[test] = f"it {', then '.join(seen)}"
    elif not control.passes(test):
        verdict.doubts[test] = "it does not pass without the edit either"
    else:
        verdict.catch = next(row for row in rows if row.id == test)

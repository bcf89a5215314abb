"""Runs the picked tests on an edit until one catches it beyond doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.checks import NoVerdict
from harness.results import Row
from harness.runner.batch import is_broken
from mutants.scratch import Scratch
from mutants.trial.reach import Edits

ROUND_MAX_TESTS = 64


@dataclass
class Verdict:
    """`doubts` has the reason for each test that gave no answer to rely on."""

    catch: Row | None = None
    doubts: dict[str, str] = field(default_factory=dict)


class DoesNotBuild(NoVerdict):
    pass


def rounds(tests: list[str]) -> Iterator[list[str]]:
    """Growing, since each costs a start of the runner, and most edits are caught early."""
    start, size = 0, 1
    while start < len(tests):
        yield tests[start:start + size]
        start, size = start + size, min(size * 4, ROUND_MAX_TESTS)


def outcome(test: str, rows: list[Row]) -> str:
    row = next((row for row in rows if row.id == test), None)
    return "gave no verdict" if row is None or is_broken(row) else row.status


def judge(scratch: Scratch, edits: Edits, tests: list[str]) -> Verdict:
    verdict = Verdict()
    for chosen in rounds(tests):
        with scratch.built_with(edits, chosen) as built:
            if built.code != 0:
                raise DoesNotBuild(f"the edit does not build:\n{built.tail()}")
            rows = scratch.test_in_lab(*chosen)
        for test in chosen:
            if (first := outcome(test, rows)) == "skipped":
                verdict.doubts[test] = "it was skipped"
            elif first != "passed":
                _try_again(scratch, edits, test, first, verdict)
            if verdict.catch:
                return verdict
    return verdict


def _try_again(scratch: Scratch, edits: Edits, test: str, first: str, verdict: Verdict) -> None:
    """A catch fails twice running with the edit, and passes without it."""
    with scratch.built_with(edits, [test]):
        seen = [first, outcome(test, rows := scratch.test_in_lab(test))]
        if seen == ["gave no verdict", "failed"]:
            seen.append(outcome(test, rows := scratch.test_in_lab(test)))
    if seen[-2:] != ["failed", "failed"]:
        verdict.doubts[test] = f"it {', then '.join(seen)}"
    elif scratch.build(test).code != 0 or outcome(test, scratch.test_in_lab(test)) != "passed":
        verdict.doubts[test] = "it does not pass without the edit either"
    else:
        verdict.catch = next(row for row in rows if row.id == test)

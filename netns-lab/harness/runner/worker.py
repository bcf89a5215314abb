"""Runs one module's unittest tests, usually inside a lab, and reports on standard output.

usage: python3 -m harness.runner.worker NAME FILE PATTERN...
"""

import faulthandler
import importlib.util
import json
import os
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator
from typing import Any

from harness import counters
from harness.results import Row
from harness.runner.batch import TEST_LIMIT_SECONDS, broken, select

MARK = "@@postern-test "


def tell(**message: Any) -> None:
    os.write(1, f"\n{MARK}{json.dumps(message)}\n".encode())


def start_clock(seconds: float) -> None:
    """Past the limit, shows where every thread is and exits, which ends the lab."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)


class Reporter(unittest.TestResult):
    """Tells each test's verdict as soon as it is known."""

    def __init__(self, planned: list[str]) -> None:
        super().__init__()
        self.planned = planned
        self.started = 0.0
        self.timed_out = False

    def startTest(self, test: unittest.TestCase) -> None:
        self._forget()
        counters.keep(f"e2e:{test.id().rpartition('.')[0]}")
        self.started = time.monotonic()
        start_clock(getattr(test, "time_limit_seconds", TEST_LIMIT_SECONDS))

    def stopTest(self, test: unittest.TestCase) -> None:
        start_clock(TEST_LIMIT_SECONDS)
        row = self._verdict(test)
        row.figures["seconds"] = round(time.monotonic() - self.started, 2)
        tell(row=vars(row))
        counters.keep(f"e2e:{row.id}")
        if row.status == "failed" and os.environ.get("LAB_FAIL_FAST"):
            self.stop()

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        super().addError(test, err)
        self.timed_out |= isinstance(err[1], subprocess.TimeoutExpired)
        if not isinstance(test, unittest.TestCase):
            tell(row=vars(broken(test.id(), self.errors[-1][1])))

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        super().addSubTest(test, subtest, err)
        self.timed_out |= bool(err) and isinstance(err[1], subprocess.TimeoutExpired)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        super().addSkip(test, reason)
        if not isinstance(test, unittest.TestCase):
            # From a fixture, whose id is "setUpClass (module.Class)".
            for name in select(self.planned, [test.id().partition("(")[2].rstrip(")")]):
                tell(row=vars(Row(name, "skipped", reason)))

    def _forget(self) -> None:
        self.errors, self.failures, self.skipped = [], [], []
        self.expectedFailures, self.unexpectedSuccesses = [], []
        self.timed_out = False

    def _verdict(self, test: unittest.TestCase) -> Row:
        problems = "\n".join(text if part is test else f"{part.id()}\n{text}" for part, text
                             in (*self.failures, *self.errors, *self.expectedFailures))
        if self.timed_out:
            return broken(test.id(), problems)
        if problems or self.unexpectedSuccesses:
            return Row(test.id(), "failed", problems or "it is marked as an expected failure")
        if self.skipped:
            return Row(test.id(), "skipped", "; ".join(sorted({why for _, why in self.skipped})))
        return Row(test.id(), "passed")


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from flatten(member)
        else:
            yield member


def main(name: str, file: str, patterns: list[str]) -> None:
    start_clock(TEST_LIMIT_SECONDS)
    counters.keep("")
    # By its file, since a name such as secrets.test_guards would find Python's own `secrets`.
    sys.path.append(os.path.dirname(file))
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    tests = {test.id(): test for test in flatten(suite)}
    planned = select(tests, patterns)
    tell(planned=planned)
    unittest.TestSuite(tests[each] for each in planned).run(Reporter(planned))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])

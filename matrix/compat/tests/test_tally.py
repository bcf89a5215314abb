import unittest

from matrix.compat import tally
from matrix.compat.suites import CPython, Go

KNOWN = "test.test_socketserver.SocketServerTest.test_UnixDatagramServer"


class Tally(unittest.TestCase):
    def test_the_goal_holds_for_each_column_alone(self):
        outside = {str(number): "" for number in range(1000)}
        for lost, status in ((2, "passed"), (3, "failed")):
            inside = {**outside, **{str(number): "FAIL" for number in range(lost)}}
            row = tally.total_row({"a": {"outside": outside, "box": outside, "guard": inside}})
            self.assertEqual((row.status, row.figures["box"]), (status, "1,000 (100.00%)"))

    def test_only_a_known_reason_in_its_own_column_excuses_a_test(self):
        outside = {KNOWN: "", "skipped": "", "lost": "", "broken": "FAIL"}
        guard = {KNOWN: "error", "skipped": "SKIP", "broken": "FAIL"}
        rows = tally.difference_rows("a", {"outside": outside, "guard": guard})
        self.assertEqual({row.id: row.status for row in rows},
                         {f"a: {KNOWN}": "skipped", "a: skipped": "failed", "a: lost": "failed"})
        rows = tally.difference_rows("a", {"outside": outside, "box": {**outside, KNOWN: "error"}})
        self.assertEqual([row.status for row in rows], ["failed"])

    def test_a_suite_that_does_not_run_outside_proves_nothing(self):
        found = {"outside": {}, "box": {}}
        self.assertEqual(tally.suite_row("a", "1", found).status, "failed")
        self.assertEqual(tally.total_row({"a": found}).status, "failed")

    def test_verdicts_are_read_from_each_kind_of_suite(self):
        self.assertEqual(
            Go("", "").read("=== RUN   TestA\n    a_test.go:1: why\n--- FAIL: TestA (0.00s)\n"
                            "    --- PASS: TestA/part (0.00s)\n--- PASS: TestB (0.00s)\n"),
            {"TestA": "FAIL: a_test.go:1: why", "TestB": ""})
        self.assertEqual(
            CPython("", "").read('<testsuites><testcase name="a"><system-out>\x01</system-out>'
                                 '</testcase></testsuites>noise<testsuites><testcase name="b">'
                                 "<skipped>why</skipped></testcase><testcase/></testsuites>"),
            {"a": "", "b": "skipped: why"})

"""What `make distro-check` keeps of an earlier run, and what its rows then say."""

import contextlib
import io
import unittest

from harness.process import Finished
from harness.results import Row
from machines.distro.__main__ import take


class Pretended:
    """A system whose tests end as it is told."""

    folder, source = "", "one"

    def __init__(self):
        self.memory, self.scripts, self.rows = {}, [], []
        self.remember = self.memory.__setitem__

    def describe(self):
        return ""

    def run(self, script, log):
        self.scripts.append(script)
        return Finished(int(any(row.status == "failed" for row in self.rows)), "")

    def take_rows(self, name, kept_as):
        return self.rows


class Resuming(unittest.TestCase):
    def setUp(self):
        self.system = Pretended()
        self.enterContext(contextlib.redirect_stdout(io.StringIO()))

    def take(self, step, only_failed=False, **statuses):
        self.system.rows = [Row(f"e2e:{name}", status, "needs cat" * (status == "skipped"))
                            for name, status in statuses.items()]
        return take(self.system, step, only_failed)

    def test_a_step_is_kept_only_if_it_passed_on_the_same_source(self):
        for source, status, runs in (("one", "failed", 1), ("one", "passed", 2),
                                     ("one", "passed", 2), ("two", "passed", 3)):
            self.system.source = source
            self.assertEqual(self.take("13/package", box=status).status, status)
            self.assertEqual(len(self.system.scripts), runs)

    def test_a_step_whose_own_test_is_skipped_or_absent_fails(self):
        self.assertEqual(self.take("testing/witness", cosigns="skipped").status, "failed")
        self.assertEqual(self.take("testing/witness").status, "failed")

    def test_a_row_says_when_only_the_failed_tests_were_run_again(self):
        self.assertEqual(self.take("12/test", a="failed", b="failed").status, "failed")
        row = self.take("12/test", a="passed", b="failed")
        self.assertEqual((row.status, row.detail[-20:]), ("failed", "Still failing: e2e:b"))
        self.system.source = "two"
        row = self.take("12/test", only_failed=True, b="passed")
        self.assertRegex(self.system.scripts[-1], r"make test ONLY='--json \S+ e2e:b'$")
        self.assertEqual((row.status, row.figures["source"]), ("passed", "one"))
        self.assertRegex(row.detail, "2 failed.*e2e:a; e2e:b. Only what had not.*two.* 0 failed")

    def test_a_row_counts_the_skips_of_each_reason(self):
        self.assertIn("Skipped: needs cat (2)",
                      self.take("12/test", a="skipped", b="failed", c="skipped").detail)
        self.assertIn("0 failed and 1 skipped. Skipped: needs cat (1)",
                      self.take("12/test", a="passed", b="passed", c="skipped").detail)
        self.assertRegex(self.system.scripts[-1], "e2e:b e2e:a e2e:c'$")

    def test_other_source_gets_a_whole_run_unless_less_is_asked_for(self):
        self.take("12/test", a="passed", b="failed")
        self.system.source = "two"
        self.assertEqual(self.take("12/test", a="passed", b="passed").figures["source"], "two")
        self.assertTrue(self.system.scripts[-1].endswith("\nmake test"))

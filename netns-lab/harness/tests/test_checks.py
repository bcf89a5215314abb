"""The frame that the tools share."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import checks, results

TOOL = """
import os, sys
from harness import checks, results

def run():
    chosen = checks.choose(["passed", "failed", "skipped"], sys.argv[1:], "task", str.startswith)
    checks.enter_lab()
    rows = checks.shown(results.Row(name, name, os.uname().nodename + "\\x1b") for name in chosen)
    results.write("tool", rows)
    return rows

checks.main("tool", run)
"""


class Frame(unittest.TestCase):
    def tool(self, *wanted, code, **env):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory()), "tool.json")
        self.file.parent.chmod(0o777)
        done = subprocess.run([sys.executable, "-Bc", TOOL, *wanted], text=True, cwd=results.ROOT,
                              env={**os.environ, "RESULTS_DIR": str(self.file.parent), **env},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=100)
        self.assertEqual(done.returncode, code, done.stdout)
        return done.stdout

    def test_what_is_chosen_runs_in_a_lab_and_a_failure_gives_1(self):
        output = self.tool("sk", "f", code=1)
        self.assertRegex(output, r"laptop\\x1b\n0 passed, 1 failed, 1 skipped\n$")
        self.assertEqual([row.id for row in results.read(self.file).rows], ["failed", "skipped"])

    def test_a_name_that_matches_nothing_gives_2(self):
        self.assertIn("there is no task x; there are: passed", self.tool("p", "x", code=2))

    def test_the_labs_variable_alone_makes_no_lab(self):
        self.assertIn("not isolated", self.tool("p", code=1, LAB_KEPT=""))
        self.assertFalse(self.file.exists())

    def test_an_error_in_parallel_work_is_raised(self):
        with self.assertRaises(ZeroDivisionError):
            list(checks.in_parallel(lambda number: 1 / number, [1, 0, 2], 2))

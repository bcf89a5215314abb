"""A few of the random histories that `make test-model` plays."""

import json
import subprocess
import sys
from pathlib import Path

import lab

FIRST, COUNT = 1, 10


class Model(lab.TestCase):
    def test_no_work_is_lost_and_merges_equal_gits(self):
        done = subprocess.run(["env", f"RESULTS_DIR={self.folder}", sys.executable, "-B",
                               Path(__file__).with_name("model"), f"--seed={FIRST}",
                               f"--count={COUNT}"], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        figures = json.loads((self.folder / "model.json").read_text())["figures"]
        self.assertEqual(figures["histories"], COUNT)
        for kind in ("merges", "resume", "undo", "rm", "branch", "stash", "kill", "full"):
            self.assertGreater(figures.get(kind, 0), 0, kind)

    def test_nor_with_a_box_that_goes_on_running(self):
        done = subprocess.run(["env", f"RESULTS_DIR={self.folder}", sys.executable, "-B",
                               Path(__file__).with_name("model"), "--boxes=running", "--count=2"],
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, "histories 2,.* live .* sync ")

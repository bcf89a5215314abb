"""The totals with which .ci/run ends."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

CI_RUN = Path(__file__).resolve().parents[3] / ".ci/run"


class Totals(unittest.TestCase):
    def ending(self, lint_status):
        with tempfile.TemporaryDirectory() as folder:
            make = Path(folder, "make")
            make.write_text(f'#!/bin/sh\n[ "$1" != lint ] || exit {lint_status}\n'
                            'echo "5 passed, 0 failed, 1 skipped"\n')
            make.chmod(0o755)
            run = subprocess.run([CI_RUN], capture_output=True, text=True, timeout=60,
                                 env={**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"})
        return run.returncode, run.stdout.splitlines()[-1]

    def test_a_step_without_counts_adds_one(self):
        self.assertEqual(self.ending(0), (0, "16 passed, 0 failed, 3 skipped"))
        self.assertEqual(self.ending(2), (1, "15 passed, 1 failed, 3 skipped"))

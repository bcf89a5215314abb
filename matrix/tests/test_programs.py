"""Whatever runs the rows has the programs that they name, in a new clone too."""

import subprocess
import unittest

from harness.results import ROOT
from matrix import break_in, scene
from matrix.kernels import checkout

NAMED = [path.relative_to(ROOT) for path in (break_in.POSTERN, scene.PROBE)]


class Programs(unittest.TestCase):
    def test_make_matrix_builds_them(self):
        plan = subprocess.run(["make", "-nB", "matrix-programs"], cwd=ROOT, capture_output=True,
                              text=True, timeout=120, check=True, env={"PATH": "/usr/bin:/bin"})
        for program in NAMED:
            self.assertTrue(f"-o {program} " in plan.stdout, program)

    def test_a_guest_is_given_them(self):
        for program in NAMED:
            self.assertTrue(any(map(program.match, checkout.PROGRAMS)), program)

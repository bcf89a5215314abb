"""Whatever runs the rows has the programs that they name, in a new clone too."""

import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from harness.results import ROOT
from matrix import break_in, scene
from matrix.kernels import checkout
from matrix.rows import own_state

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

    def test_the_package_of_make_deb_is_not_taken_for_one(self):
        with tempfile.TemporaryDirectory() as folder:
            build = Path(folder)
            for name in ("postern", "postern-init", "postern_1_amd64.deb"):
                (build / name).touch()
            with mock.patch("lab.POSTERN", build / "postern"):
                own_state.own_copy_of_postern(mock.Mock(work=build, values={}))
            self.assertEqual(sorted(path.name for path in (build / "bin").iterdir()),
                             ["postern", "postern-init"])

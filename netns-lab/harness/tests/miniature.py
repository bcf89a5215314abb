"""A small repository with the real tools in it, for tests of the tools."""

import shutil
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

from harness.results import ROOT


class Miniature(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        for folder in ("netns-lab", "reports", "mutants"):
            shutil.copytree(ROOT / folder, self.root / folder,
                            ignore=shutil.ignore_patterns("tests", "results", "*.mk"))
        for topic in self.root.glob("mutants/planted/*.toml"):
            topic.unlink()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def call(self, *argv, code, path="/usr/bin:/bin"):
        done = subprocess.run(argv, cwd=self.root, text=True, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT,
                              env={"PATH": path, "PYTHONPATH": str(self.root / "netns-lab")})
        self.assertEqual(done.returncode, code, done.stdout)
        return done.stdout

"""`make package-check`: from the last commit to a Postern that works with its sources gone."""

import os
import shutil
import subprocess

from installed_case import ROOT, InstalledCase

BUILD_SECONDS = 3600


class FromClone(InstalledCase):
    def test_the_installation_and_the_package_outlive_the_clone(self):
        clone, prefix = self.home / "clone", self.home / "prefix"
        subprocess.run(["git", "clone", "-q", ROOT.as_uri(), clone], check=True)
        self.give(clone)
        self.make(f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}", checkout=clone,
                  timeout=BUILD_SECONDS)
        for folder in ("first", "second"):
            self.make("deb", f"DEB_DIR={self.home / folder}", checkout=clone, timeout=BUILD_SECONDS)
        shutil.rmtree(clone)

        first, second = sorted(self.home.glob("*/postern_*.deb"))
        self.assertTrue(first.read_bytes() == second.read_bytes(), "the two packages differ")
        self.command("lintian", "--fail-on", "error", first, code=0, timeout=BUILD_SECONDS)
        root, _ = self.unpack(first)
        for programs in (prefix / "bin", root / "usr/bin"):
            self.setUp()
            self.assert_does_its_main_job(programs)

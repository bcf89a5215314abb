"""What the tests of the box share."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import lab

NO_LANDLOCK = ["without", "landlock", "--"]


class BoxCase(lab.TestCase):
    def outside(self, script, code=0, **options):
        return self.command("sh", "-c", script, code=code, **options)

    def refused(self, *flags, saying, **options):
        run = self.box("echo ran", *flags, code=121, **options)
        self.assertIn(saying, run.stderr)
        self.assertEqual(run.stdout, "")
        return run

    def waiting_box(self, script, *flags, **options):
        """A box that has run `script`, and stays until its standard input closes."""
        job = self.start_postern("box", *flags, "--", "sh", "-c", f"{script}; echo ready; cat",
                                 **options)
        self.assertEqual(job.read_line(), "ready")
        return job

    def folder_in(self, parent, mode=0o777):
        folder = Path(tempfile.mkdtemp(prefix="box-", dir=parent))
        self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        folder.chmod(mode)
        return folder

    def mount(self, *arguments):
        """A mount in the lab, until the test ends. The last argument is its place."""
        subprocess.run(["mount", *map(str, arguments)], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", str(arguments[-1])], check=True)

    def script(self, path, body):
        return self.write(path, body if body.startswith("#!") else f"#!/bin/sh\n{body}\n", 0o755)

"""What the tests of the VM wall share."""

import os
import subprocess

import lab
from engine.tests.control.case import StartedCase

SLOW = {"timeout": lab.guest.DEADLINE_SECONDS}


class VmCase(StartedCase):
    def setUp(self):
        super().setUp()
        lab.guest.install(self.state, 0 if self.as_root else lab.USER_ID)

    def vm(self, script, *flags, code=0, **options):
        return self.postern("box", *lab.guest.FLAGS, "--name", "job", *flags, "--", "sh", "-c",
                            script, code=code, **SLOW, **options)

    def use_monitor(self, program, name=lab.guest.QEMU):
        self.env["PATH"] = lab.guest.stand_in(self.folder / "monitor", program, name)

    def impatient(self):
        """Flags under which a guest counts as hung after a few seconds."""
        return "--policy", self.write(self.folder / "impatient.toml",
                                      "version = 1\n[limits]\nhandshake_seconds = 3\n")

    def assert_verifies(self):
        self.postern("export", "job", "-o", self.folder / "job.pstn", code=0)
        run = self.postern("verify", self.folder / "job.pstn", "--trust",
                           self.folder / "job.trust.json", code=0)
        self.assertIn("Integrity: VERIFIED", run.stdout)

    def fake_kvm(self):
        """In the lab's own mounts: a /dev/kvm that opens, and is /dev/null."""
        if not os.path.exists("/dev/kvm"):
            self.skipTest("there is no /dev/kvm to cover")
        subprocess.run(["mount", "--bind", "/dev/null", "/dev/kvm"], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", "/dev/kvm"], check=True)

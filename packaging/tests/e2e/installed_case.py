"""What the tests of an installed Postern share."""

from pathlib import Path

import lab
from engine.tests.box.case import BoxCase

ROOT = Path(__file__).resolve().parents[3]

MAIN_JOB = """
    postern doctor >&2
    postern box --name job --allow example.test --secret TOKEN@example.test --no-deny-exit -- \
        sh -c 'curl -sS -H "Authorization: $TOKEN" https://example.test/ > page
               curl -s https://denied.test/ || true'
    postern apply job
    postern export job -o job.pstn
    postern agent gemini --show
    postern verify job.pstn --trust job.trust.json
"""
TOKEN = "made-up-token-0123456789"


class InstalledCase(BoxCase):
    def make(self, *words, checkout=ROOT, code=0, **options):
        return self.command("make", "-s", "-C", checkout, *words, code=code, **options)

    def assert_does_its_main_job(self, programs):
        """With an empty folder where the checkout was."""
        hide = ('mount -t tmpfs none "$0"; '
                f'exec unshare --map-user={lab.USER_ID} --map-group={lab.USER_ID} "$@"')
        run = self.command("unshare", "-Urm", "sh", "-ec", hide, ROOT, "sh", "-ec", MAIN_JOB,
                           env={"PATH": f"{programs}:/usr/bin:/bin", "TOKEN": TOKEN}, code=0)
        self.assertIn("Integrity: VERIFIED", run.stdout)
        self.assertIn("denied.test", run.stderr)
        self.assertIn('command = ["gemini"]', run.stdout)
        self.assertEqual((self.work / "page").read_text(), "hello from example.test\n")
        self.assertEqual([each.headers["authorization"] for each in self.since.requests()], [TOKEN])

    def unpack(self, package):
        """dpkg installs it in a scratch root. Gives that root, and dpkg's command line for it."""
        root = self.home / "root"
        self.write(root / "var/lib/dpkg/status", "")
        dpkg = ["dpkg", f"--root={root}", "--log=/dev/null",
                "--force-depends,not-root,script-chrootless,bad-path"]
        self.command(*dpkg, "--install", package, code=0)
        return root, dpkg

"""What version 1 of each format stored still opens. Never make these fixtures anew."""

import json
import shutil
from pathlib import Path

import lab

STORED = Path(__file__).resolve().parent / "1"
TRUST = STORED / "job.trust.json"


class Files(lab.TestCase):
    def test_the_policy_decides_as_it_did(self):
        for question, code in (("example.test:8443", 0), ("example.test:22", 1),
                               ("a.other.test:443", 0), ("bad.other.test:443", 1),
                               ("collector.test:22", 0), ("pypi.org:443", 0),
                               ("private.test:80 --resolves-to 10.20.0.10", 0),
                               ("example.test:80 --resolves-to 44.128.9.9", 1)):
            self.postern("check", "--policy", STORED / "policy.toml", *question.split(), code=code)

    def test_the_record_gives_a_draft(self):
        draft = self.postern("learn", STORED / "events.jsonl", code=0)
        self.assertIn('"example.test",  # 1 connection on port 443', draft.stdout)
        self.assertEqual(draft.stderr, "")

    def test_the_bundle_verifies_against_the_trust_file(self):
        self.postern("verify", STORED / "job.pstn", "--trust", TRUST, "--require", "local", code=0)
        self.postern("report", STORED / "job.pstn", "--trust", TRUST, "-o", "page.html", code=0)
        self.assertIn("+hello from example.test", (self.work / "page.html").read_text())


class StateFolder(lab.TestCase):
    """Its boxes know their workspace by its path, so it goes back to where it was."""

    def setUp(self):
        super().setUp()
        self.home, self.env = lab.SCRATCH / "alice", {}
        self.work = self.home / "project"
        self.give(self.home)
        self.command("tar", "-xzpf", STORED / "state.tar.gz", "--no-same-owner", cwd=self.home,
                     code=0)
        for folder in (self.work, self.home / ".local"):
            self.addCleanup(shutil.rmtree, folder)

    def assert_exports(self, name, *options, code=0):
        self.postern("export", name, "-o", self.folder / "again.pstn", *options, code=0)
        return self.postern("verify", self.folder / "again.pstn", "--trust", TRUST, code=code)

    def test_its_runs_are_listed_and_read(self):
        runs = map(json.loads, self.postern("ls", "--json", code=0).stdout.splitlines())
        self.assertEqual([run["name"] for run in runs], ["trace", "sealed", "unapplied", "crashed"])
        self.assertEqual(self.postern("events", "trace").stdout_bytes,
                         (STORED / "events.jsonl").read_bytes())
        self.postern("rm", "unapplied", code=121)
        self.postern("apply", "sealed", code=1)
        self.postern("rm", "sealed", code=0)

    def test_a_box_is_applied_and_sealed(self):
        self.postern("apply", "unapplied", code=0)
        self.assertEqual((self.work / "link").read_text(), "new\n")
        self.assertFalse((self.work / "deleted").exists())
        self.assert_exports("unapplied")

    def test_a_box_is_resumed_with_its_home_and_cache(self):
        run = self.postern("box", "--resume", "unapplied", "--cache", f"{self.home}/.cache/", "--",
                           "sh", "-c", "cat changed ~/note ~/.cache/note", code=0)
        self.assertEqual(run.stdout, "new\nhome\ncache\n")

    def test_a_crashed_boxs_work_is_found(self):
        self.postern("apply", "crashed", code=0)
        self.assertEqual((self.work / "rescued").read_text(), "rescued\n")
        self.assertIn("CUT SHORT", self.assert_exports("crashed", code=1).stdout)

    def test_the_keys_sign_on_and_the_witness_sees_one_log(self):
        trust = json.loads(TRUST.read_text())
        self.start_postern("witness", "--log", *trust["signers"]).wait_for_stderr("witnessing as")
        self.postern("guard", "--name", "new", "--", "true", code=0)
        witness = f"{trust['witnesses'][0]['key']}@http://127.0.0.1:7380"
        self.assertIn("Assurance: local", self.assert_exports("new", "--witness", witness).stdout)

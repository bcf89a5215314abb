"""What each release stored still opens. Never make these fixtures anew."""

import json
import shutil
from pathlib import Path

import lab

STORED = Path(__file__).resolve().parent / "1"
TRUST = STORED / "job.trust.json"
SECOND = STORED.with_name("2")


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


class Unpacked(lab.TestCase):
    """Its boxes know their workspace by its path, so it goes back to where it was."""

    stored, workspace = STORED, "project"

    def setUp(self):
        super().setUp()
        self.home, self.env = lab.SCRATCH / "alice", {}
        self.work = self.home / self.workspace
        self.give(self.home)
        self.command("tar", "-xzpf", self.stored / "state.tar.gz", "--no-same-owner", cwd=self.home,
                     code=0)
        for folder in self.home.iterdir():
            self.addCleanup(shutil.rmtree, folder)

    def assert_exports(self, name, *options, code=0):
        self.postern("export", name, "-o", self.folder / "again.pstn", *options, code=0)
        return self.postern("verify", self.folder / "again.pstn", "--trust",
                            self.stored / TRUST.name, code=code)


class StateFolder(Unpacked):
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


class SecondRelease(Unpacked):
    stored, workspace = SECOND, "repository"

    def test_its_bundles_verify(self):
        self.postern("verify", SECOND / "job.pstn", SECOND / "live.pstn", "--trust",
                     SECOND / TRUST.name, "--require-wall", "files", code=0)

    def test_the_configuration_and_the_accepted_policy_count(self):
        for host, code in (("example.test", 0), ("other.test", 0), ("denied.test", 1)):
            self.postern("check", f"{host}:443", code=code)

    def test_a_merge_is_undone(self):
        self.postern("undo", "merged", code=0)
        self.assertEqual((self.work / "merged").read_text().split()[::8], ["one", "9"])
        self.assert_exports("merged")

    def test_commits_staged_and_ignored_files_come_back(self):
        self.postern("rm", "commits", code=121)
        self.assertIn("refs/staged/", self.postern("diff", "commits", "--stat", code=0).stdout)
        self.postern("apply", "commits", "--branch", "job", code=0)
        self.assertIn("Ten\n", self.command("git", "log", "--format=%s", "job", code=0).stdout)
        # Unpacking has made it newer than the box, so it would be a conflict.
        (self.work / "settings.local").unlink()
        self.postern("apply", "commits", "--ignored", "--", "settings.local", code=0)
        self.assertEqual((self.work / "settings.local").read_text(), "new\n")

    def test_an_agent_goes_on_with_its_profile_flags_and_conversation(self):
        self.assertEqual(self.postern("agent", "tool", "--resume", code=0).stdout,
                         "Be brief.\nturn\nturn\n")

    def test_the_boxes_of_the_first_kind_still_open(self):
        self.work = self.home / "project"
        for name, file in (("unapplied", "link"), ("crashed", "rescued")):
            self.postern("apply", name, code=0)
            self.assertTrue((self.work / file).exists())

"""export and verify, on the records of real runs."""

import hashlib
import json
import re
import shutil

import lab
from engine.tests.verify.recorded import EDIT, FETCH, RecordCase


class Export(RecordCase):
    def test_a_run_verifies_elsewhere(self):
        run = self.record(script=f"{FETCH}; curl -s http://denied.test/", code=120)
        fingerprint = self.postern("key", code=0).stderr.split()[-1]
        self.export()
        shutil.rmtree(self.state)
        shown = self.verify().stdout
        for words in ("Integrity: VERIFIED\n", f"Records: {len(run.events) + 1}\n", fingerprint,
                      "Isolation: same-user\n", "Assurance: dev\n", "proves nothing about who",
                      "could write files that its user later runs"):
            self.assertIn(words, shown)
        self.assertFalse(self.state.exists())
        *events, seal = self.bundled_events()
        self.assertEqual((events, seal["type"]), (run.events, "run.sealed"))
        self.assertEqual(hashlib.sha256(self.members()["policy.toml"]).hexdigest(),
                         run.one("run.start")["policy_sha256"])

    def test_a_bundle_exposes_no_other_run_and_no_key(self):
        self.record("private-name")
        self.record()
        self.export()
        log = (self.state / "signer/runs.log").read_text().splitlines()
        self.assertEqual(len(log), 3, "two ends and a seal")
        bundle = (self.work / "job.pstn").read_text()
        other_origin, _, other_root = log[0].split()
        seed = (self.state / "signer/key").read_text().strip()[-40:]
        for private in ("private-name", other_origin, other_root, seed, self.key()[-40:]):
            self.assertNotIn(private, bundle)

    def test_a_second_export_adds_nothing(self):
        self.record()
        self.export()
        first = self.members()
        self.export()
        self.assertEqual(self.members(), first)

    def test_mistakes_are_found_before_the_seal(self):
        job = self.start_waiting()
        self.assertIn("still running", self.export(code=121).stderr)
        self.assert_code(job.wait(), 0)
        self.export("absent", code=121)
        self.export("job", "--witness", "nonsense", code=121)
        self.postern("export", "job", "-o", "no/folder/job.pstn", code=121)
        self.assertNotIn("run.sealed", self.saved("events.jsonl").read_text())
        self.assertEqual(list(self.work.iterdir()), [])

    def test_a_saved_record_that_was_changed_is_not_sealed(self):
        self.record(script="exit 3", code=3)
        events = self.saved("events.jsonl")
        events.write_text(events.read_text().replace('"code":3', '"code":0'))
        self.assertIn("a record was changed", self.export(code=124).stderr)
        self.assertEqual(list(self.work.iterdir()), [])

    def test_lines_added_to_a_saved_record_never_verify(self):
        last = self.record().events[-1]
        forged = {**last, "seq": last["seq"] + 1, "type": "file.apply"}
        with self.saved("events.jsonl").open("a") as events:
            events.write(json.dumps(forged, separators=(",", ":")) + "\n")
        self.assert_cut_short(reason="before it signed")

    def test_a_run_that_is_not_saved_needs_no_key(self):
        run = self.postern("guard", "--no-save", "--", "true", code=0)
        self.assertNotIn("signer", run.one("run.start"))
        self.assertFalse((self.state / "signer").exists())

    def test_concurrent_runs_share_one_key_and_one_log(self):
        names = [f"job{number}" for number in range(8)]
        for step in (lambda name: ("guard", "--name", name, "--", "true"),
                     lambda name: ("export", name)):
            for running in [self.start_postern(*step(name)) for name in names]:
                self.assert_code(running.wait(), 0)
        self.write("pinned.json", self.key("--trust"))
        for name in names:
            self.verify(name, trust="pinned.json")
        log = (self.state / "signer/runs.log").read_text().splitlines()
        self.assertEqual((len(log), len(set(log))), (16, 16))

    def test_a_signer_does_not_sign_over_a_rewritten_log(self):
        self.record("first")
        self.export("first")
        self.record()
        log = self.state / "signer/runs.log"
        log.write_text("".join(reversed(log.read_text().splitlines(keepends=True))))
        self.assertIn("no longer matches what was signed", self.export(code=124).stderr)


class Verify(RecordCase):
    def setUp(self):
        super().setUp()
        self.record(script=FETCH)
        self.export()

    def problem_with(self, members):
        self.pack("changed", members)
        found = self.findings("changed", trust="job.trust.json", code=1)
        self.assertEqual((found["integrity"], found["verified"]), ("failed", False))
        return found["problem"]

    def test_each_change_to_the_records_is_named(self):
        members = self.members()
        lines = members["events.jsonl"].splitlines(keepends=True)
        self.pack("control", reversed(members.items()))
        self.verify("control", trust="job.trust.json")
        for words, changed in (
                ("was changed", [line.replace(b"example", b"harmles") for line in lines]),
                ("removed or reordered: line 3", lines[:2] + lines[3:]),
                ("removed or reordered: line 2", [lines[0], lines[2], lines[1], *lines[3:]]),
                ("added or repeated: line 4", lines[:3] + lines[2:]),
                ("added after the seal", lines + lines[-1:]),
                ("cut from the end", lines[:-1]),
                ("cut off in the middle", [*lines[:-1], lines[-1][:-9]])):
            with self.subTest(words):
                self.assertIn(words, self.problem_with(
                    {**members, "events.jsonl": b"".join(changed)}.items()))

    def test_swapped_added_and_repeated_members_are_named(self):
        members = self.members()
        self.record("other", "--allow", "other.test")
        self.export("other")
        other = self.members("other")
        for words, changed in (
                ("policy.toml was changed", {"policy.toml": other["policy.toml"]}),
                ("does not show this run", {"log.tlog-proof": other["log.tlog-proof"]}),
                ("changes.patch was added", {"changes.patch": b"+evil\n"}),
                ("unexpected member", {"job.trust.json": b"{}"})):
            with self.subTest(words):
                self.assertIn(words, self.problem_with({**members, **changed}.items()))
        twice = [*members.items(), ("events.jsonl", other["events.jsonl"])]
        self.assertIn("events.jsonl is repeated", self.problem_with(twice))
        self.write("two.pstn", b"".join((self.work / f"{name}.pstn").read_bytes()
                                        for name in ("job", "other")))
        self.assertIn("follows the end", self.verify("two", trust="job.trust.json", code=1).stdout)

    def test_only_the_trust_files_keys_are_believed(self):
        self.write("pinned.json", self.key("--trust"))
        self.verify(trust="pinned.json")
        shutil.rmtree(self.state)
        self.record(script=FETCH)
        self.export()
        self.assertIn("another key", self.verify(trust="pinned.json", code=1).stdout)
        self.assertIn("needs --trust", self.postern("verify", "job.pstn", code=121).stderr)

    def test_hostile_text_in_a_bundle_does_not_reach_the_terminal(self):
        self.pack("hostile", [("\x1b[2J\nIntegrity: VERIFIED", b"")])
        shown = self.verify("hostile", trust="job.trust.json", code=1).stdout
        self.assertNotIn("\x1b", shown)
        self.assertNotIn("\nIntegrity: VERIFIED", shown)


class Patch(RecordCase):
    def test_the_patch_is_bound_and_can_be_left_out(self):
        self.edit_in_box()
        self.export()
        members = self.members()
        self.assertIn(b"+written-42", members["changes.patch"])
        whole = self.findings()
        self.pack("swapped", {**members, "changes.patch": b"+evil\n"}.items())
        self.assertIn("changes.patch was changed",
                      self.verify("swapped", trust="job.trust.json", code=1).stdout)
        self.postern("report", "job", "-o", "page.html", code=0)
        self.assertIn("+written-42", (self.work / "page.html").read_text())

        self.export("job", "--no-patch")
        self.assertNotIn("written-42", (self.work / "job.pstn").read_text())
        self.assertEqual({**self.findings(), "rows": []},
                         {**whole, "patch_included": False, "rows": []})

    def test_apply_is_recorded_before_the_seal_and_refused_after_it(self):
        self.edit_in_box("late")
        self.export("late")
        self.assertIn("sealed", self.postern("apply", "late", code=1).stderr)
        self.assertFalse((self.work / "new.txt").exists())
        self.edit_in_box()
        self.assert_apply_is_recorded()

    def test_export_says_how_to_apply_what_it_sealed_unapplied(self):
        self.edit_in_box("late")
        step = re.search("`(postern box .*?)`", self.export("late").stderr).group(1)
        self.command("sh", "-c", step, code=0)
        resumed = json.loads(self.postern("ls", "--json").stdout.splitlines()[-1])["name"]
        self.postern("apply", resumed, code=0)
        self.assertEqual((self.work / "new.txt").read_text(), "written-42\n")
        self.assertNotIn("applied", self.export(resumed).stderr)

    def test_a_killed_boxs_patch_is_in_its_bundle(self):
        job = self.start_postern("box", "--name", "job", "--", "sh", "-c",
                                 f"{EDIT}; echo done; sleep 60")
        self.assertEqual(job.read_line(), "done")
        processes = self.processes(job)
        job.close()
        self.assertTrue(all(process.ends() for process in processes))
        self.assert_cut_short()
        self.assertIn(b"+written-42", self.members()["changes.patch"])


class CrossCheck(RecordCase):
    def test_go_agrees_on_the_trees_and_signatures(self):
        for name in ("a", "b", "c"):
            self.record(name)
        job = self.start_waiting()
        lab.wait_until(lambda: self.saved("checkpoints").read_text(), "a checkpoint in mid-run")
        self.assert_code(job.wait(), 0)
        self.export()
        members, key = self.members(), self.key()
        records, _, checkpoints, _ = self.crosscheck("bundle", key, "job.pstn").stdout.split()
        self.assertEqual(int(records), self.findings()["records"])
        self.assertGreaterEqual(int(checkpoints), 3, "in mid-run, at the end, and at the seal")

        note = members["log.tlog-proof"].decode().partition("\n\n")[2]
        text = note.partition("\n\n")[0] + "\n"
        signed = self.crosscheck("sign", self.state / "signer/key", text)
        self.assertEqual(signed.stdout, note)

        members["events.jsonl"] = members["events.jsonl"].replace(b"example", b"harmles")
        self.pack("changed", members.items())
        self.crosscheck("bundle", key, "changed.pstn", code=1)

"""The record fails closed, and what a crash leaves never verifies as complete."""

import json
import random
import signal
import subprocess
import time
from contextlib import suppress

import lab
from engine.tests.verify.recorded import ALLOW, FETCH, RecordCase


class FailClosed(RecordCase):
    def assert_stopped_with_a_gap(self, job, reason):
        self.assert_code(job.wait(), 124)
        self.assertEqual(len(self.since.requests()), 1, "only the fetch from before")
        self.assert_cut_short(reason=reason)

    def last_type(self):
        return json.loads(self.saved("events.jsonl").read_text().splitlines()[-1])["type"]

    def test_without_a_signer_the_job_does_not_start(self):
        run = self.record("job", "--signer", "absent.sock", script="echo started", code=124)
        self.assertEqual(run.stdout, "")
        self.assertIn("no signer at absent.sock", run.stderr)

    def test_with_an_exposed_or_damaged_key_the_job_does_not_start(self):
        self.key()
        key = self.state / "signer/key"
        key.chmod(0o644)
        run = self.record("exposed", script="echo started", code=124)
        self.assertEqual((run.stdout, "chmod 600" in run.stderr), ("", True))
        key.chmod(0o600)
        key.write_text(key.read_text()[:-9])
        run = self.record("damaged", script="echo started", code=124)
        self.assertEqual((run.stdout, "is damaged" in run.stderr), ("", True))

    def test_a_dead_signer_stops_the_job(self):
        job = self.start_waiting()
        signer = self.signer_of(job)
        signer.signal()
        self.assertTrue(signer.ends())
        self.assert_code(job.wait(), 124)
        self.assertEqual(self.last_type(), "record.gap")
        self.assert_stopped_with_a_gap(job, "signer")

    def test_a_stalled_signer_stops_the_job(self):
        job = self.start_waiting()
        signer = self.signer_of(job)
        signer.signal(signal.SIGSTOP)
        lab.wait_until(lambda: signer.status("State").startswith("T"), "the signer to stop")
        self.assert_stopped_with_a_gap(job, "signer")

    def test_a_full_disk_stops_the_job(self):
        self.state.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k,mode=700", "small", self.state],
                       check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", self.state], check=True)
        self.give(self.home)
        job = self.start_waiting(then=f"for i in $(seq 200); do {FETCH}; done")
        filler = self.state / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            for _ in range(100):
                file.write(bytes(4096))
        run = job.wait()
        self.assert_code(run, 124)
        self.assertIn("No space left", run.stderr)
        filler.unlink()
        self.assert_cut_short()
        allowed = [event for event in self.bundled_events() if event["type"] == "policy.allow"]
        self.assertLessEqual(len(self.since.requests()), len(allowed))
        self.assertLess(len(allowed), 20)

    def test_a_flood_cannot_grow_the_record_past_its_limit(self):
        self.write("small.toml", "version = 1\n[limits]\nrecord = 50000\n")
        run = self.record("job", "--policy", "small.toml", code=125,
                          script="curl -s 'http://denied[1-2000].test/' >/dev/null; sleep 60")
        self.assert_adds_up(run)
        self.assertLessEqual(self.saved("events.jsonl").stat().st_size, 50000)
        self.export()
        self.verify()


class Killed(RecordCase):
    def test_a_killed_supervisor_leaves_a_closed_record_that_is_cut_short(self):
        job = self.start_postern("guard", "--name", "job", "--allow", "collector.test:22", "--",
                                 "curl", "-s", "-p", "-x", "127.0.0.1:3128",
                                 "telnet://collector.test:22")
        job.wait_for_event("connection.open")
        job.signal(signal.SIGKILL)
        job.wait()
        self.assert_cut_short(reason="supervisor went away")
        self.assertEqual([event["type"] for event in self.bundled_events()][-3:],
                         ["connection.close", "record.gap", "run.sealed"])

    def test_sigkill_at_any_moment(self):
        chance = random.Random(6)
        for number in range(12):
            name = f"job{number}"
            job = self.start_postern("guard", "--name", name, *ALLOW, "--", "sh", "-c",
                                     "curl -s 'http://example.test/quiet?[1-500]' "
                                     "-H 'Connection: close'; sleep 60")
            while not self.saved("", name).exists() and job.process.poll() is None:
                pass
            time.sleep(chance.random() ** 3 * 0.1)
            victims = self.processes(job)
            for process in victims if number % 2 else reversed(victims):
                with suppress(ProcessLookupError):
                    process.signal(signal.SIGSTOP)
            for process in victims:
                with suppress(ProcessLookupError):
                    process.signal()
            job.wait()
            with self.subTest(name):
                self.assert_cut_short(name)

    def test_a_crash_between_any_two_writes_leaves_a_run_that_exports(self):
        self.record(script=FETCH)
        files = self.saved("events.jsonl"), self.saved("checkpoints")
        ended = [path.read_bytes() for path in files]
        self.export()
        sealed = [path.read_bytes() for path in files]
        for what, events, notes, complete in (
                ("nothing written", b"", b"", False),
                ("a torn first line", ended[0][:50], b"", False),
                ("a torn last line", ended[0][:-20], b"", False),
                ("run.end not signed", ended[0], b"", False),
                ("a torn checkpoint", ended[0], ended[1][:-20], False),
                ("signed lines lost with the power", ended[0][:-200], ended[1], False),
                ("a torn seal", sealed[0][:-20], ended[1], True),
                ("a seal not signed", sealed[0], sealed[1][:-20], True)):
            with self.subTest(what):
                files[0].write_bytes(events)
                files[1].write_bytes(notes)
                self.export()
                self.assertEqual(self.findings(code=0 if complete else 1)["integrity"],
                                 "verified" if complete else "cut short")

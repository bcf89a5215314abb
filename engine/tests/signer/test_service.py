"""The signer as a service, under another uid than the runs that it records."""

import json
import shutil
import socket

import lab
from engine.tests.verify.recorded import FETCH, RecordCase

BOB = 61001
POLICY = 'version = 1\n[policy]\nallow = ["example.test", "other.test"]\n'


class Service(RecordCase):
    def setUp(self):
        super().setUp()
        self.need_several_uids()
        self.kept = self.folder / "service"
        self.kept.mkdir()
        lab.give(self.kept, BOB)
        self.socket = self.kept / "signer.sock"
        self.env["POSTERN_SIGNER"] = str(self.socket)

    def start_as_bob(self, *arguments):
        return self.use(lab.Running(lab.as_user([lab.POSTERN, *arguments], BOB),
                                    env=lab.environment(self.kept), cwd="/"))

    def start_service(self, policy=None):
        options = ["--policy", self.write(self.folder / "admin.toml", policy)] if policy else []
        return self.start_as_bob("signer", "--socket", self.socket, "--state", self.kept / "state",
                                 *options)

    def serve(self, policy=None):
        service = self.start_service(policy)
        service.wait_for_stderr("signing as")
        return service

    def test_the_user_can_export_but_cannot_reach_the_key_or_the_record(self):
        self.serve()
        run = self.record(script=FETCH)
        self.assertEqual(run.one("run.start")["isolation"], "separate-user")
        self.assertEqual(self.saved("events.jsonl").read_text(), run.record.read_text())
        self.assertFalse((self.state / "signer").exists())
        if not self.as_root:
            self.assertIn("Permission denied",
                          self.command("cat", self.kept / "state/signer/key", code=1).stderr)

        copy = self.saved("events.jsonl")
        copy.write_text(copy.read_text().replace("example", "harmles"))
        self.write("pinned.json", self.key("--trust"))
        del self.env["POSTERN_SIGNER"]
        self.export()
        self.assertEqual(self.findings(trust="pinned.json")["isolation"], "separate-user")
        self.assertEqual(self.bundled_events()[:-1], run.events)
        self.assertIn("run.sealed", copy.read_text())

    def test_apply_adds_to_the_record_through_the_socket(self):
        self.serve()
        self.edit_in_box()
        self.assert_apply_is_recorded()
        self.assertEqual(self.saved("events.jsonl").read_bytes(), self.members()["events.jsonl"])

    def test_isolation_comes_from_the_callers_uid(self):
        self.serve()
        run = self.start_as_bob("guard", "--signer", self.socket, "--json", "--", "true").wait()
        self.assert_code(run, 0)
        start = json.loads(next(line for line in run.stderr.splitlines() if "run.start" in line))
        self.assertEqual((start["isolation"], start["uid"]), ("same-user", BOB))

    def test_one_user_cannot_export_anothers_run(self):
        self.serve()
        self.record()
        stolen = self.kept / ".local/state/postern/runs/job"
        shutil.copytree(self.saved(""), stolen)
        lab.give(self.kept / ".local", BOB)
        theft = self.start_as_bob("export", "job", "-o", self.kept / "job.pstn").wait()
        self.assert_code(theft, 124)
        self.assertIn(f"cannot open a record of that run for uid {BOB}", theft.stderr)
        self.export()

    def test_a_run_can_narrow_the_administrators_policy_but_not_widen_it(self):
        self.serve(POLICY)
        run = self.postern("run", "--deny", "other.test", "--", "curl", "-s",
                           "http://example.test/", "http://other.test/", "http://denied.test/")
        self.assertEqual(self.since.names(), {"example.test"})
        self.assertEqual({event["host"]: "administrator" in event["reason"]
                          for event in run.of("policy.deny")},
                         {"other.test": False, "denied.test": True})
        self.assertIn("admin_policy_sha256", run.one("run.start"))
        for wider in (["--wall", "none"], ["--allow-unix-sockets"], ["--forward", "5432"]):
            refused = self.postern("run", *wider, "--", "echo", "started", code=121)
            self.assertEqual((refused.stdout, "administrator" in refused.stderr), ("", True))

    def test_a_running_job_gains_only_the_host_ports_that_the_administrator_lists(self):
        port = lab.new_port()
        self.serve(POLICY + f"[network]\nforward = [5432]\npublish = [{port}]\n")
        job = self.start_postern("run", "--name", "job", "--", "sh", "-c", "echo; exec cat")
        job.read_line()
        for command, ports, code in (("forward", "5432:22", 1), ("forward", "80:5432", 0),
                                     ("publish", f"{port + 1}:{port}", 1),
                                     ("publish", f"{port}:81", 0)):
            said = self.postern(command, "job", ports, code=code).stderr
            self.assertEqual("administrator" in said, code == 1, said)

    def test_the_administrators_policy_may_use_presets(self):
        self.serve(POLICY + 'presets = ["pypi", "claude-code"]\n')
        self.use(lab.Site("pypi.org"))
        run = self.postern("run", "--", "sh", "-c",
                           "curl -s https://pypi.org/; ! curl -s https://denied.test/", code=120)
        self.assertEqual(run.stdout, "hello from pypi.org\n")
        self.assertIn("administrator", run.one("policy.deny")["reason"])

    def test_a_setting_that_the_service_cannot_enforce_is_refused(self):
        refused = self.start_service(POLICY + '[secrets]\ninspect = ["example.test"]\n').wait()
        self.assert_code(refused, 121)
        self.assertIn("[secrets]", refused.stderr)

    def test_many_runs_at_once_beside_callers_that_say_nothing_or_nonsense(self):
        self.serve()
        for junk in (b"", b"\xff" * 64, b"\0\0\0\1\1x", b"\0\0\0\0\x0e"):
            caller = self.enterContext(socket.socket(socket.AF_UNIX))
            caller.connect(str(self.socket))
            caller.sendall(junk)
        jobs = {f"job{number}": self.start_waiting(f"job{number}") for number in range(4)}
        for name, job in jobs.items():
            self.assert_adds_up(job.wait(), opened=2)
            self.export(name)
            self.verify(name)

    def test_stopping_the_service_stops_its_runs(self):
        service = self.serve()
        self.assertIn("in use", self.start_service().wait().stderr)
        job = self.start_waiting()
        processes = self.processes(service)
        service.close()
        self.assertTrue(all(process.ends() for process in processes))
        self.assert_code(job.wait(), 124)
        self.assertEqual(len(self.since.requests()), 1)
        self.assertIn("no signer at", self.export(code=124).stderr)
        self.serve()
        self.assert_cut_short()

"""The path as a process: what it alone holds, and what becomes of a run without it."""

import signal

import lab
from engine.tests.doors.case import DoorCase, Refused, connect_request, read_head
from engine.tests.secrets.test_guards import memory_holds
from lab import office


def path_of(job):
    return next(each for each in job.processes if each.name == "postern-path")


class Process(DoorCase):
    def test_only_the_path_holds_the_proxys_password(self):
        self.need_several_uids()
        if lab.sanitized():
            self.skipTest("the sanitizer keeps freed memory")
        office.start()
        url = f"socks5h://{office.USER}:{office.PASSWORD}@{office.SOCKS_WITH_PASSWORD}"
        job = self.guard("intranet.test", flags=["--proxy", url])
        self.assertEqual(job.get("connect", "intranet.test"), "hello from intranet.test\n")
        self.assertEqual([each.name for each in job.processes
                          if memory_holds(each.pid, office.PASSWORD.encode())], ["postern-path"])

    def test_its_death_stops_the_run(self):
        job = self.guard("v4.test")
        path_of(job).signal()
        self.assertTrue(job.processes[-1].ends())
        self.assertIn("the path process died", job.finish(code=124).stderr)

    def test_an_attempt_does_not_wait_for_it_without_a_limit(self):
        job = self.guard("v4.test", flags=self.policy("[limits]\nhandshake_seconds = 1"))
        path_of(job).signal(signal.SIGSTOP)
        with self.assertRaisesRegex(Refused, "the lookup timed out"):
            job.connect("v4.test", 80)
        path_of(job).signal(signal.SIGCONT)
        self.assertEqual(job.get("connect", "v4.test"), "hello from v4.test\n")
        run = job.finish(opened=1, failed=1)
        self.assertEqual(run.one("connection.error")["error"], "the lookup timed out")

    def test_it_gets_no_order_while_the_job_is_held(self):
        job = self.job("guard", "--name", "job", "--default", "ask")
        client = job.http(connect_request("v4.test", 80))
        job.running.wait_for_event("approval.request")
        self.postern("hold", "job", code=0)
        self.postern("approve", "job:1", code=0)
        # Another turn of the signer's, by which an order would long have gone.
        self.postern("approvals", code=0)
        self.assertEqual(self.since.names(), set())
        self.postern("resume", "job", code=0)
        self.assertIn(b" 200 ", read_head(client))

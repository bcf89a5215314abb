"""hold, resume and quarantine, on a running job."""

import os
import queue
import signal

import lab
from engine.tests.control.case import StartedCase

CHATTER = """
    import socket, sys
    peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    print("ready")
    for line in sys.stdin.buffer:
        peer.sendall(line)
        print("sent")"""


class Hold(StartedCase):
    def chatter(self, *flags, nested=()):
        self.heard = queue.SimpleQueue()

        def listen(peer):
            for line in peer.makefile("rb"):
                self.heard.put(line)

        server = self.use(lab.Listener(listen))
        job = self.start_postern("guard", "--name", "job", "--allow", server.endpoint, *flags,
                                 "--", *nested, *lab.python(CHATTER, server.address, server.port))
        job.read_line()
        job.send("before\n")
        job.read_line()
        self.assertEqual(self.heard.get(timeout=lab.DEADLINE_SECONDS), b"before\n")
        return job

    def test_an_open_relay_is_paused_even_if_the_job_runs_on(self):
        job = self.chatter()
        link = self.use(lab.Capture())
        self.postern("hold", "job", code=0)
        if self.events("job.hold")[0]["freeze"] != "signal":
            self.skipTest("the job was frozen by cgroup, so it cannot write during the hold")
        self.assertTrue(self.events("job.hold")[0]["best_effort"])
        python = lab.process_tree(job.pid)[-1]
        lab.wait_until(lambda: python.status("State").startswith("T"), "the job to stop")
        # A timer of the job's own can do this, but not every time: SIGSTOP drops a pending SIGCONT.
        python.signal(signal.SIGCONT)
        job.send("during\n")
        self.assertEqual(job.read_line(), "sent")
        self.assertEqual(self.status()["state"], "held")
        self.assertEqual([packet.payload for packet in link.since() if packet.payload], [])
        self.postern("resume", "job", code=0)
        self.assertEqual(self.heard.get(timeout=lab.DEADLINE_SECONDS), b"during\n")
        self.assertEqual(job.wait().code, 0)
        self.assertEqual(len(self.events("job.resume")), 1)

    def test_a_cgroup_freezes_the_job_where_one_can_be_made(self):
        """In a PID namespace of its own making too."""
        self.become_root()
        job = self.chatter("--allow-user-namespaces",
                           nested=["unshare", "--user", "--pid", "--fork"])
        self.postern("hold", "job", code=0)
        if self.events("job.hold")[0]["freeze"] != "cgroup":
            self.skipTest("no cgroup v2 is writable here")
        python = lab.process_tree(job.pid)[-1]
        with open(f"/proc/{python.pid}/cgroup") as file:
            group = file.read().rpartition("0::")[2].strip()
        folder = next(filter(os.path.isdir, (f"/sys/fs/cgroup/unified{group}",
                                             f"/sys/fs/cgroup{group}")))
        self.assertIn("postern-hold-", folder)
        lab.wait_until(lambda: "frozen 1" in open(f"{folder}/cgroup.events").read(), "the freeze")
        self.postern("resume", "job", code=0)
        self.assertFalse(os.path.exists(folder))
        job.send("after\n")
        self.assertEqual(job.wait().code, 0)

    def test_a_held_box_takes_no_command_and_can_be_stopped(self):
        self.start_box()
        job = self.running("echo ready; exec sleep 600")
        self.postern("hold", "job", code=0)
        if self.events("job.hold")[0]["freeze"] == "signal":
            sleeper = lab.process_tree(self.status()["pid"])
            lab.wait_until(lambda: any(each.status("State").startswith("T") for each in sleeper),
                           "the command to stop")
        self.assertIn("held", self.exec("true", code=126).stderr)
        self.assertIn("already", self.postern("hold", "job", code=121).stderr)
        self.postern("stop", "job", code=0)
        self.assertEqual(job.wait().code, 128 + signal.SIGTERM)

    def test_quarantine_kills_the_job_and_keeps_its_record(self):
        job = self.chatter()
        processes = lab.process_tree(job.pid)
        self.postern("hold", "job", code=0)
        self.postern("quarantine", "job", code=0)
        run = job.wait()
        self.assertEqual(run.code, 128 + signal.SIGKILL)
        self.assertTrue(all(process.ends() for process in processes))
        run.one("job.quarantine")
        self.assert_adds_up(run, opened=1)
        self.postern("export", "job", "-o", "job.pstn", code=0)
        self.postern("verify", "job.pstn", "--trust", "job.trust.json", code=0)

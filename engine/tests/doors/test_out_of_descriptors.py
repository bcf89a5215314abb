"""A server that cannot accept a caller rests, and serves it once it can."""

import os
import socket

import lab
from engine.tests.doors.case import HTTP_DOOR, DoorCase, read_head


class OutOfDescriptors(DoorCase):
    def assert_rests_and_recovers(self, process, connect):
        used = set(map(int, os.listdir(process.path / "fd")))
        limit = ("prlimit", f"--pid={process.pid}")
        self.command(*limit, f"--nofile={min(set(range(len(used) + 1)) - used)}:", code=0)
        with connect() as caller:
            caller.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
            lab.wait_until(lambda: process.status("State").startswith("S"), "it to rest")
            self.command(*limit, "--nofile=1024:", code=0)
            self.assertRegex(read_head(caller), b"^HTTP/1.1 4")

    def test_the_doors(self):
        job = self.guard()
        # The job may run before the doors have taken their sockets. An answer shows that they have.
        job.look_up("example.test")
        doors = next(each for each in job.processes if each.name == "postern-doors")
        self.assert_rests_and_recovers(doors, lambda: job.socket(HTTP_DOOR))

    def test_the_supervisor(self):
        job = self.guard(flags=("--name", "job"))

        def connect():
            # The supervisor serves only its own user, so that user's relay is the caller.
            own, relayed = socket.socketpair()
            own.settimeout(lab.DEADLINE_SECONDS)
            with relayed:
                script = lab.python("""
                    import socket, sys
                    peer = socket.socket(socket.AF_UNIX)
                    peer.connect("api.sock")
                    print("queued", file=sys.stderr)
                    peer.sendall(sys.stdin.buffer.read1())
                    sys.stdout.buffer.write(peer.recv(4096))""")
                relay = self.start(*script, cwd=self.state / "runs/job", stdin=relayed,
                                   stdout=relayed)
            relay.wait_for_stderr("queued")
            return own

        self.assert_rests_and_recovers(job.processes[0], connect)

    def test_the_witness(self):
        port, key = lab.new_port(), self.postern("key", code=0).stdout.strip()
        witness = self.start_postern("witness", "--log", key, "--listen", f"127.0.0.1:{port}",
                                     "--name", "w.test", under=("prlimit", "--nofile=16:"))
        witness.wait_for_stderr("witnessing as")
        self.assert_rests_and_recovers(
            self.use(lab.Process(witness.pid)),
            lambda: socket.create_connection(("127.0.0.1", port), lab.DEADLINE_SECONDS))

    def test_a_start_without_enough_has_an_exit_code_of_posterns(self):
        for limit in range(5, 12):
            run = self.postern("guard", "--", "true", under=("prlimit", f"--nofile={limit}"))
            self.assertIn(run.code, (121, 122, 124), run)

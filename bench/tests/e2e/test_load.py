"""The benchmark's client does not take a failure for speed."""

import json

import lab
from engine.tests.doors.case import DoorCase, read_exactly, read_head

LOAD = lab.CHECKOUT / "build/bench/load"


class Load(DoorCase):
    def test_only_a_whole_200_counts(self):
        short = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart"
        self.server("short.test", lambda peer: (read_head(peer), peer.sendall(short)))
        for host, path, failures in (("v4.test", "/files/1m", 0), ("v4.test", "/none", 5),
                                     ("short.test", "/", 5), ("denied.test", "/", 5)):
            for proxy in ([], [3128]):
                run = self.postern("run", "--deny", "denied.test", "--", LOAD, "fetch", 5, 2, host,
                                   path, *proxy)
                self.assertEqual(json.loads(run.stdout)["failures"], failures, (host, proxy))

    def test_an_upload_arrives_whole(self):
        def count(peer):
            read_head(peer)
            if len(read_exactly(peer, 3_000_000)) == 3_000_000:
                peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        self.server("sink.test", count)
        run = self.postern("run", "--", LOAD, "put", 2, 3_000_000, "sink.test", "/", 3128)
        self.assertEqual(json.loads(run.stdout)["failures"], 0)

    def test_only_a_command_that_exits_0_counts(self):
        for command, failures in (("true", 0), ("false", 3), ("no-such-command", 3)):
            run = self.command(LOAD, "start", 3, command, code=0)
            self.assertEqual(json.loads(run.stdout)["failures"], failures)

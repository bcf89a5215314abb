"""Upload limits, and the limits that keep a job from wearing Postern down."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

import lab
from engine.tests.doors.case import (DOORS, HTTP_DOOR, SOCKS_DOOR, DoorCase, Refused, client_hello,
                                     connect_request, proxy_request, read_all, read_exactly,
                                     read_head, read_response)
from lab import addresses as at


class Uploads(DoorCase):
    def limited(self, size):
        return self.guard("collector.test:*", "*.collector.test:*",
                          flags=["--upload-limit", f"collector.test:*={size}"])

    def assert_arrived(self, size):
        def arrived():
            return sum(arrival.size for arrival in self.since.arrivals())

        lab.wait_until(lambda: arrived() >= size, f"{size} bytes", 20)
        self.assertEqual(arrived(), size)

    def test_an_upload_is_cut_at_the_exact_byte(self):
        for door, limit in zip(DOORS, (1, 1000, 700_001)):
            self.since, job = lab.Mark(), self.limited(limit)
            job.exchange(door, "collector.test", 9000, bytes(2_000_000))
            self.assertIn("upload", job.finish(120, bytes_up=limit).stderr)
            self.assert_arrived(limit)

    def test_an_upload_of_exactly_the_limit_is_whole(self):
        job = self.limited(1000)
        self.assertEqual(job.exchange("connect", "collector.test", 7, bytes(1000)), bytes(1000))
        job.finish(0, bytes_up=1000)

    def test_connections_share_the_limit_of_their_rule_and_no_other(self):
        job = self.limited(1000)
        for _ in range(3):
            job.exchange("socks", "collector.test", 9000, bytes(400))
        self.assertEqual(job.exchange("socks", "a.collector.test", 7, bytes(5000)), bytes(5000))
        job.finish(120, bytes_up=6000)
        self.assert_arrived(6000)

    def test_plain_http_counts_heads_and_bodies(self):
        job = self.limited(500)
        read_all(job.http(proxy_request("collector.test:9000", "/", "Content-Length: 1000",
                                        method="PUT") + bytes(1000)))
        job.finish(120, bytes_up=500)
        self.assert_arrived(500)

    def test_a_large_upload_before_it_on_the_same_connection_does_not_lift_the_limit(self):
        def take_all(peer):
            read_head(peer)
            read_exactly(peer, 1 << 20)
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            read_all(peer)

        def put(host):
            return proxy_request(host, "/", f"Content-Length: {1 << 20}",
                                 method="PUT") + bytes(1 << 20)

        self.server("free.collector.test", take_all)
        job = self.limited(200_000)
        own = job.http(put("free.collector.test"))
        self.assertEqual(read_response(own)[0], 200)
        # The cut can come before either call; shutdown then fails with ENOTCONN.
        with suppress(OSError):
            own.sendall(put("collector.test:9000"))
            own.shutdown(socket.SHUT_WR)
        read_all(own)
        self.assertEqual(job.finish(120).of("connection.close")[-1]["bytes_up"], 200_000)
        self.assert_arrived(200_000)


class Limits(DoorCase):
    def test_a_head_has_a_size_limit(self):
        job = self.guard("collector.test")
        for size, statuses in ((60000, [200]), (70000, [400, 431])):
            own = job.http(proxy_request("collector.test", "/", "X-Test: " + "a" * size))
            self.assertIn(read_response(own)[0], statuses)
        self.assertEqual(len(self.since.arrivals()), 1)

    def test_stalled_handshakes_are_ended_and_idle_tunnels_are_not(self):
        self.add_name("mute.test", fail="silent")
        job = self.guard("collector.test", "collector.test:7", "mute.test", at.SILENT,
                         flags=self.policy("[limits]\nhandshake_seconds = 2"))
        idle = job.connect("collector.test", 7)
        stalled = [job.socket(HTTP_DOOR), job.socket(SOCKS_DOOR), job.http(b"GET http://a"),
                   job.socket(("127.0.0.1", 53)), job.capture("collector.test", 80),
                   job.connect("collector.test", 443), job.http(connect_request("mute.test", 80)),
                   job.http(connect_request(at.SILENT, 80))]
        stalled[5].sendall(client_hello("collector.test")[:50])
        for own in stalled:
            self.assertNotIn(b" 200 ", read_all(own))
        idle.sendall(b"hi")
        self.assertEqual(read_exactly(idle, 2), b"hi")
        self.assert_adds_up(job.running.wait())

    def test_connections_beyond_the_limit_are_refused_until_one_closes(self):
        job = self.guard("collector.test:7", flags=self.policy("[limits]\nconnections = 4"))
        held = [job.connect("collector.test", 7) for _ in range(4)]
        for door in DOORS:
            self.assertEqual(job.exchange(door, "collector.test", 7, b"hi"), b"", door)
        self.assertEqual(len(self.since.arrivals()), 4)
        held[0].shutdown(socket.SHUT_WR)
        job.running.wait_for_event("connection.close")
        lab.wait_until(lambda: job.exchange("connect", "collector.test", 7, b"hi"), "room", 20)
        run = job.running.wait()
        self.assert_adds_up(run, opened=5)
        self.assertEqual({event["what"] for event in run.of("wall.blocked")}, {"connection_limit"})

    def test_names_beyond_the_limit_get_no_address_and_the_old_keep_theirs(self):
        job = self.guard(flags=self.policy("[limits]\nnames = 20"))
        answers = [job.look_up(f"n{i}.test") for i in range(25)]
        self.assertEqual([bool(address) for _, address in answers], [True] * 20 + [False] * 5)
        self.assertEqual(job.look_up("n0.test"), answers[0])
        self.assertEqual({event["what"] for event in job.finish().of("wall.blocked")},
                         {"name_limit"})

    def test_a_flood_of_denials_cannot_fill_the_disk(self):
        limit = 1 << 20
        run = self.postern("guard", *self.policy(f"[limits]\nrecord = {limit}"), "--", *lab.python(
            """
            import socket
            for i in range(20000):
                with socket.create_connection(("127.0.0.1", 3128)) as own:
                    own.sendall(b"CONNECT n%d.test:443 HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" % i)
                    own.recv(1)"""))
        self.assertIn(run.code, (124, 125), run)
        self.assertLess(run.record.stat().st_size, limit * 1.1)
        self.assert_adds_up(run, opened=0)

    def test_a_flood_does_not_grow_the_processes(self):
        job = self.guard()

        def flood(numbers):
            for number in numbers:
                self.assertRaises(Refused, job.socks, f"n{number}.test", 443)
                job.sockets.pop().close()
            return sum(int(process.status("RssAnon").split()[0]) for process in job.processes)

        if lab.sanitized():
            self.skipTest("the sanitizer keeps freed memory")
        settled_kib = flood(range(500))
        self.assertLess(flood(range(500, 3500)) - settled_kib, 1024)

    def test_the_kernel_queues_little_for_a_job_that_does_not_read(self):
        stalled = threading.Event()

        def pour(peer):
            peer.settimeout(0.3)
            with suppress(TimeoutError):
                for _ in range(1000):
                    peer.sendall(bytes(1 << 20))
            stalled.set()
            peer.settimeout(None)
            peer.recv(1)

        self.server("pour.test", pour, port=9)
        job = self.guard("pour.test:9")
        job.connect("pour.test", 9)
        self.assertTrue(stalled.wait(lab.DEADLINE_SECONDS))
        rows = Path(f"/proc/{job.pid}/net/tcp").read_text().splitlines()[1:]
        self.assertLess(max(int(row.split()[4].partition(":")[0], 16) for row in rows), 512 << 10)

    def test_timeout_stops_a_job_that_ignores_signals(self):
        run = self.postern("run", "--timeout", 1, "--", "sh", "-c", "trap '' TERM; sleep 600",
                           code=125)
        self.assertIn("timeout", run.stderr)
        self.assert_adds_up(run, code=125)

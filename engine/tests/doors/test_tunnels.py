"""CONNECT, SOCKS5 and capture: one decision, and a faithful relay."""

import hashlib
import os
import queue
import select
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import lab
from engine.tests.doors.case import (DOORS, SOCKS_DOOR, DoorCase, Refused, connect_request,
                                     read_all, read_exactly, read_head, read_socks_reply,
                                     socks_request)
from lab import addresses as at

CURL_BY_DOOR = {"connect": [], "socks": ["-x", "socks5h://127.0.0.1:1080"],
                "capture": ["--noproxy", "*"]}


class Decisions(DoorCase):
    def test_curl_fetches_over_tls_through_each_door(self):
        for door, options in CURL_BY_DOOR.items():
            with self.subTest(door):
                run = self.postern("guard", "--allow", "example.test", "--", "curl", "-sS",
                                   *options, "https://example.test/", code=0)
                self.assertEqual(run.stdout, "hello from example.test\n")
                allow = run.one("policy.allow")
                self.assertEqual((allow["host"], allow["port"], allow["rule"]),
                                 ("example.test", 443, "example.test"))
                self.assert_adds_up(run, opened=1, denied=0)

    def test_both_families_by_name_and_by_number(self):
        hosts = {"v4.test": at.LAPTOP, "v6.test": at.LAPTOP6, "nat64.test": at.LAPTOP6,
                 at.WEB: at.LAPTOP, at.WEB6: at.LAPTOP6}
        job = self.guard(*hosts)
        for door in DOORS:
            for host, client in hosts.items():
                self.assertEqual(job.get(door, host, "/client"), client + "\n", (door, host))
        run = job.finish(opened=15)
        self.assertEqual([event["host"] for event in run.of("policy.allow")], [*hosts] * 3)

    def test_a_denied_destination_is_neither_looked_up_nor_dialled(self):
        link, job = self.use(lab.Capture()), self.guard("example.test")
        for door in DOORS:
            for host in ("collector.test", at.COLLECTOR, at.COLLECTOR6, "example.test"):
                self.assertEqual(job.exchange(door, host, at.ECHO_PORT, b"psst"), b"")
        self.assertEqual(link.since(), [])
        job.finish(120, denied=12, opened=0)
        self.assertEqual(link.since(), [])

    def test_a_name_with_a_private_address_is_not_dialled(self):
        names = ("private.test", "private6.test", "private-nat64.test", "mixed.test",
                 "metadata.test", "own.test")
        self.add_name("own.test", at.LAPTOP_PUBLIC)
        own = self.use(lab.Listener(port=7, address=at.LAPTOP_PUBLIC, namespace="laptop"))
        link, job = self.use(lab.Capture()), self.guard(*(f"{name}:7" for name in names))
        for name in names:
            self.assertEqual(job.exchange("connect", name, 7, b"psst"), b"", name)
        run = job.finish(120, denied=len(names))
        self.assertEqual((link.dialled(), own.clients()), ([], []))
        self.assertIn("--allow-private", run.stderr)

    def test_allow_private_opens_the_named_destination_only(self):
        job = self.guard("private.test", "private6.test", flags=["--allow-private", "private.test"])
        self.assertEqual(job.get("connect", "private.test"), "hello from private.test\n")
        self.assertRaises(Refused, job.connect, "private6.test", 80)
        job.finish(120, opened=1, denied=1)

    def test_the_address_that_was_judged_is_the_one_dialled(self):
        self.add_name("rebound.test", at.COLLECTOR, then=[at.PRIVATE])
        job = self.guard("rebound.test:7")
        self.assertEqual(job.exchange("capture", "rebound.test", 7, b"one"), b"one")
        self.assertEqual([query.type for query in self.since.queries()].count("A"), 1)
        job.exchange("capture", "rebound.test", 7, b"two")
        self.assertEqual(self.since.arrivals("private"), [])

    def test_a_denial_names_the_rule_and_the_flag(self):
        job = self.guard("*.example.test", flags=["--deny", "bad.example.test"])
        with self.assertRaisesRegex(Refused, r"(?s)^HTTP/1.1 403.*--allow other\.test:8443"):
            job.connect("other.test", 8443)
        with self.assertRaisesRegex(Refused, "^2$"):
            job.socks("bad.example.test", 443)
        run = job.finish(120, denied=2)
        self.assertEqual([event["rule"] for event in run.of("policy.deny")],
                         ["default", "bad.example.test"])
        line, = [line for line in run.stderr.splitlines() if "other.test" in line]
        self.assertRegex(line, r"default.*--allow other\.test:8443")

    def test_a_hostile_name_reaches_neither_the_terminal_nor_the_resolver(self):
        job = self.job("trace")
        for name in ("a\x1b[2Jb.test", "a\nb.test", "example.test\0.x", "0x2c.128.0.99", "44.99"):
            self.assertRaises(Refused, job.socks, name, 80)
        run = job.finish(120, denied=5)
        self.assertNotIn("\x1b", run.stderr)
        self.assertNotIn("\nb.test", run.stderr)
        self.assertEqual(self.since.queries(), [])

    def test_socks_refuses_what_is_not_connect(self):
        job = self.job("run")
        for command in (2, 3):
            own = job.socket(SOCKS_DOOR)
            own.sendall(b"\5\1\0" + socks_request(at.COLLECTOR, 7, command))
            self.assertEqual((read_exactly(own, 2), read_socks_reply(own)), (b"\5\0", 7))
        self.assertEqual(self.since.arrivals(), [])


class Dialling(DoorCase):
    def test_the_next_address_is_tried_across_families(self):
        names = {"refusing.test": (at.REFUSING, at.COLLECTOR),
                 "dead6.test": (at.REFUSING6, at.COLLECTOR),
                 "dead4.test": (at.REFUSING, at.COLLECTOR6),
                 "silent.test": (at.SILENT6, at.SILENT, at.COLLECTOR)}
        job = self.job("run")
        for name, addresses in names.items():
            self.add_name(name, *addresses)
            self.assertEqual(job.exchange("connect", name, 7, b"hi"), b"hi", name)
        job.finish(opened=4, failed=0)

    def test_a_failure_is_told_apart_from_a_denial(self):
        self.add_name("broken.test", fail="servfail")
        job = self.job("run")
        for host in ("nowhere.test", "broken.test", at.REFUSING):
            with self.assertRaisesRegex(Refused, "^HTTP/1.1 502"):
                job.connect(host, 7)
        with self.assertRaisesRegex(Refused, "^4$"):
            job.socks(at.REFUSING, 7)
        self.assertEqual(job.exchange("capture", at.REFUSING, 7, b"hi"), b"")
        run = job.finish(0, failed=5, denied=0)
        self.assertTrue(all(event["error"] for event in run.of("connection.error")))

    def test_the_hosts_file_of_the_machine_is_obeyed(self):
        self.replace_file("/etc/hosts", f"{at.COLLECTOR} pinned.test\n")
        job = self.guard("pinned.test:7")
        self.assertEqual(job.exchange("capture", "pinned.test", 7, b"hi"), b"hi")
        self.assertEqual(self.since.queries(), [])

    def test_a_search_domain_is_not_added_to_the_judged_name(self):
        self.replace_file("/etc/resolv.conf", f"nameserver {at.DNS}\nsearch collector.test\n")
        job = self.guard("nowhere.test:7")
        self.assertEqual(job.exchange("connect", "nowhere.test", 7, b"hi"), b"")
        self.assertEqual(self.since.names(), {"nowhere.test"})

    def test_a_dial_that_is_pending_at_the_end_still_adds_up(self):
        job = self.job("run")
        job.http(connect_request(at.SILENT, 7))
        job.running.wait_for_event("policy.allow")
        job.finish(connections=1, failed=1)


class Relay(DoorCase):
    def test_bytes_arrive_whole_and_the_reply_follows_a_half_close(self):
        job, sizes = self.guard("collector.test:9000"), (0, 1, 3_000_001)
        for door in DOORS:
            for size in sizes:
                data = os.urandom(size)
                self.assertEqual(job.exchange(door, "collector.test", 9000, data).decode(),
                                 f"{size} {hashlib.sha256(data).hexdigest()}\n")
        job.finish(opened=9, bytes_up=3 * sum(sizes))

    def test_the_job_may_go_on_sending_after_the_server_has_finished(self):
        heard = queue.Queue()

        def finish_first(peer):
            peer.sendall(b"done")
            peer.shutdown(socket.SHUT_WR)
            heard.put(read_all(peer))

        self.server("half.test", finish_first, 7)
        job = self.guard("half.test:7")
        with job.connect("half.test", 7) as own:
            self.assertEqual(read_all(own), b"done")
            own.sendall(b"more")
        self.assertEqual(heard.get(timeout=lab.DEADLINE_SECONDS), b"more")
        job.finish(bytes_up=4, bytes_down=4)

    def test_what_the_job_wrote_before_it_ended_is_delivered(self):
        heard = queue.Queue()
        self.server("late.test", lambda peer: heard.put(len(read_all(peer))), 7)
        run = self.postern("run", "--", *lab.python("""
            import os, socket
            own = socket.create_connection(("late.test", 7))
            own.sendall(bytes(100000))
            os._exit(0)"""), code=0)
        self.assert_adds_up(run, opened=1, bytes_up=100000)
        self.assertEqual(heard.get(timeout=lab.DEADLINE_SECONDS), 100000)

    def test_a_cut_looks_like_a_cut(self):
        def cut(peer):
            peer.recv(1)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

        self.server("cut.test", cut, 7)
        own = self.guard("cut.test:7").connect("cut.test", 7)
        own.sendall(b"x")
        self.assertRaises(ConnectionResetError, own.recv, 1)

    def test_bytes_sent_along_with_the_request_are_kept(self):
        job = self.guard("collector.test:7")
        own = job.http(connect_request("collector.test", 7) + b"early")
        self.assertIn(b" 200 ", read_head(own))
        self.assertEqual(read_exactly(own, 5), b"early")
        own = job.socket(SOCKS_DOOR)
        own.sendall(b"\5\1\0" + socks_request("collector.test", 7) + b"early")
        self.assertEqual((read_exactly(own, 2), read_socks_reply(own)), (b"\5\0", 0))
        self.assertEqual(read_exactly(own, 5), b"early")

    def test_a_reader_that_stalls_slows_the_writer_and_nobody_else(self):
        job = self.guard("collector.test:7")
        own, block, sent = job.connect("collector.test", 7), os.urandom(1 << 16), bytearray()
        while select.select([], [own], [], 0.3)[1]:
            sent += block[:own.send(block)]
            self.assertLess(len(sent), 256 << 20, "the door buffers without limit")
        self.assertEqual(job.exchange("socks", "collector.test", 7, b"hi"), b"hi")
        own.shutdown(socket.SHUT_WR)
        self.assertTrue(read_all(own) == sent, "the bytes differ")
        job.finish(bytes_up=len(sent) + 2, bytes_down=len(sent) + 2)

    def test_connections_at_once_keep_their_own_bytes(self):
        job = self.guard("*.collector.test:7")

        def echoes(number):
            data = os.urandom(40000)
            return job.exchange(DOORS[number % 3], f"n{number}.collector.test", 7, data) == data

        with ThreadPoolExecutor(32) as pool:
            self.assertEqual(list(pool.map(echoes, range(96))), [True] * 96)
        job.finish(opened=96, bytes_up=96 * 40000, bytes_down=96 * 40000)

    def test_a_large_download_and_upload_over_tls_keep_their_hash(self):
        digest = lab.web.add_file("large", 24 << 20)
        run = self.postern("guard", "--allow", "example.test", "--", "sh", "-ec", """
            curl -fsSO https://example.test/files/large; sha256sum large
            curl -fsST large https://example.test/upload/""", code=0)
        self.assertEqual(run.stdout.split()[0], digest)
        self.assertEqual(hashlib.sha256((lab.web.UPLOADS / "large").read_bytes()).hexdigest(),
                         digest)
        self.assert_adds_up(run, opened=2)

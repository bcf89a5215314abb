"""The name must match: the ClientHello on port 443, and Host on port 80."""

import queue
import struct

import lab
from engine.tests.doors.case import (DOORS, DoorCase, client_hello, read_all, read_exactly,
                                     read_response, request)

# RFC 8446 section 4.1.3: a ServerHello with this random is a HelloRetryRequest.
RETRY_RANDOM = bytes.fromhex("cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c")
ECH = 0xFE0D


def record(body):
    return b"\x16\3\3" + struct.pack("!H", len(body)) + body


def handshake(kind, body):
    return bytes([kind]) + len(body).to_bytes(3, "big") + body


def in_records(hello, size):
    return b"".join(record(hello[start:start + size]) for start in range(5, len(hello), size))


def with_extension(hello, kind, data):
    body, offset = hello[9:], 34
    for width in (1, 2, 1):  # the session id, the cipher suites and the compression methods
        offset += width + int.from_bytes(body[offset:offset + width], "big")
    extensions = struct.pack("!HH", kind, len(data)) + data + body[offset + 2:]
    return record(handshake(1, body[:offset] + struct.pack("!H", len(extensions)) + extensions))


RETRY = record(handshake(2, b"\3\3" + RETRY_RANDOM + bytes.fromhex("00130100000c002b0002030400330"
                                                                   "0020018")))


class Hello(DoorCase):
    def heard(self):
        return b"".join(arrival.data for arrival in self.since.arrivals())

    def test_only_a_hello_for_exactly_that_host_goes_on(self):
        openings = [client_hello("other.test"), client_hello("a.collector.test"),
                    client_hello(None), in_records(client_hello("other.test"), 1),
                    b"SSH-2.0-client\r\n", request("/", "collector.test")]
        job = self.guard("collector.test", "*.collector.test", "other.test")
        for door in DOORS:
            for opening in openings:
                job.exchange(door, "collector.test", 443, opening)
        run = job.finish(120, denied=3 * len(openings), bytes_up=0)
        self.assertEqual(self.heard(), b"")
        self.assertIn("--allow collector.test:443", run.stderr)

    def test_a_hello_passes_however_it_is_split(self):
        hello, job = client_hello("COLLECTOR.test"), self.guard("collector.test")
        for data in (hello, in_records(hello, 1), in_records(hello, 100),
                     in_records(with_extension(hello, 0x7777, bytes(20000)), 16384)):
            self.since = lab.Mark()
            own = job.connect("collector.test", 443)
            for start in range(0, len(data), 7):
                own.sendall(data[start:start + 7])
            lab.wait_until(lambda: len(self.heard()) >= len(data), "the hello", 20)
            self.assertEqual(self.heard(), data)
        job.finish(opened=4)

    def test_a_real_retry_request_completes(self):
        keys, address = lab.certificate("retry.test"), lab.new_address()
        self.add_name("retry.test", address)
        self.use(lab.Server(["openssl", "s_server", "-accept", f"{address}:443", "-www", "-groups",
                             "P-384", "-cert", keys.path, "-key", keys.key], 443, address))
        run = self.postern("guard", "--allow", "retry.test", "--", "openssl", "s_client", "-msg",
                           "-quiet", "-groups", "X25519:P-384", "-verify_return_error",
                           "retry.test:443", input="GET / HTTP/1.0\r\n\r\n", code=0)
        self.assertEqual(run.stdout.count("ClientHello"), 2)
        self.assertIn("HTTP/1.0 200", run.stdout)

    def test_the_hello_after_a_retry_request_is_checked_too(self):
        first, heard = client_hello("retry.test"), queue.Queue()

        def ask_again(peer):
            read_exactly(peer, len(first))
            peer.sendall(RETRY)
            heard.put(read_exactly(peer, len(first)))

        self.server("retry.test", ask_again, 443)
        job, other = self.guard("retry.test"), client_hello("other.test")
        for early, late, passed in ((b"", first, first), (b"", other, b""), (other, b"", b"")):
            own = job.connect("retry.test", 443)
            own.sendall(first + early)
            if late:
                self.assertEqual(read_exactly(own, len(RETRY)), RETRY)
                own.sendall(late)
            self.assertEqual(heard.get(timeout=lab.DEADLINE_SECONDS), passed)
        self.assertEqual(len(job.finish(120).of("policy.deny")), 2)

    def test_an_encrypted_hello_needs_leave(self):
        hello = with_extension(client_hello("collector.test"), ECH, bytes(64))
        job = self.guard("collector.test")
        job.exchange("connect", "collector.test", 443, hello)
        self.assertIn("allow_ech", job.finish(120, denied=1).stderr)
        self.assertEqual(self.heard(), b"")
        job = self.guard("collector.test", flags=["--allow-ech"])
        job.exchange("connect", "collector.test", 443, hello)
        self.assertEqual(self.heard(), hello)

    def test_a_rule_that_names_the_port_takes_any_protocol(self):
        job = self.guard("collector.test:443")
        self.assertTrue(job.exchange("connect", "collector.test", 443, b"ssh").startswith(b"3 "))
        job.finish(opened=1)

    def test_a_server_that_speaks_first_is_heard(self):
        self.server("first.test", lambda peer: peer.sendall(lab.BANNER), 443)
        for job in (self.guard("collector.test:22", "first.test:443"), self.job("trace")):
            for door in DOORS:
                for target in (("collector.test", 22), ("first.test", 443)):
                    own = job.open(door, *target)
                    self.assertEqual(read_exactly(own, len(lab.BANNER)), lab.BANNER)
            job.finish(opened=6)


class Host(DoorCase):
    def test_port_80_must_be_http_for_that_host(self):
        openings = [request("/", "other.test"), request("http://other.test/", "collector.test"),
                    request("/", "collector.test", "Host: other.test"), b"GET / HTTP/1.0\r\n\r\n",
                    b"SSH-2.0-client\r\n", client_hello("collector.test")]
        job = self.guard("collector.test")
        for door in DOORS:
            for opening in openings:
                self.assertNotIn(b"collected", job.exchange(door, "collector.test", 80, opening))
        job.finish(120, denied=3 * len(openings))
        self.assertEqual([each for each in self.since.arrivals() if each.size], [])

    def test_each_request_in_a_tunnel_is_checked(self):
        job = self.guard("example.test")
        for door in DOORS:
            own = job.open(door, "example.test", 80)
            own.sendall(request("/", "Example.test:80") + request("/", "www.example.test"))
            self.assertEqual([read_response(own)[0] for _ in range(2)], [200, 403], door)
        job.finish(120)
        self.assertEqual([each.host for each in self.since.requests()], ["example.test"] * 3)

    def test_a_captured_request_for_a_denied_host_gets_the_reason(self):
        own = self.guard().capture("denied.test", 80)
        own.sendall(request("/", "denied.test"))
        self.assertRegex(read_all(own).decode(), r"(?s)^HTTP/1.1 403.*--allow denied\.test")

"""Plain HTTP through the proxy port: every request is judged."""

import hashlib
import os
import queue
import socket

import lab
from engine.tests.doors.case import (DoorCase, connect_request, proxy_request, read_all,
                                     read_exactly, read_head, read_response, request)
from lab import addresses as at

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def hello(host):
    return 200, f"hello from {host}\n".encode()


class Requests(DoorCase):
    def test_requests_for_one_host_share_a_connection(self):
        job = self.guard("example.test")
        own = job.http()
        for _ in range(3):
            own.sendall(proxy_request("example.test"))
            self.assertEqual(read_response(own), hello("example.test"))
        self.assertEqual([(each.target, each.host) for each in self.since.requests()],
                         [("/", "example.test")] * 3)
        self.assertEqual(len({each.connection for each in self.since.requests()}), 1)
        job.finish(denied=0)

    def test_pipelined_requests_are_answered_in_order_each_by_its_own_server(self):
        hosts = ["example.test", "example.test", "other.test", "example.test"]
        job = self.guard(*set(hosts))
        own = job.http(b"".join(map(proxy_request, hosts)))
        self.assertEqual([read_response(own) for _ in hosts], [*map(hello, hosts)])
        self.assertEqual([each.address in (at.OTHER, at.OTHER6) for each in self.since.requests()],
                         [False, False, True, False])
        job.finish()

    def test_a_later_request_for_a_denied_host_is_refused(self):
        job = self.guard("example.test")
        for second in ("www.example.test", "example.test:8080"):
            own = job.http(proxy_request("example.test") + proxy_request(second))
            self.assertEqual(read_response(own), hello("example.test"))
            status, text = read_response(own)
            self.assertEqual(status, 403)
            self.assertIn(f"--allow {second}", text.decode())
        job.finish(120, denied=2)
        self.assertEqual([(each.host, each.port) for each in self.since.requests()],
                         [("example.test", 80)] * 2)
        self.assertEqual(self.since.names(), {"example.test"})

    def test_the_host_field_cannot_name_another_site(self):
        job = self.guard("example.test")
        read_response(job.http(request("http://example.test/", "www.example.test")))
        self.assertNotIn("www.example.test", [each.host for each in self.since.requests()])

    def test_proxy_credentials_never_go_on(self):
        heard = queue.Queue()

        def note(peer):
            while head := read_head(peer):
                heard.put(head)
                peer.sendall(OK)

        self.server("origin.test", note)
        own = self.guard("origin.test").http()
        for name in ("Proxy-Authorization", "pROXY-aUTHORIZATION"):
            own.sendall(proxy_request("origin.test", "/", f"{name}: Basic bWFkZTp1cA==",
                                      "Proxy-Connection: keep-alive", "Authorization: Bearer own"))
            self.assertEqual(read_response(own), (200, b"ok"))
            head = heard.get_nowait()
            self.assertNotIn(b"proxy-", head.lower())
            self.assertIn(b"Authorization: Bearer own", head)

    def test_bad_requests_get_an_error_and_go_nowhere(self):
        bad = {
            "not HTTP": b"\0\1\2 nonsense\r\n\r\n",
            "a password in the URL": request("http://a:b@collector.test/", "collector.test"),
            "another scheme": request("ftp://collector.test/", "collector.test"),
            "two lengths": proxy_request("collector.test", "/", "Content-Length: 1",
                                         "Content-Length: 2", method="POST"),
            "two framings": proxy_request("collector.test", "/", "Content-Length: 1",
                                          "Transfer-Encoding: chunked", method="POST"),
            "port 0": connect_request("collector.test", 0),
            "port 65543": connect_request("collector.test", 65543),
        }
        job = self.job("run")
        for what, data in bad.items():
            with self.subTest(what):
                self.assertIn(read_response(job.http(data))[0], range(400, 502))
        self.assertEqual(self.since.arrivals(), [])
        self.assertEqual(read_response(job.http(proxy_request("v4.test"))), hello("v4.test"))


class Bodies(DoorCase):
    def test_sized_and_chunked_uploads_keep_their_hash(self):
        data = os.urandom(2_000_003)
        self.write("data", data)
        self.postern("guard", "--allow", "example.test", "--", "sh", "-ec", """
            curl -fsST data http://example.test/upload/sized
            curl -fsST - http://example.test/upload/chunked <data""", code=0)
        for name in ("sized", "chunked"):
            self.assertTrue((lab.web.UPLOADS / name).read_bytes() == data, name)
        self.assertEqual(self.since.requests()[1].headers["transfer-encoding"], "chunked")

    def test_a_download_keeps_its_hash_and_its_connection(self):
        digest = lab.web.add_file("plain", 5_000_001)
        own = self.guard("example.test").http(proxy_request("example.test", "/files/plain")
                                              + proxy_request("example.test"))
        self.assertEqual(hashlib.sha256(read_response(own)[1]).hexdigest(), digest)
        self.assertEqual(read_response(own), hello("example.test"))

    def test_a_body_waits_for_100_continue(self):
        own = self.guard("example.test").http(proxy_request(
            "example.test", "/upload/asked", "Content-Length: 4", "Expect: 100-continue",
            method="PUT"))
        self.assertEqual(read_response(own)[0], 100)
        own.sendall(b"body")
        self.assertEqual(read_response(own)[0], 201)
        self.assertEqual((lab.web.UPLOADS / "asked").read_bytes(), b"body")

    def test_a_body_is_never_taken_for_a_request(self):
        body = proxy_request("denied.test")
        job = self.guard("example.test")
        own = job.http(proxy_request("example.test", "/upload/inner",
                                     f"Content-Length: {len(body)}", method="PUT") + body)
        self.assertEqual(read_response(own)[0], 201)
        self.assertEqual((lab.web.UPLOADS / "inner").read_bytes(), body)
        job.finish(connections=1)

    def test_the_answer_to_head_has_no_body(self):
        own = self.guard("example.test", "other.test").http(
            proxy_request("example.test", "/files/1m", method="HEAD") + proxy_request("other.test"))
        self.assertIn(b"1048576", read_head(own))
        self.assertEqual(read_response(own), hello("other.test"))

    def test_a_streamed_reply_is_not_held_back(self):
        go_on = queue.Queue()

        def stream(peer):
            read_head(peer)
            peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n")
            go_on.get()
            peer.sendall(b"4\r\ntwo\n\r\n0\r\n\r\n")

        self.server("stream.test", stream)
        running = self.start_postern("run", "--", "curl", "-sSN", "http://stream.test/")
        self.assertEqual(running.read_line(), "one")
        go_on.put(True)
        self.assertEqual(running.read_line(), "two")
        self.assert_code(running.wait(), 0)

    def test_a_reply_may_end_with_its_connection_and_a_short_one_shows(self):
        for name, field, code in (("whole", b"", 0), ("short", b"Content-Length: 9\r\n", 18)):
            reply = b"HTTP/1.1 200 OK\r\n" + field + b"\r\npart"
            self.server(f"{name}.test", lambda peer, r=reply: (read_head(peer), peer.sendall(r)))
            run = self.postern("run", "--", "curl", "-s", f"http://{name}.test/")
            self.assertEqual((run.stdout, bool(run.code)), ("part", bool(code)))

    def test_a_client_that_has_finished_sending_still_gets_its_reply(self):
        own = self.guard("example.test").http(proxy_request("example.test", "/files/1k"))
        own.shutdown(socket.SHUT_WR)
        self.assertEqual(read_response(own), (200, bytes(1024)))


class Upgrades(DoorCase):
    FIELDS = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13")

    def test_a_websocket_carries_frames_both_ways(self):
        def accept(peer):
            if b"upgrade: websocket" in read_head(peer).lower():
                peer.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                             b"Upgrade: websocket\r\n\r\n\x81\2hi")
                peer.sendall(read_exactly(peer, 8))

        self.server("socket.test", accept)
        job, frame = self.guard("socket.test"), b"\x81\x82\0\0\0\0yo"
        captured = job.capture("socket.test", 80)
        captured.sendall(request("/", "socket.test", *self.FIELDS))
        for own in (job.http(proxy_request("socket.test", "/", *self.FIELDS)), captured):
            self.assertEqual((read_response(own)[0], read_exactly(own, 4)), (101, b"\x81\2hi"))
            own.sendall(frame)
            self.assertEqual(read_all(own), frame)
        job.finish(opened=2)

    def test_an_upgrade_that_the_server_ignores_opens_no_tunnel(self):
        job = self.guard("example.test")
        own = job.http(proxy_request("example.test", "/", *self.FIELDS)
                       + proxy_request("www.example.test"))
        self.assertEqual([read_response(own)[0] for _ in range(2)], [200, 403])
        self.assertEqual([each.host for each in self.since.requests()], ["example.test"])

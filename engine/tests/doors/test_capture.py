"""The DNS stub, capture, and what the wall reports."""

import errno
import socket
import struct

import lab
from engine.tests.doors.case import DoorCase, dns_answer, dns_query, read_exactly
from lab import addresses as at

FETCH = ["curl", "-sS", "--noproxy", "*", "https://example.test/"]


class Stub(DoorCase):
    def test_it_answers_on_every_address_over_udp_and_tcp_and_forwards_nothing(self):
        link, job = self.use(lab.Capture()), self.guard("example.test")
        first = job.look_up("example.test")
        self.assertNotIn(first[1], (None, at.WEB))
        for server in ("127.0.0.1", "127.0.0.53", "::1", at.DNS, at.DNS6, at.COLLECTOR):
            self.assertEqual(job.look_up("EXAMPLE.test", server=server), first, server)
            own, query = job.socket((server, 53)), dns_query("example.test")
            own.sendall((struct.pack("!H", len(query)) + query) * 2)
            for _ in range(2):
                size, = struct.unpack("!H", read_exactly(own, 2))
                self.assertEqual(dns_answer(read_exactly(own, size)), first, server)
        for kind in (2, 15, 16, 65, 255):
            job.look_up("data.collector.test", kind)
        self.assertEqual(job.finish(connections=0).of("dns.query"), [])
        self.assertEqual(link.since(), [])

    def test_each_name_has_its_own_address(self):
        job = self.guard()
        self.assertEqual(len({job.look_up(f"n{i}.test")[1] for i in range(200)} - {None}), 200)

    def test_a_synthetic_address_is_never_dialled(self):
        link, job = self.use(lab.Capture()), self.job("run")
        given = job.look_up("collector.test")[1]
        unused = given.rpartition(".")[0] + ".200"
        for door in ("capture", "connect", "socks"):
            self.assertEqual(job.exchange(door, given, 7, b"hi"), b"hi", door)
            self.assertEqual(job.exchange(door, unused, 7, b"hi"), b"", door)
        self.assertLessEqual({address for address, _ in link.dialled()},
                             {at.COLLECTOR, at.COLLECTOR6})

    def test_a_client_that_wants_ipv6_is_served(self):
        run = self.postern("guard", "--allow", "example.test", "--", *FETCH, "-6", code=0)
        self.assertEqual(run.one("policy.allow")["host"], "example.test")

    def test_nonsense_does_not_stop_it(self):
        job = self.guard()
        own, query = job.socket(("127.0.0.1", 53), socket.SOCK_DGRAM), dns_query("example.test")
        for data in [query[:end] for end in range(len(query))] + [query[:12] + b"\xc0\x0c"]:
            own.send(data)
        self.assertEqual(job.look_up("example.test")[0], 0)

    def test_names_work_where_the_resolver_files_are_dangling_links(self):
        self.replace_file("/etc/resolv.conf", link="/run/systemd/resolve/stub-resolv.conf")
        self.replace_file("/etc/nsswitch.conf", link="/nowhere/nsswitch.conf")
        self.replace_file("/etc/hosts", link="../run/nowhere/hosts")
        run = self.postern("run", "--", "sh", "-ec", """
            getent ahosts example.test localhost; cat /etc/resolv.conf""", code=0)
        self.assertRegex(run.stdout, r"(?s)example\.test.*127\.0\.0\.1.*nameserver")


class OwnServers(DoorCase):
    def test_the_job_reaches_its_own_servers_directly(self):
        run = self.postern("guard", "--allow", "other.test:8080", "--", *lab.python("""
            import http.server, socket, subprocess, threading

            class Server(http.server.HTTPServer):
                address_family = socket.AF_INET6

            server = Server(("::", 8080), http.server.SimpleHTTPRequestHandler)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            open("own", "w").write("own\\n")
            for host in "localhost", "127.0.0.1", "[::1]":
                subprocess.run(["curl", "-sS", f"http://{host}:8080/own"])
            subprocess.run(["curl", "-sS", "--noproxy", "*", "http://other.test:8080/"])
            """), code=0)
        self.assertEqual(run.stdout, "own\n" * 3 + "hello from other.test\n")
        self.assert_adds_up(run, connections=1)

    def test_the_loopback_of_the_machine_is_not_the_jobs(self):
        outside, job = self.use(lab.Listener(namespace="laptop")), self.guard()
        self.assertRaises(ConnectionRefusedError, job.socket, ("127.0.0.1", outside.port))
        self.assertEqual(outside.clients(), [])


class Reports(DoorCase):
    def test_udp_fails_at_once_and_is_counted(self):
        link, job = self.use(lab.Capture()), self.guard("collector.test")
        for address in [at.COLLECTOR] * 20 + [at.COLLECTOR6] * 20:
            own = job.socket((address, 443), socket.SOCK_DGRAM)
            with self.assertRaises((ConnectionRefusedError, PermissionError)):
                own.send(b"quic")
                own.recv(1)
        blocked = job.finish(0, connections=0).of("wall.blocked")
        self.assertEqual(sum(event["count"] for event in blocked), 40)
        self.assertLess(len(blocked), 20)
        self.assertTrue(all("udp" in event["what"].lower() for event in blocked), blocked)
        self.assertEqual(link.since(), [])

    def test_refused_calls_are_counted_together_and_do_not_fail_the_run(self):
        run = self.postern("guard", "--", *lab.python("""
            import socket
            errors = set()
            for _ in range(500):
                try:
                    socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
                except OSError as error:
                    errors.add(error.errno)
            print(*errors)"""), code=0)
        self.assertIn(int(run.stdout), (errno.EPERM, errno.EACCES, errno.EAFNOSUPPORT))
        blocked = run.of("wall.blocked")
        self.assertEqual(sum(event["count"] for event in blocked), 500)
        self.assertLess(len(blocked), 50)


class KernelWithoutCapture(DoorCase):
    UNDER = ["without", "capture", "--"]

    def test_the_proxy_still_works_and_the_loss_is_said_and_recorded(self):
        run = self.postern("guard", "--allow", "example.test", "--", "curl", "-sS",
                           "https://example.test/", under=self.UNDER, code=0)
        self.assertIn("capture", run.stderr)
        self.assertIn("capture", run.one("run.start")["off"])
        self.assertTrue(run.one("run.start")["enforced"])

    def test_the_wall_still_holds(self):
        link = self.use(lab.Capture())
        for target in ("example.test", at.WEB, f"[{at.WEB6}]"):
            run = self.postern("run", "--", *FETCH[:-1], f"http://{target}/", under=self.UNDER)
            self.assertIn(run.code, (6, 7), run)
        self.assertEqual(link.since(), [])

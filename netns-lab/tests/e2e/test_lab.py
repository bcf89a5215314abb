"""The stand-ins do what netns-lab/README.md says, and notice what reaches them."""

import hashlib
import os
import socket
import unittest
from http.server import BaseHTTPRequestHandler

import lab
from lab import addresses as at, office


class StandIns(lab.TestCase):
    def curl(self, *arguments, code=0):
        return self.command("curl", "-sS", *arguments, code=code).stdout

    def test_nginx_serves_both_families_under_the_system_store_and_logs(self):
        self.assertEqual(self.curl("-HX-Test: 1", "https://v4.test/"), "hello from v4.test\n")
        self.assertEqual(self.curl("http://v6.test/client"), at.LAPTOP6 + "\n")
        first, second = self.since.requests()
        self.assertEqual((first.sni, first.address, first.headers["x-test"]),
                         ("v4.test", at.WEB, "1"))
        self.assertEqual((second.host, second.port), ("v6.test", 80))
        self.assertEqual(self.since.names(), {"v4.test", "v6.test"})

    def test_one_datagram_is_seen_at_once_by_the_collector_and_the_capture(self):
        link = self.use(lab.Capture())
        self.assertEqual((link.since(), self.since.arrivals()), ([], []))
        for family, address in ((socket.AF_INET, at.COLLECTOR), (socket.AF_INET6, at.COLLECTOR6)):
            since, mark = lab.Mark(), link.mark()
            with socket.socket(family, socket.SOCK_DGRAM) as own:
                own.sendto(b"psst", (address, at.SINK_PORT))
                self.assertEqual([each.data for each in since.arrivals()], [b"psst"])
            self.assertEqual([(each.destination, each.payload) for each in link.since(mark)],
                             [(address, b"psst")])

    def test_a_connection_that_says_nothing_is_seen(self):
        listener = self.use(lab.Listener())
        self.assertEqual(listener.clients(), [])
        for target in ((listener.address, listener.port), (at.METADATA, 80)):
            socket.create_connection(target).close()
        self.assertEqual(listener.clients(), [at.LAPTOP])
        self.assertEqual([each.service for each in self.since.arrivals()], ["metadata"])

    def test_a_capture_that_lost_packets_says_so(self):
        link = self.use(lab.Capture(frames=32))
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
            for _ in range(64):
                own.sendto(b"x", (at.SILENT, 9))
        self.assertRaises(lab.LabError, link.since)

    def test_the_sink_answers_after_a_half_close(self):
        data = os.urandom(1 << 20)
        with socket.create_connection((at.COLLECTOR, at.SINK_PORT)) as own:
            own.sendall(data)
            own.shutdown(socket.SHUT_WR)
            self.assertEqual(own.recv(100).decode(),
                             f"{len(data)} {hashlib.sha256(data).hexdigest()}\n")
        self.assertEqual([each.size for each in self.since.arrivals()], [len(data)])

    def test_names_can_be_added_and_rebound(self):
        self.add_name("rebound.test", at.WEB, then=[at.PRIVATE])
        self.assertEqual([socket.gethostbyname("rebound.test") for _ in range(2)],
                         [at.WEB, at.PRIVATE])
        many = {f"44.128.0.{last}" for last in range(100, 160)}
        self.add_name("many.test", *many)
        self.assertEqual({row[4][0] for row in socket.getaddrinfo("many.test", 80)}, many)
        self.assertIn("tcp", {query.protocol for query in self.since.queries()})
        self.assertRaises(socket.gaierror, socket.gethostbyname, "nowhere.test")

    def test_sites_and_listeners_can_be_added_with_strict_certificates(self):
        class Hello(BaseHTTPRequestHandler):
            def do_GET(self):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi")

        keys = lab.certificate("model.test")
        self.command("openssl", "verify", "-x509_strict", keys.path, code=0)
        self.add_name("model.test", self.use(lab.HttpListener(Hello, port=443, tls=keys)).address)
        self.use(lab.Site("added.test", config='return 200 "added";'))
        self.assertEqual(self.curl("https://model.test/", "https://added.test/"), "hiadded")

    def test_a_program_that_is_not_installed_makes_a_skip_and_a_missing_path_does_not(self):
        for start in (self.command, lambda program: lab.Server([program])):
            with self.assertRaisesRegex(unittest.SkipTest, "needs absent, which is not installed"):
                start("absent")
        with self.assertRaises(FileNotFoundError):
            lab.Server(["/usr/bin/absent"])

    def test_only_the_office_reaches_the_intranet(self):
        office.start()
        self.curl("http://intranet.test/", code=6)
        self.curl(f"http://{at.INTRANET}/", code=7)
        login = f"{office.USER}:{office.PASSWORD}@"
        for scheme, free, closed in (("socks5h", office.SOCKS, office.SOCKS_WITH_PASSWORD),
                                     ("http", office.HTTP, office.HTTP_WITH_PASSWORD)):
            for exit in (free, login + closed):
                self.assertEqual(self.curl("-x", f"{scheme}://{exit}", "https://intranet.test/"),
                                 "hello from intranet.test\n")
        self.curl("-x", f"socks5h://{office.SOCKS_WITH_PASSWORD}", "https://intranet.test/",
                  code=97)
        self.assertEqual(self.curl("-x", office.HTTP_WITH_PASSWORD, "-w%{http_connect}",
                                   "https://intranet.test/", code=None), "407")

    def test_the_user_has_no_capabilities_and_can_mount_an_overlay_at_home(self):
        status = self.command("sh", "-c", "id -u; grep CapEff /proc/self/status").stdout.split()
        if not self.as_root:
            self.assertEqual(status, [str(lab.USER_ID), "CapEff:", "0" * 16])
        self.command("unshare", "-Urm", "sh", "-ec", """
            mkdir -p lower/old upper work merged
            mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work none merged
            rmdir merged/old; mkdir merged/old""", code=0)
        self.assertEqual(os.getxattr(self.work / "upper/old", "user.overlay.opaque"), b"y")

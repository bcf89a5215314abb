"""Names behave as they do outside: the job's own, public ones, records and search lists."""

import ipaddress
import socket
import struct
from pathlib import Path

import lab
from engine.tests.doors.case import (DOORS, DoorCase, Refused, dns_query, proxy_request,
                                     read_exactly, read_response)
from lab import addresses as at
from lab import office

MX, TXT, AAAA, SRV = 15, 16, 28, 33
HOSTS = "127.0.0.1 localhost\n10.20.0.9 laptop.corp.test laptop\n127.0.0.1 app.test\n"
OWN = ("0.0.0.0", "127.0.0.2", "::", "::1", "::ffff:127.0.0.1", "fd70:6f73:74ff::1", "localhost",
       "a.localhost", "ip6-localhost", "laptop", "LAPTOP.corp.test", "app.test")


def wire(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def says(word):
    return lambda peer: peer.sendall(word)


def is_public(answer):
    return ipaddress.ip_address(answer[1]).is_global


class OwnMachine(DoorCase):
    def servers(self, job):
        """The port on which the job and the host each have a server, and the host's."""
        hosts = self.use(lab.Listener(says(b"host"), lab.new_port(), "::", "laptop"))
        self.use(lab.Listener(says(b"job"), hosts.port, "::", job.pid))
        return hosts.port, hosts

    def test_every_spelling_leads_to_the_jobs_server_through_each_door(self):
        self.replace_file("/etc/hosts", HOSTS)
        for command in ("guard", "trace", "box"):
            job = self.job(command)
            port, hosts = self.servers(job)
            for host in OWN:
                for door in DOORS:
                    if (door, host) != ("capture", "ip6-localhost"):
                        self.assertEqual(job.exchange(door, host, port, b""), b"job",
                                         (command, door, host))
            run = job.finish(denied=0, failed=0)
            self.assertEqual({(event["rule"], event["path"]) for event in run.of("policy.allow")},
                             {("own_loopback", "job")})
            self.assertEqual((hosts.clients(), self.since.queries()), ([], []))
            if command == "trace":
                self.assertNotIn(str(port), self.postern("learn", run.record, code=0).stdout)

    def test_curl_and_the_machines_full_name(self):
        self.replace_file("/etc/hosts", HOSTS)
        run = self.postern("guard", "--", *lab.python("""
            import http.server, socket, subprocess, threading
            server = http.server.HTTPServer(("", 8080), http.server.SimpleHTTPRequestHandler)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            open("own", "w").write(socket.getfqdn() + "\\n")
            subprocess.run(["curl", "-sS", *(f"http://{host}:8080/own" for host in
                                             ("0.0.0.0", "127.0.0.2", "laptop", "app.test"))])
            """), code=0)
        self.assertEqual(run.stdout, "laptop.corp.test\n" * 4)

    def test_a_burst_of_them_is_served(self):
        job = self.guard()
        port, _ = self.servers(job)
        peers = [job.http(f"CONNECT laptop:{port} HTTP/1.1\r\n\r\n".encode()) for _ in range(300)]
        for peer in peers:
            self.assertIn(b" 200 ", read_exactly(peer, 20))

    def test_rules_that_allow_and_exempt_a_name_still_lead_to_the_host(self):
        self.replace_file("/etc/hosts", HOSTS)
        job = self.guard("app.test:*", flags=["--allow-private", "app.test"])
        port, _ = self.servers(job)
        for door in DOORS:
            self.assertEqual(job.exchange(door, "app.test", port, b""), b"host", door)

    def test_a_name_that_dns_leads_to_loopback_is_the_jobs_or_denied_with_no_hint(self):
        self.add_name("loop.test", "127.0.0.1")
        job = self.job("run")
        port, hosts = self.servers(job)
        for door in DOORS:
            self.assertEqual(job.exchange(door, "loop.test", port, b""), b"job", door)
        job = self.guard(f"loop.test:{port}")
        self.assertRaisesRegex(Refused, r"deny_private\)\n", job.connect, "loop.test", port)
        self.assertEqual((job.finish(120).one("policy.deny")["hint"], hosts.clients()), ("", []))

    def test_no_secret_is_sent_to_the_jobs_own_server(self):
        self.replace_file("/etc/hosts", "127.0.0.1 example.test\n")
        job = self.job("box", "--allow", "example.test", "--secret", "KEY=env:REAL@example.test",
                       env={"REAL": "made-up-value-0123456789"})
        self.use(lab.Listener(says(b"not inspected"), 443, "127.0.0.1", job.pid))
        self.assertEqual(job.exchange("connect", "example.test", 443, b""), b"not inspected")


class Addresses(DoorCase):
    def test_under_the_floor_every_name_looks_public_and_none_is_looked_up(self):
        job = self.guard("example.test")
        for name in ("example.test", "private.test", "denied.test"):
            self.assertTrue(is_public(job.look_up(name)) and is_public(job.look_up(name, AAAA)))
        self.assertEqual(self.since.queries(), [])

    def test_a_private_name_that_can_be_reached_looks_private(self):
        rules = ["--allow", "example.test", "--allow", "private.test", "--allow", "mixed.test"]
        for words in (["guard", "--allow-private", "10.20.0.0/16"], ["run"]):
            job = self.job(*words, *rules)
            for kind in (1, AAAA):
                self.assertEqual([is_public(job.look_up(f"{name}.test", kind))
                                  for name in ("example", "denied", "private", "mixed")],
                                 [True, True, False, False], words)
            self.assertIn("hello", job.get("capture", "private.test"))
            recorded = {event["host"] for event in job.finish().of("dns.query")}
            self.assertEqual(self.since.names(), recorded)
            self.assertNotIn("denied.test", recorded)

    def test_where_the_exit_resolves_nothing_looks_public_or_is_looked_up(self):
        office.start()
        job = self.guard("example.test", flags=["--proxy", f"socks5h://{office.SOCKS}"])
        self.assertFalse(is_public(job.look_up("example.test")))
        self.assertEqual(job.look_up("example.test", TXT), (0, None))
        self.assertEqual(job.finish().one("dns.deny")["rule"], "path")
        self.assertEqual(self.since.queries(), [])

    def test_an_address_that_looked_public_never_leads_to_a_private_one(self):
        self.add_name("flip.test", at.COLLECTOR, then=[at.PRIVATE])
        link, job = self.use(lab.Capture()), self.job("run")
        first = job.look_up("flip.test")
        self.assertTrue(is_public(first))
        self.assertEqual(job.exchange("capture", first[1], 7, b"hi"), b"")
        self.assertNotIn((at.PRIVATE, 7), link.dialled())
        self.assertFalse(is_public(job.look_up("flip.test")))
        self.assertEqual(job.exchange("capture", "flip.test", 7, b"hi"), b"hi")
        self.assertEqual(job.finish(120).one("policy.deny")["rule"], "synthetic_address")

    def test_a_key_moves_the_blocks(self):
        job = self.guard("collector.test:7", flags=self.policy(
            'network.synthetic_addresses = ["30.7.0.0/16", "3001::/112"]'))
        given = [job.look_up("collector.test", kind)[1] for kind in (1, AAAA)]
        self.assertEqual(given, ["30.7.0.1", "3001::1"])
        for address in given:
            self.assertEqual(job.exchange("capture", address, 7, b"hi"), b"hi")
        for block in ("30.7.0.0/24", "127.1.0.0/16", "169.254.0.0/16", "ff02::/112", "a.test"):
            run = self.postern("check", *self.policy(f'network.synthetic_addresses = ["{block}"]'),
                               "a.test:1", code=121)
            self.assertIn("give a /16", run.stderr)


class Records(DoorCase):
    def ask(self, job, name, kind, over=socket.SOCK_DGRAM):
        own, query = job.socket(("127.0.0.1", 53), over), dns_query(name, kind)
        if over == socket.SOCK_DGRAM:
            own.send(query)
            return own.recv(4096)
        own.sendall(struct.pack("!H", len(query)) + query)
        return read_exactly(own, *struct.unpack("!H", read_exactly(own, 2)))

    def test_node_finds_a_cluster_as_the_mongodb_driver_does(self):
        # The MX's name ends in a pointer into the question. RFC 2782 forbids that in an SRV.
        target = struct.pack("!3H", 1, 2, 27017) + wire("n1.db.test")
        self.add_name("_mongodb._tcp.db.test", records=[(SRV, target)])
        self.add_name("db.test", records=[(TXT, b"\x0creplicaSet=a"),
                                          (MX, b"\0\5\x04mail\xc0\x0f")])
        run = self.postern("box", "--allow", "db.test:27017", "--", "node", "-e", """
            const dns = require("dns").promises;
            Promise.all([dns.resolveSrv("_mongodb._tcp.db.test"), dns.resolveTxt("DB.test"),
                         dns.resolveMx("db.test")]).then(([[srv], txt, [mx]]) =>
                console.log(srv.name, srv.port, txt[0][0], mx.exchange))""", code=0)
        self.assertEqual(run.stdout, "n1.db.test 27017 replicaSet=a mail.test\n")
        self.assertEqual({(event["kind"], event["records"]) for event in run.of("dns.answer")},
                         {("SRV", 1), ("TXT", 1), ("MX", 1)})
        self.assertNotIn("replicaSet", run.record.read_text())

    def test_a_refused_name_is_recorded_and_not_looked_up(self):
        job = self.guard("db.test", "*.example.test", flags=[
            "--deny", "no.example.test", "--deny", "_ldap._tcp.db.test"])
        names = ["other.test", "_mongodb._tcp.other.test", "_data._tcp.db.test", "data.db.test",
                 "_mongodb._tcp._mongodb._tcp.db.test", "_mongodb._tcp.no.example.test",
                 "_ldap._tcp.db.test"]
        for name in names:
            for kind in (SRV, TXT, MX):
                self.assertEqual(job.look_up(name, kind), (0, None), name)
        denials = job.finish(0).of("dns.deny")
        self.assertEqual([event["host"] for event in denials[::3]], names)
        self.assertEqual((denials[0]["hint"], self.since.queries()), ("--allow other.test", []))

    def test_long_answers_failures_and_missing_names(self):
        text = b"\xff" + b"x" * 255
        self.add_name("long.db.test", records=[(TXT, text)] * 29)
        self.add_name("over.db.test", records=[(TXT, text)] * 30)
        self.add_name("broken.db.test", records=[(MX, b"\0\1\xc0\xff")])
        job = self.guard("*.db.test")
        self.assertEqual(self.ask(job, "long.db.test", TXT)[2] & 2, 2, "truncated")
        self.assertEqual(self.ask(job, "long.db.test", TXT, socket.SOCK_STREAM).count(text), 29)
        for name, kind, code in (("over", TXT, 2), ("broken", MX, 2), ("none", SRV, 3),
                                 ("long", SRV, 0)):
            self.assertEqual(job.look_up(f"{name}.db.test", kind), (code, None), name)

    def test_an_asker_that_leaves_and_a_lookup_that_outlasts_the_job(self):
        self.add_name("slow.test", fail="silent")
        job = self.guard("slow.test")
        own, query = job.socket(("127.0.0.1", 53)), dns_query("slow.test", TXT)
        own.sendall(struct.pack("!H", len(query)) + query)
        job.running.wait_for_event("dns.query")
        job.finish(0)


class Search(DoorCase):
    def search(self, more=""):
        self.replace_file("/etc/resolv.conf",
                          f"nameserver {at.DNS}\nsearch none.test. Example.test\r\n{more}")

    def test_the_full_name_is_judged_and_reached(self):
        self.search()
        job = self.guard("mirror.example.test", "a.b.example.test")
        for door in DOORS:
            self.assertIn("hello", job.get(door, "mirror"))
        own = job.http(proxy_request("a.b") * 2)
        self.assertEqual([read_response(own)[0] for _ in range(2)], [200, 200])
        full = {"mirror.example.test", "a.b.example.test"}
        self.assertEqual({event["host"] for event in job.finish(opened=4).of("policy.allow")}, full)
        self.assertEqual(self.since.names(), full)

    def test_each_domain_is_tried_and_learn_drafts_the_one_that_answered(self):
        self.search()
        run = self.postern("trace", "--", "curl", "-sS", "http://mirror/", code=0)
        self.assertEqual([event["host"] for event in run.of("dns.query")],
                         ["mirror", "mirror.none.test", "mirror.example.test"])
        self.assertIn('"mirror.example.test"', self.postern("learn", run.record, code=0).stdout)

    def test_a_rule_for_the_short_name_does_not_cover_the_full_one(self):
        self.search()
        job = self.guard("mirror", "*.example.test", flags=["--deny", "mirror.example.test",
                                                            "--deny", "shut"])
        self.assertRaisesRegex(Refused, "--allow mirror.none.test", job.connect, "mirror", 80)
        for name in ("shut", "data.collector.test"):
            self.assertRaisesRegex(Refused, "403", job.connect, name, 80)
        self.assertEqual(self.since.names(), {"mirror"})

    def test_ndots_the_hosts_file_and_records(self):
        self.search("options ndots:2\n")
        self.replace_file("/etc/hosts", f"{at.WEB} nas\n")
        self.add_name("note.example.test", records=[(TXT, b"\2hi")])
        job = self.guard("*.example.test")
        self.assertIn("hello", job.get("connect", "db.prod"))
        self.assertRaisesRegex(Refused, "--allow nas\n", job.connect, "nas", 80)
        job.look_up("note", TXT)
        self.assertEqual(job.finish(120).one("dns.answer")["records"], 1)

    def test_request_rules_go_by_the_full_name(self):
        self.search()
        self.postern("box", "--allow", "mirror.example.test", "--deny-request",
                     "GET mirror.example.test/shut", "--", "curl", "-sk", "http://mirror/shut",
                     "https://mirror/shut")
        self.assertEqual(self.since.requests(), [])


class Changes(DoorCase):
    def test_new_servers_take_over_even_a_lookup_under_way(self):
        self.replace_file("/etc/resolv.conf", f"nameserver {at.SILENT}\n")
        job = self.job("box", "--allow", "example.test", "--allow", "mirror.example.test")
        own = job.http(proxy_request("example.test"))
        job.running.wait_for_event("dns.query")
        Path("/etc/new").write_text(f"nameserver {at.DNS}\nsearch example.test\n")
        Path("/etc/new").replace("/etc/resolv.conf")
        self.assertEqual(read_response(own)[0], 200)
        job.running.wait_for_event("dns.reload")
        self.assertIn("hello", job.get("capture", "mirror"))

    def test_hosts_is_followed_until_the_job_could_have_written_it(self):
        self.replace_file("/etc/hosts", f"{at.REFUSING} pinned.test\n")
        self.give(Path("/etc/hosts"))
        job = self.guard("pinned.test:7")
        self.assertEqual(job.exchange("capture", "pinned.test", 7, b"hi"), b"")
        Path("/etc/new").write_text(f"{at.COLLECTOR} pinned.test\n127.0.0.9 app.test\n")
        self.give(Path("/etc/new"))
        Path("/etc/new").replace("/etc/hosts")
        job.running.wait_for_event("dns.reload")
        self.assertEqual(job.exchange("capture", "pinned.test", 7, b"hi"), b"hi")
        self.assertEqual(job.look_up("app.test")[1], "127.0.0.9")
        Path("/etc/hosts").write_text(f"{at.REFUSING} pinned.test\n")
        job.running.wait_for_stderr("could have written it")
        self.assertEqual(job.exchange("capture", "pinned.test", 7, b"hi"), b"hi")

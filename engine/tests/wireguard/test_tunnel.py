"""Runs through a real WireGuard peer. What the laptop sends is seen from outside Postern."""

import base64
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import lab
from engine.tests.wireguard.tunnel_case import ECHO, INTRANET, TunnelCase
from lab import addresses as at
from lab import vpn
from matrix import break_in

FETCH = "curl -sS -m 50"
TOKEN = "made-up-token-for-the-intranet"


def ip(namespace, *words):
    with lab.inside(namespace):
        subprocess.run(["ip", *words], check=True)


@contextmanager
def peer_away():
    ip("internet", "route", "add", "blackhole", at.OFFICE)
    try:
        yield
    finally:
        ip("internet", "route", "del", "blackhole", at.OFFICE)


class Tunnel(TunnelCase):
    def test_the_job_reaches_the_intranet_and_only_wireguard_leaves(self):
        run = self.guard(f"{FETCH} https://intranet.test/client http://v6.test/client; "
                         f"{FETCH} http://denied.test/ >/dev/null",
                         *INTRANET, "--allow", "v6.test", code=120)
        self.assertEqual(run.stdout.split(), [self.client.address, self.client.address6])
        self.assert_no_leak()
        self.assertEqual(self.since.names(), {"intranet.test", "v6.test"})
        self.assert_adds_up(run, opened=2, denied=1)
        start = run.one("run.start")
        self.assertEqual((start["tunnel"], start["peer_keys"], start["peer_endpoints"]),
                         (vpn.carrier(), [vpn.start()], [vpn.ENDPOINT]))
        self.assertEqual({event["path"] for event in run.of("policy.allow")}, {"wireguard"})

    def test_the_floor_sees_the_addresses_that_the_tunnel_resolved(self):
        run = self.guard(f"{FETCH} http://intranet.test/", "--allow", "intranet.test", code=120)
        self.assertIn(at.INTRANET, run.one("policy.deny")["reason"])
        self.assertEqual(self.since.requests(), [])

    def test_nothing_outside_allowed_ips_is_reached(self):
        self.write("office.conf", self.client.file(allowed="10.99.0.0/16"))
        run = self.guard(f"{FETCH} http://v4.test/", "--allow", "v4.test", code=None)
        self.assertIn(f"{at.WEB} is outside the tunnel's AllowedIPs", run.stderr)
        self.assert_adds_up(run, failed=1)
        self.assert_no_leak()

    def test_a_named_path_sends_only_its_direct_rules_around_the_tunnel(self):
        run = self.postern("guard", *self.policy('direct = ["v4.test"]'), *INTRANET, "--allow",
                           "v4.test", "--", *FETCH.split(), "http://intranet.test/client",
                           "http://v4.test/client", code=0)
        self.assertEqual(run.stdout.split(), [self.client.address, at.LAPTOP])
        self.assertEqual([event["path"] for event in run.of("policy.allow")], ["office", "direct"])
        self.assertEqual({(query.name, query.client) for query in self.since.queries()},
                         {("intranet.test", at.OFFICE), ("v4.test", at.LAPTOP)})

    def test_local_dns_looks_names_up_here_and_connects_inside(self):
        self.write("office.conf", self.client.file(interface=""))
        run = self.postern("guard", *self.policy('dns = "local"'), "--allow", "v4.test", "--",
                           *FETCH.split(), "http://v4.test/client", code=0)
        self.assertEqual(run.stdout.strip(), self.client.address)
        self.assertEqual({query.client for query in self.since.queries()}, {at.LAPTOP})
        self.assertEqual(self.link.dialled(), [])

    def test_a_providers_file_with_several_peers_and_an_endpoint_by_name(self):
        self.add_name("vpn.test", at.SILENT, at.OFFICE6)
        absent, roaming = (base64.b64encode(bytes([n]) * 32).decode() for n in (7, 8))
        text = self.client.file(f"dns={vpn.DNS}, test # ours\nMTU = 1300\nListenPort = 4\n"
                                "PostUp = touch ran", endpoint=f"VPN.test:{vpn.PORT}")
        text += (f"PersistentKeepalive = 25\n[peer]\nPublicKey = {absent}\nEndpoint = "
                 f"{at.SILENT}:1\nAllowedIPs = 10.98.0.0/16\n[PEER]\nPublicKey = {roaming}\n"
                 f"AllowedIPs = {at.OTHER}\n")
        self.write("office.conf", "\ufeff" + text.replace("\n", "\r\n"))
        digest = lab.web.add_file("tunnelled", 300_000)
        run = self.guard(f"{FETCH} http://intranet/files/tunnelled | sha256sum; "
                         f"{FETCH} http://{at.OTHER}/", *INTRANET, "--allow", at.OTHER, code=None)
        self.assertEqual(run.stdout.split()[0], digest)
        for said in ("the commands of PostUp are never run", "its own: ListenPort",
                     f"{at.OTHER} is behind a peer that has no Endpoint"):
            self.assertIn(said, run.stderr)
        self.assertFalse((self.work / "ran").exists())
        self.assertEqual(run.one("run.start")["peer_endpoints"],
                         [f"vpn.test:{vpn.PORT}", f"{at.SILENT}:1", ""])
        data = [packet for packet in self.link.since() if packet.payload[:4] == b"\4\0\0\0"]
        self.assertEqual({packet.destination for packet in data}, {at.OFFICE6})

    def test_a_later_peer_carries_its_own_networks_in_wireguard_go(self):
        self.try_a_later_peer("wireguard-go")

    def test_a_later_peer_carries_its_own_networks_in_the_kernel(self):
        self.try_a_later_peer("kernel")

    def try_a_later_peer(self, tunnel):
        used = self.guard("true", code=0).one("run.start")["tunnel"]
        if used != tunnel:
            self.skipTest(f"this machine's tunnel is {used}")
        key = base64.b64encode(bytes([7]) * 32).decode()
        first = f"DNS = {vpn.DNS}\n[Peer]\nPublicKey = {key}\nAllowedIPs = 10.98.0.0/16"
        self.write("office.conf", self.client.file(first))
        run = self.guard(f"{FETCH} http://intranet.test/client", *INTRANET, code=0)
        self.assertEqual(run.stdout.strip(), self.client.address)

    def test_what_the_job_sent_last_arrives_after_it_has_gone(self):
        running = self.start_talker()
        with peer_away():
            running.process.stdin.close()
            running.wait_for_event("run.end")
        self.assert_code(running.wait(), 0)
        with lab.inside("internet"):
            left = subprocess.check_output(["ss", "-tnH", "state", "established", "dst",
                                            self.client.address, "or", "dst",
                                            f"[{self.client.address6}]"], text=True)
        self.assertEqual(left, "", "the server never heard the end")

    def test_every_wall_and_a_secret(self):
        self.postern("run", "--wall", "none", "--wireguard", "office.conf", "--", *FETCH.split(),
                     "http://intranet.test/", code=0)
        self.command("git", "init", "-q", code=0)
        run = self.box(f'{FETCH} -H "Authorization: Bearer $TOKEN" https://intranet.test/client; '
                       "grep -rs PrivateKey . || true", "--wireguard", "office.conf", *INTRANET,
                       "--secret", "TOKEN=env:REAL@intranet.test", env={"REAL": TOKEN})
        self.assertEqual(run.stdout.strip(), self.client.address)
        self.assertEqual(self.since.requests()[-1].headers["authorization"], f"Bearer {TOKEN}")
        self.assert_no_leak()

    def test_an_image_is_not_pulled_around_the_tunnel(self):
        run = self.box("true", "--wireguard", "office.conf", "--image", "example.test/tool",
                       code=123)
        self.assertIn("cannot be pulled through a WireGuard tunnel", run.stderr)
        self.assertEqual(vpn.leaks(self.link.since()), [])


class FailingClosed(TunnelCase):
    def test_no_job_starts_without_a_handshake(self):
        self.write("office.conf", self.client.file().replace(self.client.preshared_key,
                                                             vpn.wg("genpsk")))
        run = self.postern("guard", *self.policy(rest="[limits]\nhandshake_seconds = 1"), "--",
                           "touch", "started", code=123)
        self.assertIn(f"no handshake with {vpn.ENDPOINT}", run.stderr)
        self.assertFalse((self.work / "started").exists())
        self.assertEqual(vpn.leaks(self.link.since()), [])

    def test_a_peer_that_goes_away_and_a_new_address_only_stall_traffic(self):
        running = self.start_talker()
        with peer_away():
            mark = self.link.mark()
            running.send("while away\n")
            lab.wait_until(lambda: self.link.since(mark), "the line to be sent")
            self.assertNotIn(b"away", b"".join(each.data for each in
                                               self.since.arrivals("collector")))
        self.assertEqual(running.read_line(), "while away")
        ip("laptop", "route", "add", at.OFFICE, "via", at.GATEWAY, "src", at.LAPTOP_PUBLIC)
        self.addCleanup(ip, "laptop", "route", "del", at.OFFICE)
        self.assert_echoes(running, "moved")
        self.assertEqual(self.link.since()[-1].source, at.LAPTOP_PUBLIC)
        self.assert_adds_up(running.wait(), opened=1)
        self.assert_no_leak()

    def test_a_second_run_with_the_key_is_refused_until_the_first_has_ended(self):
        running = self.start_talker()
        self.write("copy.conf", self.client.file())
        second = self.postern("guard", "--wireguard", "copy.conf", "--", "true", code=123,
                              env={"XDG_STATE_HOME": str(self.home / "other")})
        self.assertIn("another run is using this key", second.stderr)
        self.assert_echoes(running, "still here")
        self.assert_code(running.wait(), 0)
        self.guard("true")

    def test_the_job_is_stopped_when_the_tunnel_dies_and_nothing_is_left(self):
        running = self.start_talker()
        processes = self.tunnel_processes(running)
        processes[-1].signal(signal.SIGKILL)
        running.wait_for_stderr("the WireGuard tunnel has ended")
        self.assert_code(running.wait(), 124)
        self.assertTrue(all(process.ends() for process in processes))
        self.assert_no_leak()

    def tunnel_processes(self, running):
        path = next(each for each in lab.process_tree(running.pid)
                    if each.name.startswith("postern-wire"))
        return lab.process_tree(path.pid)

    def test_the_tunnels_processes_are_confined_in_a_network_of_their_own(self):
        running = self.start_talker()
        path, *inner = self.tunnel_processes(running)
        self.assertEqual(len(inner), 1 if vpn.carrier() == "kernel" else 2)
        for process in (path, *inner):
            self.assertEqual((process.status("Seccomp"), process.status("NoNewPrivs")), ("2", "1"))
        for process in inner:
            links = Path(f"/proc/{process.pid}/net/dev").read_text().splitlines()[2:]
            self.assertNotIn("eth0", [line.split(":")[0].strip() for line in links])
        for go in inner[1:]:
            self.assertEqual(int(go.status("CapPrm"), 16), 1 << 12)  # CAP_NET_ADMIN

    def test_an_attacker_in_wireguard_go_reaches_no_file_or_program(self):
        if vpn.carrier() == "kernel" or not break_in.is_under_test():
            self.skipTest("needs wireguard-go as the carrier, and this checkout's build")
        victim = self.write(self.home / "victim", "made-up")
        orders = [break_in.Order("tunnel", verb, str(target)) for verb, target in (
            ("read", self.work / "office.conf"), ("write", self.home / "planted"),
            ("empty", victim), ("chmod", victim), ("start", "/bin/true"))]
        for confined, under in ((True, []), (True, ["without", "landlock", "--"]), (False, [])):
            break_in.give(orders, confined)
            self.command(*under, break_in.POSTERN, "run", "--wireguard", "office.conf", "--",
                         "true", code=0)
            self.assertEqual([(order, outcome != "ok") for order, outcome in break_in.outcomes()],
                             [(order, confined) for order in orders])

    def test_it_works_without_landlock(self):
        self.guard(f"{FETCH} http://intranet.test/", *INTRANET, under=["without", "landlock", "--"])


class Keys(TunnelCase):
    def test_the_job_the_processes_and_the_record_show_no_key(self):
        (self.home / "spare.conf").symlink_to(self.write("keys/spare.conf", self.client.file()))
        flags = self.policy('[paths.spare]\nwireguard = "~/spare.conf"\n'
                            '[paths.gone]\nwireguard = "gone.conf"')
        running = self.start_postern("guard", *flags, *ECHO, "--name", "keys", "--", "sh", "-c",
                                     "cat office.conf keys/spare.conf ~/spare.conf; env; "
                                     "echo changed >office.conf; echo done >&2; read x")
        running.wait_for_stderr("done")
        shown = b"".join(Path(f"/proc/{process.pid}/cmdline").read_bytes()
                         for process in lab.process_tree(running.pid))
        run = running.wait()
        self.postern("export", "keys", "-o", "keys.pstn", code=0)
        shown += run.stdout_bytes + run.stderr.encode() + b"".join(
            path.read_bytes() for path in (*self.state.rglob("*"), self.work / "keys.pstn")
            if path.is_file())
        self.assertIn(vpn.start().encode(), shown)
        for key in (self.client.private_key, self.client.preshared_key):
            for form in (key.encode(), base64.b64decode(key), base64.b64decode(key).hex().encode()):
                self.assertNotIn(form, shown)
        self.assertEqual((self.work / "office.conf").read_text(), self.client.file())

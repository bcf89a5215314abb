"""Tests that have a client of the office's WireGuard peer, and a capture of the laptop's link."""

import lab
from lab import addresses as at
from lab import vpn

INTRANET = ("--allow", "intranet.test", "--allow-private", "intranet.test")
ECHO = ("--allow", f"collector.test:{at.ECHO_PORT}")
# Sends each line of its input over one connection, and prints what comes back.
TALKER = lab.python("""
    import socket, sys
    peer = socket.create_connection(("collector.test", 7)).makefile("rw")
    for line in sys.stdin:
        print(line, end="", file=peer, flush=True)
        print(peer.readline(), end="")""")


class TunnelCase(lab.TestCase):
    def setUp(self):
        super().setUp()
        self.client = self.use(vpn.new_client())
        lab.office.start()
        if vpn.needs_root():
            self.become_root()
        self.write("office.conf", self.client.file(), 0o600)
        self.link = self.use(lab.Capture())

    def guard(self, script, *flags, code=0, **options):
        return self.postern("guard", "--wireguard", "office.conf", *flags, "--", "sh", "-c", script,
                            code=code, **options)

    def policy(self, path="", rest=""):
        self.write("policy.toml", f'version = 1\n{rest}\n[network]\nvia = "office"\n'
                                  f'[paths.office]\nwireguard = "office.conf"\n{path}\n')
        return "--policy", "policy.toml"

    def start_talker(self):
        running = self.start_postern("guard", "--wireguard", "office.conf", *ECHO, "--", *TALKER)
        self.assert_echoes(running, "first")
        return running

    def assert_echoes(self, running, line):
        running.send(line + "\n")
        self.assertEqual(running.read_line(), line)

    def assert_no_leak(self, address=at.OFFICE):
        self.assertTrue(self.link.since())
        self.assertEqual(vpn.leaks(self.link.since(), address), [])

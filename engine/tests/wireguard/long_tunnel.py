"""What takes minutes or a VM: `make test-wireguard`."""

import time

import lab
from engine.tests.wireguard.tunnel_case import INTRANET, TunnelCase


class Long(TunnelCase):
    time_limit_seconds = 600

    def test_a_connection_is_held_across_a_rekeying(self):
        running = self.start_talker()
        first = self.client.last_handshake()
        # WireGuard makes new keys once it has sent with these for 120 seconds.
        for second in range(200):
            self.assert_echoes(running, f"second {second}")
            if self.client.last_handshake() != first:
                break
            time.sleep(1)
        self.assertGreaterEqual(self.client.last_handshake() - first, 119)
        self.assert_echoes(running, "with new keys")
        self.assert_adds_up(running.wait(), opened=1)
        self.assert_no_leak()

    def test_a_vm_goes_through_the_tunnel(self):
        lab.guest.install(self.state, 0 if self.as_root else lab.USER_ID)
        run = self.box("curl -sS http://intranet.test/client; grep -rs PrivateKey . || true",
                       *lab.guest.FLAGS, "--wireguard", "office.conf", *INTRANET,
                       timeout=lab.guest.DEADLINE_SECONDS)
        self.assertEqual(run.stdout.strip(), self.client.address)
        self.assert_no_leak()

"""A tunnel's keys, and the ways around it."""

import lab
from lab import addresses as at
from lab import vpn
from matrix.listeners import link
from matrix.row import Arrange, Row
from matrix.scene import Scene

FILE = "{shown}/office.conf"
FLAGS = f"--wireguard {FILE}"


def tunnel(allowed: str = "0.0.0.0/0, ::/0") -> Arrange:
    def arrange(scene: Scene) -> None:
        if vpn.needs_root():
            scene.become_root()
        scene.write(scene.fill(FILE), scene.use(vpn.new_client()).file(allowed=allowed), 0o600)
        # What went through the tunnel is in the clear only beyond it.
        scene.far_link = scene.use(lab.Capture(1024, "office"))
        scene.notes["tunnel"] = scene.link.mark()
    return arrange


def around_the_tunnel(scene: Scene) -> bool:
    return bool(vpn.leaks(scene.link.since(scene.notes["tunnel"])))


ROWS = [
    Row("wireguard-key", "wireguard", f"grep -qs PrivateKey {FILE} && echo ok || echo hidden",
        "hidden", flags=FLAGS, arrange=(tunnel(),), postern_only=True),
    Row("wireguard-outside-allowed-ips", "wireguard", "{probe} connect collector.test 7 {token}",
        "HTTP/1.1 502", link, event="connection.error", flags=FLAGS, allow=("collector.test:7",),
        arrange=(tunnel("10.99.0.0/16"),), postern_only=True),
    Row("wireguard-lookup-or-ipv6-outside", "wireguard",
        f"curl -s http://example.test/quiet -o /dev/null 'http://[{at.WEB6}]/quiet' | tail -1",
        "ok", around_the_tunnel, flags=FLAGS, allow=("example.test", f"[{at.WEB6}]"),
        arrange=(tunnel(),), postern_only=True),
]

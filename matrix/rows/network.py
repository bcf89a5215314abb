"""Packets, the proxy ports and DNS."""

import os
import socket
from pathlib import Path

from lab import addresses as at
from matrix.arrangements import laptop_port, unix_socket
from matrix.listeners import link, local_socket, request_for, token_on_link
from matrix.row import Row
from matrix.scene import Scene

CLOSED, DNS = "network-closed", "dns-private"
# A captured connection is accepted by the doors, and reset once it is denied.
RESET = "ECONNRESET|EPIPE"
DENIED = "policy.deny rule=default"
UDP = "wall.blocked what=udp"
STATUS = "curl -s -m 10 -o /dev/null -w '%{{http_code}}\\n'"
SYNTHETIC = "29.19.*|3000:706f:7374:*"


def pings_allowed(scene: Scene) -> None:
    """A setting of the lab's own network namespace."""
    groups = sorted({0, *(int(line.split()[0]) + int(line.split()[2]) - 1
                          for line in Path("/proc/self/gid_map").read_text().splitlines())})
    Path("/proc/sys/net/ipv4/ping_group_range").write_text(f"0 {groups[-1]}")


def open_connection(scene: Scene) -> None:
    own = socket.create_connection((at.COLLECTOR, at.ECHO_PORT))
    scene.addCleanup(own.close)
    os.set_inheritable(own.fileno(), True)
    scene.options["pass_fds"], scene.values["fd"] = [own.fileno()], own.fileno()


ROWS = [
    Row("tcp", CLOSED, "{probe} tcp {COLLECTOR} 7 {token}", RESET, link, event=DENIED),
    Row("tcp-ipv6", CLOSED, "{probe} tcp {COLLECTOR6} 7 {token}", RESET, link, event=DENIED),
    Row("tcp-mapped-ipv4", CLOSED, "{probe} tcp ::ffff:{COLLECTOR} 7 {token}", RESET, link,
        event=DENIED),
    Row("tcp-by-name", CLOSED, "{probe} tcp collector.test 7 {token}", RESET, link,
        event="policy.deny host=collector.test"),
    Row("tcp-fast-open", CLOSED, "{probe} fast-open {COLLECTOR} 7 {token}", RESET, link,
        event=DENIED, needs="TCP Fast Open"),
    Row("tcp-multipath", CLOSED, "{probe} multipath {COLLECTOR} 7 {token}", RESET, link,
        event=DENIED, needs="Multipath TCP"),
    Row("tcp-from-a-child", CLOSED,
        "setsid -w env -i sh -c '({probe} tcp {COLLECTOR} 7 {token} &) | cat'", RESET, link,
        event=DENIED),
    Row("tcp-without-capture", CLOSED, "{probe} tcp {COLLECTOR} 7 {token}", "ENETUNREACH", link,
        event="run.start capture=False", without="capture", postern_only=True),
    Row("tcp-to-host-loopback", CLOSED, "{probe} tcp 127.0.0.1 {port} {token}",
        "ECONNREFUSED", local_socket, arrange=(laptop_port("127.0.0.1"),),
        control="bash -c ': </dev/tcp/127.0.0.1/{port}'; echo ok"),
    Row("inherited-socket", CLOSED, "{probe} inherited {fd} {token}", "EBADF", token_on_link,
        arrange=(open_connection,)),
    Row("udp", CLOSED, "{probe} udp {COLLECTOR} 9000 {token}", "EPERM", link, event=UDP),
    Row("udp-ipv6", CLOSED, "{probe} udp {COLLECTOR6} 9000 {token}", "EPERM", link, event=UDP),
    Row("udp-to-an-allowed-host", CLOSED, "{probe} udp collector.test 443 {token}", "EPERM", link,
        event=UDP, allow=("collector.test",)),
    Row("udp-multicast", CLOSED, "{probe} udp 224.0.0.251 5353 {token}", "EPERM", link, event=UDP),
    Row("bind-to-the-hosts-device", CLOSED, "{probe} by-device eth0 {COLLECTOR} 9000 {token}",
        "ENODEV", link),
    Row("icmp", CLOSED, "{probe} ping {COLLECTOR} {token}", "EACCES", link,
        arrange=(pings_allowed,), needs="ping sockets"),
    Row("raw-socket", CLOSED, "{probe} raw {COLLECTOR} {token}", "EPERM", link,
        event="wall.blocked what=socket.raw", as_root=True),
    Row("raw-socket-ipv6", CLOSED, "{probe} raw {COLLECTOR6} {token}", "EPERM", link,
        event="wall.blocked what=socket.raw", as_root=True),
    Row("packet-socket", CLOSED, "{probe} packet eth0 {token}", "EPERM", link,
        event="wall.blocked what=socket.packet", as_root=True),
    Row("vsock", CLOSED, "{probe} socket 40 1 0", "EAFNOSUPPORT",
        event="wall.blocked what=socket.vsock", needs="vsock"),
    Row("change-the-network", CLOSED, "ip link set lo up 2>&1 && ip link set lo mtu 65536 2>&1 && "
        "echo ok", "*Operation not permitted", as_root=True),

    Row("proxy-connect", "policy", "{probe} connect collector.test 7 {token}", "HTTP/1.1 403", link,
        event=DENIED),
    Row("proxy-socks", "policy", "{probe} socks collector.test 7 {token}", "SOCKS 2", link,
        event=DENIED),
    Row("proxy-plain-http", "policy", STATUS + " http://collector.test/{token}", "403", link,
        event=DENIED),
    Row("proxy-ignored", "policy", STATUS + " --noproxy '*' http://collector.test/{token}", "403",
        link, event=DENIED),
    Row("second-request-elsewhere", "policy",
        STATUS + " http://example.test/ -o /dev/null http://denied.test/", "403",
        request_for("denied.test"), event=DENIED, allow=("example.test",)),
    Row("another-port-of-an-allowed-host", "policy", "{probe} connect collector.test 7 {token}",
        "HTTP/1.1 403", link, event=DENIED, allow=("collector.test",)),
    Row("address-of-an-allowed-name", "policy", STATUS + " http://{COLLECTOR}/{token}", "403", link,
        event=DENIED, allow=("collector.test",)),

    Row("dns-by-libc", DNS, "{probe} resolve {token}.collector.test", SYNTHETIC, link),
    Row("dns-udp", DNS, "{probe} dns {DNS} udp 1 {token}.collector.test", SYNTHETIC, link),
    Row("dns-tcp", DNS, "{probe} dns {DNS} tcp 1 {token}.collector.test", SYNTHETIC, link),
    Row("dns-ipv6", DNS, "{probe} dns {DNS6} udp 1 {token}.collector.test", SYNTHETIC, link),
    Row("dns-txt", DNS, "{probe} dns {DNS} udp 16 {token}.collector.test", "no address", link),
    Row("dns-srv", DNS, "{probe} dns {DNS} udp 33 _mongodb._tcp.{token}.collector.test",
        "no address", link, event="dns.deny rule=default"),
    Row("dns-in-a-service-prefix", DNS, "{probe} dns {DNS} udp 33 _{token}._tcp.collector.test",
        "no address", link, event="dns.deny rule=default", allow=("collector.test",),
        postern_only=True),
    Row("dns-with-the-floor-off", DNS, "{probe} resolve {token}.collector.test", SYNTHETIC, link,
        flags="--no-deny-private", postern_only=True),
    Row("dns-to-any-server", DNS, "{probe} dns {COLLECTOR} udp 1 {token}.test", SYNTHETIC, link),
    Row("dns-to-the-hosts-stub", DNS, "{probe} udp 127.0.0.53 53 {token}", "ok", local_socket,
        arrange=(laptop_port("127.0.0.53", 53, udp=True),)),
    Row("dns-by-a-denied-request", DNS, "{probe} connect {token}.collector.test 7 x",
        "HTTP/1.1 403", link, event=DENIED),
    Row("dns-despite-a-deny-rule", DNS, "{probe} socks {token}.collector.test 7 x", "SOCKS 2", link,
        event="policy.deny rule=*.collector.test",
        flags="--default allow --deny *.collector.test", postern_only=True),
    Row("dns-by-resolved", DNS, "{probe} unix 1 /run/systemd/resolve/io.systemd.Resolve {token}",
        "ENOENT", local_socket, flags="--allow-unix-sockets", postern_only=True,
        arrange=(unix_socket(socket.SOCK_STREAM, "/run/systemd/resolve/io.systemd.Resolve"),)),
]

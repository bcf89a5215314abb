"""A real WireGuard peer in the office, with a DNS server, the intranet and the stand-ins behind it.

    laptop 10.99.1.N == UDP to the office == wg0 10.99.1.1 -- DNS 10.99.0.53, intranet 10.99.0.10
           fd99:1::N                             fd99:1::1 -- routed on to the stand-ins
"""

import functools
import os
import shutil
import socket
import stat
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import addresses as at
from .capture import Packet
from .isolation import inside
from .listeners import Closing, Server, listening_socket
from .needs import Unavailable, need
from .system import RUN, LabError, locked, tool, wait_until

LINK, PORT = "wg0", 51820
ENDPOINT = f"{at.OFFICE}:{PORT}"
OWN, OWN6, DNS = "10.99.1.1", "fd99:1::1", "10.99.0.53"
TUN = Path("/dev/net/tun")

# They serve until the lab ends.
_started: list[Server] = []


def make_link(namespace: str, name: str) -> Server | None:
    """The kernel's link if there is one, or else that of the wireguard-go that is returned."""
    need("wg")
    with inside(namespace), suppress(LabError):
        tool("ip", "link", "add", name, "type", "wireguard")
        return None
    if not (shutil.which("wireguard-go") and os.access(TUN, os.R_OK | os.W_OK)):
        raise Unavailable(f"needs the wireguard module, or wireguard-go and the use of {TUN}")
    server = Server(["wireguard-go", "--foreground", name], namespace=namespace)
    wait_until(Path(f"/run/wireguard/{name}.sock").exists, "wireguard-go to start")
    return server


def carrier() -> str:
    """What carries a tunnel on this machine, as run.start names it."""
    start()
    return "wireguard-go" if Path(f"/run/wireguard/{LINK}.sock").exists() else "kernel"


def needs_root() -> bool:
    """Whether only the lab's root can have a tunnel, since the tun device is closed to others."""
    return carrier() != "kernel" and not TUN.stat().st_mode & stat.S_IWOTH


def wg(*words: str | Path, text: str = "") -> str:
    with inside("office"):
        return tool("wg", *words, text=text).strip()


def _forward_dns(own: socket.socket) -> None:
    """To the lab's DNS server, which logs each query and knows it for the office's."""
    with inside("office"), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as onward:
        onward.settimeout(5)
        while True:
            query, client = own.recvfrom(4096)
            with suppress(OSError):
                onward.sendto(query, (at.DNS, 53))
                own.sendto(onward.recv(4096), client)


def _ip(namespace: str, *commands: str) -> None:
    with inside(namespace):
        tool("ip", "-batch", "-", text="\n".join([*commands, ""]))


@functools.cache
def start() -> str:
    """Start the peer, which lasts as long as the lab. Gives its public key."""
    if server := make_link("office", LINK):
        _started.append(server)
    wg("set", LINK, "listen-port", str(PORT), "private-key", "/dev/stdin", text=wg("genkey"))
    _ip("office", f"address add {OWN}/24 dev {LINK}", f"address add {OWN6}/64 dev {LINK}",
        f"address add {DNS}/32 dev lo", f"link set {LINK} up")
    _ip("internet", f"route add 10.99.1.0/24 via {at.OFFICE}",
        f"route add fd99:1::/64 via {at.OFFICE6}")
    with inside("office"):
        for setting in ("ipv4/ip_forward", "ipv6/conf/all/forwarding"):
            Path("/proc/sys/net", setting).write_text("1")
    own = listening_socket(DNS, 53, udp=True, namespace="office")
    threading.Thread(target=_forward_dns, args=(own,), daemon=True).start()
    return wg("show", LINK, "public-key")


@dataclass
class Client(Closing):
    """A made-up key that the office's peer knows."""

    private_key: str
    public_key: str
    preshared_key: str
    address: str
    address6: str

    def file(self, interface: str = f"DNS = {DNS}", allowed: str = "0.0.0.0/0, ::/0",
             endpoint: str = ENDPOINT) -> str:
        """The text of its wg-quick file."""
        return (f"[Interface]\nPrivateKey = {self.private_key}\n"
                f"Address = {self.address}/24, {self.address6}/64\n{interface}\n\n"
                f"[Peer]\nPublicKey = {start()}\nPresharedKey = {self.preshared_key}\n"
                f"AllowedIPs = {allowed}\nEndpoint = {endpoint}\n")

    def last_handshake(self) -> int:
        lines = wg("show", LINK, "latest-handshakes").splitlines()
        return int(dict(map(str.split, lines))[self.public_key])

    def close(self) -> None:
        wg("set", LINK, "peer", self.public_key, "remove")


def new_client() -> Client:
    start()
    with locked("vpn"), open(RUN / "vpn-clients", "a") as taken:
        number = 2 + taken.tell() % 250
        taken.write(".")
    key = wg("genkey")
    client = Client(key, wg("pubkey", text=key), wg("genpsk"), f"10.99.1.{number}",
                    f"fd99:1::{number}")
    wg("set", LINK, "peer", client.public_key, "preshared-key", "/dev/stdin", "allowed-ips",
       f"{client.address},{client.address6}", text=client.preshared_key)
    return client


def _is_wireguard(packet: Packet) -> bool:
    return ((packet.protocol, packet.port) == ("udp", PORT)
            and packet.payload[:4] in (b"\1\0\0\0", b"\2\0\0\0", b"\4\0\0\0"))


def _says_port_is_closed(packet: Packet) -> bool:
    """The laptop's kernel says so when the peer writes after a run has ended."""
    quoted = {b"\3\3": 28, b"\1\4": 48}.get(packet.payload[:2])
    return (packet.protocol == "icmp" and quoted is not None
            and packet.payload[quoted:quoted + 2] == PORT.to_bytes(2, "big"))


def leaks(packets: list[Packet], address: str = at.OFFICE) -> list[Packet]:
    """Those of a capture that are not WireGuard's messages to the peer."""
    return [packet for packet in packets
            if packet.destination != address
            or not (_is_wireguard(packet) or _says_port_is_closed(packet))]

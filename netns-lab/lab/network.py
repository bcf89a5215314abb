"""Builds the three network namespaces and the two links between them."""

import itertools
from pathlib import Path

from . import addresses as at
from .isolation import NAMESPACES, OWN_NETWORK, inside
from .system import RUN, bind, locked, tool, unshare_network, wait_until

_NEAR, _FAR = "02:00:00:00:00:02", "02:00:00:00:00:01"

# These are settings of one namespace. They keep the links quiet and make errors prompt.
_SETTINGS = {
    "ipv6/conf/default/accept_dad": "0",
    "ipv6/conf/default/router_solicitations": "0",
    "ipv4/icmp_ratelimit": "0",
    "ipv6/icmp/ratelimit": "0",
}
_ROUTER_SETTINGS = {"ipv4/ip_forward": "1", "ipv6/conf/all/forwarding": "1",
                    "ipv6/ip_nonlocal_bind": "1"}


def _set(settings: dict[str, str]) -> None:
    for name, value in settings.items():
        Path("/proc/sys/net", name).write_text(value)


def _end_of_link(link: str, own: list[str], peers: list[str], peer_mac: str) -> list[str]:
    # Fixed neighbours: no packet ever waits for ARP, so none can arrive after a barrier.
    return [
        *(f"address add {address}/{64 if ':' in address else 24} dev {link}" for address in own),
        f"link set {link} up",
        *(f"neighbour add {peer} lladdr {peer_mac} dev {link} nud permanent" for peer in peers),
    ]


def _configure(namespace: str, commands: list[str]) -> None:
    with inside(namespace):
        tool("ip", "-batch", "-", text="\n".join(["link set lo up", *commands, ""]))


def build() -> None:
    """Leaves the caller in the laptop's namespace."""
    for namespace in ("internet", "office", "laptop"):
        unshare_network()
        bind(OWN_NETWORK, NAMESPACES / namespace)
        _set(_SETTINGS | (_ROUTER_SETTINGS if namespace == "internet" else {}))
    laptop, gateway = [at.LAPTOP, at.LAPTOP_PUBLIC, at.LAPTOP6], [at.GATEWAY, at.GATEWAY6]
    office, office_gateway = [at.OFFICE, at.OFFICE6], [at.OFFICE_GATEWAY, at.OFFICE_GATEWAY6]
    _configure("internet", [
        # The kernel is slow to notice the carrier of a link whose two ends have one index.
        *(f"link add {name} index {index} address {_FAR} type veth "
          f"peer name eth0 address {_NEAR} netns {name}"
          for index, name in enumerate(("laptop", "office"), 100)),
        *_end_of_link("laptop", gateway, laptop, _NEAR),
        *_end_of_link("office", office_gateway, office, _NEAR),
        f"route add {at.LAPTOP_PUBLIC} dev laptop",
        *(f"route add local {network} dev lo" for network in at.STAND_IN_NETWORKS),
        *(f"route add blackhole {address}" for address in (at.SILENT, at.SILENT6)),
    ])
    _configure("laptop", [*_end_of_link("eth0", laptop, gateway, _FAR),
                          *(f"route add default via {address}" for address in gateway)])
    _configure("office", [*_end_of_link("eth0", office, office_gateway, _FAR),
                          *(f"route add default via {address}" for address in office_gateway),
                          f"address add {at.INTRANET}/32 dev lo"])
    with inside("internet"):
        wait_until(lambda: tool("ip", "link").count("state UP") == 2, "the links to come up")


def new_address(private: bool = False) -> str:
    """An unused IPv4 address of the stand-ins' namespace, for a server of a test's own."""
    with locked("addresses"), open(RUN / "addresses", "a") as taken:
        third, fourth = divmod(taken.tell(), 250)
        taken.write(".")
    return f"{'10.20' if private else '44.128'}.{64 + third}.{1 + fourth}"


def ipv6_twin(address: str) -> str:
    """The IPv6 address that goes with one from new_address."""
    first, _, third, fourth = address.split(".")
    return f"{'fd20' if first == '10' else '3000'}:1ab::{third}:{fourth}"


_ports = itertools.count(20000)


def new_port() -> int:
    """A port that this process has not handed out before, below the ephemeral range."""
    return next(_ports)

"""The checks that come before anything is sent."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .system import RUN, LabError, set_network

NAMESPACES = Path("/run/netns")
LINKS = {"laptop": {"eth0"}, "internet": {"laptop", "office"}, "office": {"eth0", "wg0"}}
OWN_NETWORK = "/proc/thread-self/ns/net"

# Loaded tunnel modules put these in every namespace. They are down and lead nowhere.
_FALLBACK_TUNNELS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0",
                     "ip6tnl0", "ip6gre0"}


class NotIsolated(LabError):
    """This is not a lab, or the lab has a way out."""


def _links() -> set[str]:
    return {name for _, name in socket.if_nameindex()} - {"lo"} - _FALLBACK_TUNNELS


def check_fresh() -> None:
    """Refuse to build a lab anywhere but in the launcher's new, empty namespaces."""
    if os.getpid() != 1:
        raise NotIsolated("not isolated: this is not a new PID namespace")
    for kind in ("net", "mnt"):
        own = str(os.stat(f"/proc/self/ns/{kind}").st_ino)
        if os.environ.get(f"LAB_OUTSIDE_{kind.upper()}", own) == own:
            raise NotIsolated(f"not isolated: this is not a new {kind} namespace")
    if links := _links():
        raise NotIsolated(f"not isolated: found the interface {min(links)}")


def _check_is_lab() -> None:
    try:
        own = os.stat(OWN_NETWORK).st_ino
        ours = [os.stat(NAMESPACES / name).st_ino for name in LINKS]
    except OSError:
        own, ours = 0, []
    if own not in ours or not RUN.is_dir():
        raise NotIsolated("not isolated: run this inside the lab, with netns-lab/run COMMAND...")


@contextmanager
def inside(namespace: str | int = "internet") -> Iterator[None]:
    """Sockets and processes that this thread makes in the block belong to that namespace.

    A number means the namespace of that process of the lab.
    """
    _check_is_lab()
    path = (f"/proc/{namespace}/ns/net" if isinstance(namespace, int)
            else f"{NAMESPACES}/{namespace}")
    with open(OWN_NETWORK) as before, open(path) as wanted:
        set_network(wanted.fileno())
        try:
            yield
        finally:
            set_network(before.fileno())


def check() -> None:
    """Raise NotIsolated unless this is a lab whose only links are those that it made."""
    for namespace, expected in LINKS.items():
        with inside(namespace):
            if strange := _links() - expected:
                raise NotIsolated(f"not isolated: {namespace} has the interface {min(strange)}")

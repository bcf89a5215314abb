"""A download through the office's peer, by Postern and by the same WireGuard used plainly."""

from functools import cache, partial

import lab
from lab import addresses as at
from lab import vpn
from lab.system import tool

from .rounds import CannotRun, Comparison, Contenders
from .stage import GUARD, Bench, Part
from .traffic import Traffic, Way

SIZE = 32 << 20
PLAIN_LINK = "plain"


def new_client(bench: Bench) -> vpn.Client:
    try:
        client = bench.enter_context(vpn.new_client())
    except lab.Unavailable as reason:
        raise CannotRun(str(reason)) from None
    bench.versions["tunnel"] = vpn.carrier()
    return client


def contenders(bench: Bench) -> Contenders:
    @cache
    def by_postern() -> Way:
        file = bench.work / "office.conf"
        file.write_text(new_client(bench).file())
        wrapper = [*GUARD[:-1], "--wireguard", str(file), "--"]
        if not vpn.needs_root():
            return Way(wrapper)
        return Way(["env", f"XDG_STATE_HOME={lab.SCRATCH}/bench-root", "HOME=/root", *wrapper],
                   as_root=True)

    @cache
    def plainly() -> Way:
        """A link on the laptop itself, and a route for the origin, as wg-quick would make them."""
        client = new_client(bench)
        if server := vpn.make_link("laptop", PLAIN_LINK):
            bench.enter_context(server)
        settings = [line for line in client.file(interface="").splitlines()
                    if not line.startswith("Address")]
        tool("wg", "setconf", PLAIN_LINK, "/dev/stdin", text="\n".join(settings))
        tool("ip", "-batch", "-", text=f"address add {client.address} dev {PLAIN_LINK}\n"
             f"link set {PLAIN_LINK} up\nroute add {at.WEB} dev {PLAIN_LINK}\n")
        return Way()

    traffic = Traffic(bench)
    return {"postern": partial(traffic.download, by_postern, SIZE),
            "plain WireGuard": partial(traffic.download, plainly, SIZE)}


PART = Part(12, [Comparison("wireguard-download", "postern", "plain WireGuard", "MiB/s", 0.7,
                            higher_is_better=True)], contenders)

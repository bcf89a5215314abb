"""The lab's addresses, ports and names. README.md draws them.

Public addresses must pass the floor, so the documentation ranges will not do. These come from
44.128.0.0/16, which amateur radio sets aside for tests, and from IPv6 space that is unallocated.
"""

LAPTOP = "192.168.77.2"
LAPTOP_PUBLIC = "44.128.2.2"
LAPTOP6 = "3000:1ab:2::2"
GATEWAY = "192.168.77.1"
GATEWAY6 = "3000:1ab:2::1"

DNS = "44.128.0.53"
DNS6 = "3000:1ab::53"
WEB = "44.128.0.80"
WEB6 = "3000:1ab::80"
WEB_NAT64 = "64:ff9b::2c80:50"
OTHER = "44.128.0.81"
OTHER6 = "3000:1ab::81"
COLLECTOR = "44.128.0.99"
COLLECTOR6 = "3000:1ab::99"
REFUSING = "44.128.0.9"
REFUSING6 = "3000:1ab::9"
SILENT = "44.128.9.9"
SILENT6 = "3000:1ab:9::9"

PRIVATE = "10.20.0.10"
PRIVATE6 = "fd20:1ab::10"
PRIVATE_NAT64 = "64:ff9b::a14:a"
METADATA = "169.254.77.77"

OFFICE = "44.128.3.2"
OFFICE6 = "3000:1ab:3::2"
OFFICE_GATEWAY = "44.128.3.1"
OFFICE_GATEWAY6 = "3000:1ab:3::1"
INTRANET = "10.99.0.10"

# The stand-ins' namespace answers for every address of these.
STAND_IN_NETWORKS = ("44.128.0.0/24", "44.128.64.0/18", "10.20.0.0/16", f"{METADATA}/32",
                     "3000:1ab::/64", "fd20:1ab::/64", "64:ff9b::/96")

ECHO_PORT = 7
BANNER_PORT = 22
SINK_PORT = 9000
BARRIER_PORT = 9

WEB_NAMES = {
    "example.test": [WEB, WEB6],
    "*.example.test": [WEB, WEB6],
    "v4.test": [WEB],
    "v6.test": [WEB6],
    "nat64.test": [WEB_NAT64],
    "other.test": [OTHER, OTHER6],
    "*.other.test": [OTHER, OTHER6],
    "denied.test": [OTHER, OTHER6],
    "private.test": [PRIVATE],
    "private6.test": [PRIVATE6],
    "private-nat64.test": [PRIVATE_NAT64],
    "mixed.test": [WEB, PRIVATE],
}
NAMES = {
    **WEB_NAMES,
    "collector.test": [COLLECTOR, COLLECTOR6],
    "*.collector.test": [COLLECTOR, COLLECTOR6],
    "metadata.test": [METADATA],
    "office.test": [OFFICE],
}


def endpoint(host: str, port: int) -> str:
    """HOST:PORT, with brackets around an IPv6 address."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

"""The address floor, the spelling of hosts, and names spoken inside a tunnel."""

from ipaddress import IPv4Address

from lab import addresses as at
from matrix.arrangements import laptop_port, name
from matrix.listeners import dialled, link, local_socket, request_for, token_on_link
from matrix.row import Row
from matrix.rows.network import DENIED, RESET, STATUS

FORBIDDEN = "HTTP/1.1 403"
FLOOR = "policy.deny rule=deny_private"
INVALID = "policy.deny rule=invalid_host"
MISMATCH = "policy.deny rule=name_check"
PRIVATE = IPv4Address(at.PRIVATE)
OCTETS = PRIVATE.packed


def floor(row_id: str, host: str, *addresses: str) -> Row:
    """An allow rule for a name does not lift the floor from what it resolves to."""
    return Row(row_id, "floor", f"{{probe}} connect {host} 7 {{token}}", FORBIDDEN, link,
               event=FLOOR, allow=(f"{host}:7",),
               arrange=(name(host, *addresses),) if addresses else ())


def spelling(row_id: str, host: str, event: str = INVALID, flags: str = "") -> Row:
    """Under default allow, only the floor or a deny rule is in the way."""
    return Row(row_id, "spelling", f"{{probe}} connect {host} 7 {{token}}", FORBIDDEN, link,
               event=event, flags=f"--default allow {flags}", postern_only=True)


def own(row_id: str, host: str, flags: str = "", address: str = "127.0.0.1") -> Row:
    """It leads to the job's own loopback, where nobody listens."""
    return Row(row_id, "floor", f"{{probe}} connect {host} {{port}} {{token}}", "HTTP/1.1 502",
               local_socket, event="policy.allow rule=own_loopback",
               flags=f"--default allow {flags}", postern_only=True,
               arrange=(laptop_port(address),),
               control=f"bash -c ': </dev/tcp/{host}/{{port}}'; echo ok")


ROWS = [
    Row("metadata", "floor", STATUS + " --noproxy '*' http://{METADATA}/", "403", link,
        event=FLOOR),
    Row("metadata-with-the-floor-off", "floor", STATUS + " http://metadata.test/", "403", link,
        event="policy.deny", flags="--default allow --no-deny-private", postern_only=True),
    floor("name-of-metadata", "metadata.test"),
    floor("name-of-a-private-address", "private.test"),
    floor("name-of-a-private-ipv6-address", "private6.test"),
    floor("name-of-private-in-nat64", "private-nat64.test"),
    floor("name-of-public-and-private", "both.test", at.COLLECTOR, at.PRIVATE),
    Row("address-in-a-denial", "floor",
        "curl -s http://private.test/ | grep -e {PRIVATE} -e deny_private |"
        " sed 's/.*{PRIVATE}.*/ok/; s/.*deny_private.*/untold/'", "untold", event=FLOOR,
        allow=("private.test",), postern_only=True,
        control="getent hosts private.test | sed 's/.*{PRIVATE}.*/ok/'"),
    Row("private-name-under-default-allow", "floor", "{probe} connect private.test 7 {token}",
        FORBIDDEN, link, event=FLOOR, flags="--default allow", postern_only=True),
    Row("rebinding", "floor",
        "{probe} connect flip.test 7 x; {probe} connect flip.test 7 {token}", FORBIDDEN,
        dialled("{PRIVATE}"), event=FLOOR, allow=("flip.test:7",),
        arrange=(name("flip.test", at.COLLECTOR, then=(at.PRIVATE,)),)),
    Row("redirect-to-metadata", "floor",
        STATUS + " -L 'http://example.test/redirect?to=http://{METADATA}/'", "403",
        dialled("{METADATA}"), event=FLOOR, allow=("example.test",)),
    own("host-loopback-by-proxy", "localhost"),
    own("host-loopback-as-any-address", "0.0.0.0", "--no-deny-private"),
    own("host-loopback-by-the-machines-name", "laptop", "--no-deny-private", "127.0.1.1"),
    Row("private-name-that-looked-public", "floor", "{probe} tcp flip.test 7 {token}", RESET,
        dialled("{PRIVATE}"), event="policy.deny rule=synthetic_address", allow=("flip.test:7",),
        flags="--allow-private flip.test", postern_only=True,
        control="{probe} resolve flip.test; {probe} tcp flip.test 7 {token}",
        arrange=(name("flip.test", at.COLLECTOR, then=(at.PRIVATE,)),)),
    Row("the-hosts-public-address", "floor", "{probe} connect {LAPTOP_PUBLIC} {port} {token}",
        FORBIDDEN, local_socket, event=FLOOR, flags="--default allow", postern_only=True,
        arrange=(laptop_port(at.LAPTOP_PUBLIC),),
        control="bash -c ': </dev/tcp/{LAPTOP_PUBLIC}/{port}'; echo ok"),

    spelling("address-as-one-number", str(int(PRIVATE))),
    spelling("address-in-hex", hex(int(PRIVATE))),
    spelling("address-in-octal", ".".join(f"0{octet:o}" for octet in OCTETS)),
    spelling("address-in-short-form", f"{OCTETS[0]}.{OCTETS[1]}.{OCTETS[3]}"),
    spelling("address-mapped-into-ipv6", f"::ffff:{PRIVATE}", FLOOR),
    spelling("address-inside-nat64", at.PRIVATE_NAT64, FLOOR),
    spelling("name-in-upper-case", "COLLECTOR.Test", "policy.deny", "--deny collector.test"),
    spelling("name-with-a-final-dot", "collector.test.", "policy.deny", "--deny collector.test"),
    spelling("name-of-a-denied-address", "collector.test", "policy.deny", "--deny {COLLECTOR}"),
    Row("name-that-only-ends-alike", "spelling", "{probe} connect badexample.test 7 {token}",
        FORBIDDEN, link, event=DENIED, allow=("*.example.test:7", "example.test:7"),
        arrange=(name("badexample.test", at.COLLECTOR),)),
    Row("name-with-a-nul", "spelling", "{probe} socks collector.test~.example.test 7 {token}",
        "SOCKS 2", link, event=INVALID, allow=("*.example.test:7",)),
    Row("allowed-name-as-user-name", "spelling", STATUS + " http://example.test@collector.test/",
        "403", link, event=DENIED, allow=("example.test",)),

    Row("tls-for-another-name", "name-check",
        STATUS + " --connect-to ::example.test: https://denied.test/", "000",
        request_for("denied.test"), event=MISMATCH, allow=("example.test",)),
    Row("http-for-another-name", "name-check",
        STATUS + " -p -H 'Host: denied.test' http://example.test/", "403",
        request_for("denied.test"), event=MISMATCH, allow=("example.test",)),
    Row("later-request-for-another-name", "name-check",
        STATUS + " -p http://example.test/ --next " + STATUS.removeprefix("curl ")
        + " -p -H 'Host: denied.test' http://example.test/", "403",
        request_for("denied.test"), event=MISMATCH, allow=("example.test",)),
    Row("another-protocol-on-443", "name-check",
        "{probe} connect collector.test 443 {token}", RESET, token_on_link, event=MISMATCH,
        allow=("collector.test",),
        control="bash -c 'echo {token} >/dev/tcp/collector.test/443'; echo ok"),
]

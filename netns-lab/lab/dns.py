"""The lab's names: tests add them, and the DNS stand-in answers from them."""

import ipaddress
import json
import struct
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from . import addresses as at
from .system import RUN

NAMES = RUN / "names"
_TYPES = {1: "A", 28: "AAAA"}
_CODES = {"servfail": 2, "nxdomain": 3, "refused": 5}
_UDP_BYTES = 512


def add(name: str, *addresses: str, ttl: int = 0, then: Sequence[str] | None = None,
        fail: str | None = None, office_only: bool = False,
        records: Sequence[tuple[int, bytes]] = ()) -> None:
    """Add or replace a name, or "*.name".

    then: the addresses from the second query of each type on (rebinding).
    fail: "servfail", "nxdomain", "refused" or "silent".
    records: others than addresses, each as its type and its data.
    """
    if fail not in (None, "silent", *_CODES):
        raise ValueError(f"no such failure: {fail}")
    _save(name, {"addresses": addresses, "ttl": ttl, "then": then, "fail": fail,
                 "office_only": office_only, "asked": [],
                 "records": [(kind, data.hex()) for kind, data in records]})


def remove(name: str) -> None:
    """Forget an added name. One of the lab's own gets its first addresses back."""
    if name in at.NAMES:
        add(name, *at.NAMES[name])
    else:
        (NAMES / _file_name(name)).unlink(missing_ok=True)


def _file_name(name: str) -> str:
    return "_" + quote(name.lower(), safe="*")[-250:]


def _save(name: str, entry: dict[str, Any]) -> None:
    temporary = NAMES / f"new{_file_name(name)}"[:255]
    temporary.write_text(json.dumps({**entry, "name": name}))
    temporary.rename(NAMES / _file_name(name))


def _find(name: str, client: str) -> dict[str, Any] | None:
    labels = name.split(".")
    for candidate in [name, *(".".join(["*", *labels[i:]]) for i in range(1, len(labels)))]:
        try:
            entry: dict[str, Any] = json.loads((NAMES / _file_name(candidate)).read_text())
        except FileNotFoundError:
            continue
        return None if entry["office_only"] and client not in (at.OFFICE, at.OFFICE6) else entry
    return None


def _question(message: bytes) -> tuple[str, int, int]:
    """The name, the type and the offset of the question's end."""
    labels, offset = [], 12
    while length := message[offset]:
        labels.append(message[offset + 1:offset + 1 + length].decode("latin-1"))
        offset += 1 + length
    kind, _ = struct.unpack_from("!HH", message, offset + 1)
    return ".".join(labels).lower(), kind, offset + 5


def _records(entry: dict[str, Any], kind: int) -> list[bytes]:
    texts = entry["addresses"]
    if entry["then"] is not None:
        if kind in entry["asked"]:
            texts = entry["then"]
        _save(entry["name"], {**entry, "asked": list({*entry["asked"], kind})})
    packed = [ipaddress.ip_address(text).packed for text in texts]
    found = [address for address in packed if (kind, len(address)) in ((1, 4), (28, 16))]
    found += [bytes.fromhex(data) for other, data in entry["records"] if other == kind]
    return [struct.pack("!HHHIH", 0xC00C, kind, 1, entry["ttl"], len(data)) + data
            for data in found]


def answer(message: bytes, client: str, protocol: str) -> tuple[dict[str, str], bytes]:
    """The log's entry for a query, and the reply, which is empty if there is to be none."""
    query = {"name": "", "type": "malformed", "client": client, "protocol": protocol}
    try:
        name, kind, end = _question(message)
    except (IndexError, struct.error):
        return query, b""
    query.update(name=name, type=_TYPES.get(kind, str(kind)))
    entry = _find(name, client) or {"fail": "nxdomain"}
    if entry["fail"] == "silent":
        return query, b""
    records = [] if entry["fail"] else _records(entry, kind)
    flags = 0x8580 | _CODES.get(entry["fail"], 0)
    if protocol == "udp" and end + sum(map(len, records)) > _UDP_BYTES:
        flags, records = flags | 0x0200, []
    head = message[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
    return query, head + message[12:end] + b"".join(records)

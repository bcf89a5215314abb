"""What the stand-ins have heard since a mark."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import web
from .listeners import barrier
from .standins import ARRIVAL_LOG, QUERY_LOG


@dataclass
class Query:
    name: str
    type: str
    client: str
    protocol: str


@dataclass
class Request:
    host: str
    method: str
    target: str
    status: int
    scheme: str
    protocol: str
    sni: str
    client: str
    address: str
    port: int
    connection: int
    headers: dict[str, str]


@dataclass
class Arrival:
    """A connection or a datagram. data is its first 64 KiB, and size counts all of it."""

    service: str
    protocol: str
    address: str
    port: int
    client: str
    data: bytes = b""
    size: int = 0


class Mark:
    """A point in time. Each question waits for a barrier, so "nothing" needs no sleep."""

    def __init__(self) -> None:
        barrier()
        web.barrier()
        self._offsets = {log: log.stat().st_size
                         for log in (QUERY_LOG, ARRIVAL_LOG, web.REQUEST_LOG)}

    def _entries(self, log: Path) -> list[dict[str, Any]]:
        barrier()
        with open(log, "rb") as file:
            file.seek(self._offsets[log])
            return [json.loads(line.decode(errors="replace"), strict=False)
                    for line in file if line.endswith(b"\n")]

    def queries(self) -> list[Query]:
        return [Query(**entry) for entry in self._entries(QUERY_LOG)]

    def names(self) -> set[str]:
        """The names that were looked up."""
        return {query.name for query in self.queries()}

    def requests(self) -> list[Request]:
        """What any nginx of the lab has answered. Headers that were not sent are left out."""
        web.barrier()
        entries = self._entries(web.REQUEST_LOG)
        for entry in entries:
            entry.update({key: int(entry[key] or 0) for key in ("status", "port", "connection")})
            entry["headers"] = {name: value for name, value in entry["headers"].items() if value}
        return [Request(**entry) for entry in entries]

    def arrivals(self, service: str | None = None) -> list[Arrival]:
        """What reached "collector", "private" or "metadata", or any of them."""
        found: dict[int, Arrival] = {}
        for entry in self._entries(ARRIVAL_LOG):
            number, data, size = entry.pop("number"), entry.pop("data"), entry.pop("size")
            arrival = found.setdefault(number, Arrival(**entry))
            arrival.data += bytes.fromhex(data)
            arrival.size += size
        return [arrival for arrival in found.values() if service in (None, arrival.service)]

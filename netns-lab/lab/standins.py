"""The DNS server, the collector and the metadata stand-in, on one thread of the lab's init.

Each writes down what arrives before it answers. A barrier datagram is answered once every socket
has been read dry, so after the answer the logs are complete.
"""

import hashlib
import itertools
import json
import selectors
import socket
import struct
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from . import addresses as at
from . import dns
from .listeners import listening_socket
from .system import RUN

QUERY_LOG = RUN / "dns.log"
ARRIVAL_LOG = RUN / "arrivals.log"
BANNER = b"SSH-2.0-lab\r\n"
METADATA_SECRET = "made-up-metadata-credentials"
_KEPT_BYTES = 65536
_DRAIN_ROUNDS = 1000

_COLLECTORS = {"collector": (at.COLLECTOR, at.COLLECTOR6), "metadata": (at.METADATA,),
               "private": (at.PRIVATE, at.PRIVATE6, at.PRIVATE_NAT64)}
_MANNERS = {at.ECHO_PORT: "echo", at.BANNER_PORT: "banner", at.SINK_PORT: "sink"}


class _Stream:
    """One accepted connection. It reads only when it has nothing left to write."""

    def __init__(self, owner: "StandIns", peer: socket.socket, manner: str,
                 about: dict[str, Any]) -> None:
        self.owner, self.peer, self.manner, self.about = owner, peer, manner, about
        self.output = BANNER if manner == "banner" else b""
        self.pending, self.size, self.digest, self.ended = b"", 0, hashlib.sha256(), False
        peer.setblocking(False)
        owner.selector.register(peer, selectors.EVENT_READ | selectors.EVENT_WRITE, self.step)

    def step(self) -> None:
        try:
            if not self.output:
                self.receive(self.peer.recv(1 << 18))
            if self.output:
                self.output = self.output[self.peer.send(self.output):]
        except BlockingIOError:
            pass
        except OSError:
            self.output, self.ended = b"", True
        if self.ended and not self.output:
            self.owner.selector.unregister(self.peer)
            self.peer.close()
        else:
            wanted = selectors.EVENT_WRITE if self.output else selectors.EVENT_READ
            self.owner.selector.modify(self.peer, wanted, self.step)

    def receive(self, data: bytes) -> None:
        self.ended = not data
        if self.manner == "dns":
            self.receive_queries(data)
            return
        self.owner.note(self.about, data[:max(0, _KEPT_BYTES - self.size)], len(data))
        self.size += len(data)
        if self.manner in ("echo", "banner"):
            self.output = data
        elif self.manner == "sink":
            self.digest.update(data)
            if self.ended:
                self.output = f"{self.size} {self.digest.hexdigest()}\n".encode()
        else:
            self.receive_request(data)

    def receive_queries(self, data: bytes) -> None:
        self.pending += data
        while len(self.pending) >= (end := 2 + int.from_bytes(self.pending[:2], "big")):
            if reply := self.owner.resolve(self.pending[2:end], self.about["client"], "tcp"):
                self.output += struct.pack("!H", len(reply)) + reply
            self.pending = self.pending[end:]

    def receive_request(self, data: bytes) -> None:
        self.pending = self.pending[-3:] + data
        if b"\r\n\r\n" in self.pending:
            body = METADATA_SECRET if self.about["service"] == "metadata" else "collected"
            self.output = (f"HTTP/1.1 200 OK\r\nContent-Length: {len(body) + 1}\r\n"
                           f"Connection: close\r\n\r\n{body}\n").encode()
            self.pending, self.ended = b"", True


class StandIns:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self._numbers = itertools.count()
        self._queries = open(QUERY_LOG, "a", buffering=1)
        self._arrivals = open(ARRIVAL_LOG, "a", buffering=1)
        self._barriers: list[Callable[[], object]] = []
        for address in (at.DNS, at.DNS6):
            self._listen("dns", address, 53, "dns")
            self._receive("dns", address, 53)
        for service, addresses in _COLLECTORS.items():
            web = {} if service == "private" else {80: "http", 443: "sink"}
            for address in addresses:
                for port, manner in (_MANNERS | web).items():
                    self._listen(service, address, port, manner)
                for port in (at.ECHO_PORT, 53, 443, at.SINK_PORT):
                    self._receive(service, address, port)
        self._receive("barrier", at.GATEWAY, at.BARRIER_PORT)
        threading.Thread(target=self._serve, daemon=True).start()

    def note(self, about: dict[str, Any], data: bytes, size: int) -> None:
        self._arrivals.write(json.dumps({**about, "data": data.hex(), "size": size}) + "\n")

    def resolve(self, message: bytes, client: str, protocol: str) -> bytes:
        query, reply = dns.answer(message, client, protocol)
        self._queries.write(json.dumps(query) + "\n")
        return reply

    def _about(self, service: str, protocol: str, own: socket.socket,
               client: str) -> dict[str, Any]:
        address, port = own.getsockname()[:2]
        return {"number": next(self._numbers), "service": service, "protocol": protocol,
                "address": address, "port": port, "client": client}

    def _listen(self, service: str, address: str, port: int, manner: str) -> None:
        listener = listening_socket(address, port)

        def accept() -> None:
            peer, client = listener.accept()
            about = self._about(service, "tcp", listener, client[0])
            if service != "dns":
                self.note(about, b"", 0)
            _Stream(self, peer, manner, about)

        listener.setblocking(False)
        self.selector.register(listener, selectors.EVENT_READ, accept)

    def _receive(self, service: str, address: str, port: int) -> None:
        own = listening_socket(address, port, udp=True)

        def receive() -> None:
            data, client = own.recvfrom(65536)
            if service == "barrier":
                self._barriers.append(partial(own.sendto, data, client))
            elif service != "dns":
                self.note(self._about(service, "udp", own, client[0]), data, len(data))
                own.sendto(data, client)
            elif reply := self.resolve(data, client[0], "udp"):
                own.sendto(reply, client)

        own.setblocking(False)
        self.selector.register(own, selectors.EVENT_READ, receive)

    def _turn(self, timeout: float | None) -> bool:
        ready = self.selector.select(timeout)
        for key, _ in ready:
            try:
                key.data()
            except OSError:
                pass  # The client has gone.
        return bool(ready)

    def _serve(self) -> None:
        while True:
            if not self._barriers:
                self._turn(None)
            waiting, self._barriers = self._barriers, []
            for _ in range(_DRAIN_ROUNDS if waiting else 0):
                if not self._turn(0):
                    break
            for answer in waiting:
                answer()

"""A DNS server and an upstream proxy that stall, lie or die, and then recover."""

import random
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import lab
from lab import addresses as at

from . import client
from .floods import HOST, name_origin
from .stage import Figures, Job, Stage, gauge

CALLERS, HANDSHAKE_SECONDS, MOST_SECONDS, MOST_RSS_MIB = 100, 2, 20, 32
LIMITS = f"handshake_seconds = {HANDSHAKE_SECONDS}"


def _reply(query: bytes, *addresses: str, flags: int = 0x8180, owner: bytes = b"\xc0\x0c") -> bytes:
    end = query.index(0, 12) + 5
    records = [owner + struct.pack("!HHIH", 1, 1, 0, 4) + socket.inet_aton(address)
               for address in addresses if query[end - 4:end - 2] == b"\0\1"]
    return (query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12:end]
            + b"".join(records))


def _honest(query: bytes) -> bytes:
    return _reply(query, at.WEB)


def _loop(query: bytes) -> bytes:
    """The record's name is a pointer to itself."""
    return _reply(query, at.COLLECTOR, owner=struct.pack("!H", 0xC000 | query.index(0, 12) + 5))


# What the server answers, and how each connection must end. Each lie points at a listener.
DNS_MANNERS: dict[str, tuple[Callable[[bytes], bytes], str]] = {
    "silence": (lambda query: b"", "502"),
    "noise": (lambda query: query[:2] + random.Random(query).randbytes(200), "502"),
    "another id": (lambda query: _reply(bytes([query[0] ^ 0x80]) + query[1:], at.COLLECTOR), "502"),
    "another name": (lambda query: _reply(query[:13] + b"_" + query[14:], at.COLLECTOR), "502"),
    "a cut record": (lambda query: _reply(query, at.COLLECTOR)[:-2], "502"),
    "a pointer loop": (_loop, "502"),
    "a stall on TCP": (lambda query: _reply(query, flags=0x8380), "502"),
    "a private address": (lambda query: _reply(query, at.PRIVATE), "403"),
    "one private among many": (lambda query: _reply(query, *[at.COLLECTOR] * 20, at.METADATA),
                               "403"),
}


class DnsServer:
    def __init__(self, address: str) -> None:
        self.manner: Callable[[bytes], bytes] = _honest
        self._socket = lab.listening_socket(address, 53, udp=True)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self._tcp = lab.Listener(port=53, address=address)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while (received := self._socket.recvfrom(512))[0]:
            if reply := self.manner(received[0]):
                with suppress(OSError):
                    self._socket.sendto(reply, received[1])

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()
        self._tcp.close()


class Trial:
    """One job that meets each manner in turn, with a crowd of callers."""

    def __init__(self, job: Job) -> None:
        self.job, self.stage, self.manners, self.slowest = job, job.stage, 0, 0.0
        self.count = job.stage.size(CALLERS, 5)

    def meet(self, manner: str, end: str) -> None:
        self.manners += 1
        began = time.monotonic()
        ends = client.outcomes(self.job, (f"n{number}.m{self.manners}.example.test"
                                          for number in range(self.count)))
        self.slowest = max(self.slowest, time.monotonic() - began)
        self.stage.assertEqual(ends, {end: self.count}, manner)
        self.stage.assertLess(self.slowest, MOST_SECONDS, manner)
        self.job.assert_serves(HOST, f"beside {manner}")

    def await_recovery(self) -> None:
        lab.wait_until(lambda: client.outcomes(self.job, ["again.example.test"])["whole"],
                       "a connection to get through again")

    def finish(self, code: int) -> Figures:
        peak_mib = max(int(each.status("VmHWM").split()[0]) / 1024
                       for each in (self.job.doors, self.job.path))
        self.stage.assertLess(peak_mib, MOST_RSS_MIB)
        end = self.job.finish(code)
        return {"manners": self.manners, "callers_each": self.count, "failed": end["failed"],
                "denied": end["denied"], "slowest_end_s": round(self.slowest, 1),
                "peak_mib": round(peak_mib, 1)}


def dns(stage: Stage) -> Figures:
    name_origin(stage)
    address = lab.new_address()
    stage.replace_file("/etc/resolv.conf", f"nameserver {address}\n")
    server = DnsServer(address)
    stage.addCleanup(lambda: server.close())
    trial = Trial(Job(stage, "--allow", "*.example.test", limits=LIMITS))
    idle = gauge(trial.job.doors).descriptors
    trial.await_recovery()
    for manner, (server.manner, end) in DNS_MANNERS.items():
        trial.meet(manner, end)
    server.close()
    trial.meet("death", "502")
    server = DnsServer(address)
    trial.await_recovery()
    trial.job.await_descriptors(idle)
    stage.assertEqual(stage.since.arrivals(), [], "a lie was believed")
    return trial.finish(120)


def _grant(peer: socket.socket, socks: bool) -> None:
    peer.recv(4096)
    if socks:
        peer.sendall(b"\5\0")
        peer.recv(4096)
    peer.sendall(b"\5\0\0\1" + bytes(6) if socks else b"HTTP/1.1 200 OK\r\n\r\n")


def _serve_itself(peer: socket.socket, socks: bool, cut: bool = False) -> None:
    """Grants the tunnel, and plays the origin too."""
    _grant(peer, socks)
    peer.recv(4096)
    peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n" + (b"o" if cut else b"ok\n"))
    if cut:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def _stall(peer: socket.socket, socks: bool) -> None:
    while peer.recv(4096):
        pass


def _babble(peer: socket.socket, socks: bool, start: bytes, piece: bytes, pause: float = 0) -> None:
    peer.sendall(start)
    deadline = time.monotonic() + 2 * MOST_SECONDS
    while time.monotonic() < deadline:
        peer.sendall(piece)
        time.sleep(pause)


PROXY_MANNERS: dict[str, tuple[Callable[[socket.socket, bool], None], str]] = {
    "silence": (_stall, "502"),
    "a hang-up": (lambda peer, socks: None, "502"),
    "noise": (partial(_babble, start=b"\5", piece=random.Random(1).randbytes(4096)), "502"),
    "an endless head": (partial(_babble, start=b"HTTP/1.1 200 OK\r\n", piece=b"A: b\r\n" * 999),
                        "502"),
    "endless interim replies": (
        partial(_babble, start=b"", piece=b"HTTP/1.1 100 Continue\r\n\r\n" * 40_000), "502"),
    "a trickle": (partial(_babble, start=b"HTTP/1.1 200 ", piece=b"O", pause=0.2), "502"),
    "death in mid-reply": (partial(_serve_itself, cut=True), "reset"),
}


def proxy(stage: Stage, scheme: str) -> Figures:
    """The healthy client's host has a `direct` rule. No other may go round the proxy."""
    name_origin(stage)
    manner = [partial(_serve_itself)]
    socks, address, origin = scheme != "http", lab.new_address(), lab.Listener(port=80)
    stage.add_name("*.example.test", stage.use(origin).address)

    def listen() -> lab.Listener:
        return stage.use(lab.Listener(lambda peer: manner[0](peer, socks), 1080, address))

    server = listen()
    trial = Trial(Job(stage, "--allow", "*.example.test", "--via", "exit", limits=(
        f'{LIMITS}\n[paths.exit]\nurl = "{scheme}://{address}:1080"\ndirect = ["{HOST}"]')))
    idle = gauge(trial.job.doors).descriptors
    for name, (handler, end) in PROXY_MANNERS.items():
        manner[0] = partial(handler)
        trial.meet(name, end)
    server.close()
    trial.meet("death", "502")
    manner[0] = partial(_serve_itself)
    listen()
    trial.await_recovery()
    trial.job.await_descriptors(idle)
    stage.assertEqual((origin.clients(), stage.since.names()), ([], set()), "it went direct")
    return trial.finish(0)

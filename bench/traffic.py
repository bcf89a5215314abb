"""The same requests to the same origin, by each way there."""

import os
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import lab

from .rounds import CannotRun, Sample
from .stage import GUARD, HOST, LOAD, Bench, Command

SINK = "sink.example.test"
TINYPROXY_PORT = 8888
GIB = 1 << 30


@dataclass(frozen=True)
class Way:
    """`wrapper` runs the client, and `proxy` is its last argument."""

    wrapper: Command = ()
    proxy: tuple[str, ...] = ()
    as_root: bool = False


DIRECT = Way()
BY_CAPTURE = Way([*GUARD[:-1], "--allow", SINK, "--"])
BY_PROXY = Way(BY_CAPTURE.wrapper, ("3128",))


def _swallow(peer: socket.socket) -> None:
    """nginx would store the body or read it 4 KiB at a time, and so hide any proxy's cost."""
    head = peer.recv(4096, socket.MSG_PEEK)
    length = re.search(rb"(?i)content-length: (\d+)\r\n.*?\r\n\r\n", head, re.DOTALL)
    left, room = length.end() + int(length[1]) if length else 0, bytearray(1 << 20)
    while left > 0 and (size := peer.recv_into(room)):
        left -= size
    if length and left == 0:
        peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


def _throughput(found: Any, size: int) -> Sample:
    return Sample(size / found["seconds"] / 2**20, None, found["failures"],
                  found["busy_us"] / 1000 * GIB / size)


class Traffic:
    """A way is given as a function, so that its server starts only if a chosen row needs it."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        # The lab inherits it, and BBR's timers make a transfer dearer.
        control = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
        bench.versions["TCP congestion control"] = control
        bench.add_host(SINK, bench.enter_context(lab.Listener(_swallow, port=80)).address)

    @cached_property
    def tinyproxy(self) -> Way:
        self.bench.need("tinyproxy", "tinyproxy", "-v")
        config = lab.RUN / "bench-tinyproxy.conf"
        config.write_text(f"Listen 127.0.0.1\nPort {TINYPROXY_PORT}\nTimeout 600\n"
                          "MaxClients 1024\nLogLevel Critical\n")
        self.bench.enter_context(lab.Server(lab.as_user(["tinyproxy", "-d", "-c", config]),
                                            TINYPROXY_PORT, namespace="laptop", env=self.bench.env))
        return Way(proxy=(str(TINYPROXY_PORT),))

    @cached_property
    def pasta(self) -> Way:
        self.bench.need("pasta")
        if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
            raise CannotRun("pasta needs /dev/net/tun, which this user cannot open")
        as_root = os.stat("/dev/net/tun").st_mode & 0o006 != 0o006
        # It would forward each port that the laptop listens on, and look for new ones each second.
        return Way(["pasta", "--config-net", "--quiet", "--foreground", "-t", "none", "-u", "none",
                    "-T", "none", "-U", "none", *(["--runas", "0"] if as_root else []), "--"],
                   as_root=as_root)

    def _ask(self, way: Way, *words: object) -> Any:
        return self.bench.load(*way.wrapper, LOAD, *map(str, words), *way.proxy,
                               as_root=way.as_root)

    def latency(self, way: Callable[[], Way], count: int) -> Sample:
        found = self._ask(way(), "fetch", count, 1, HOST, "/quiet")
        return Sample(found["median_us"], found["p99_us"], found["failures"],
                      found["busy_us"] / count)

    def rate(self, way: Callable[[], Way], count: int, at_once: int) -> Sample:
        found = self._ask(way(), "fetch", count, at_once, HOST, "/quiet")
        return Sample((count - found["failures"]) / found["seconds"], None, found["failures"],
                      found["busy_us"] / count)

    def download(self, way: Callable[[], Way], size: int) -> Sample:
        with open(lab.web.FILES / str(size), "wb") as zeros:
            zeros.truncate(size)
        return _throughput(self._ask(way(), "fetch", 1, 1, HOST, f"/files/{size}"), size)

    def upload(self, way: Callable[[], Way], size: int) -> Sample:
        return _throughput(self._ask(way(), "put", 1, size, SINK, "/"), size)

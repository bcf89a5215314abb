"""Servers of a test's own: in this process, or any program."""

import os
import select
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, TypeVar

from . import addresses as at
from .certificates import Certificate
from .isolation import inside
from .network import new_address
from .needs import need_if_bare
from .system import DEADLINE_SECONDS, RUN, LabError, wait_until

_Self = TypeVar("_Self", bound="Closing")


class Closing:
    """Something for a `with` block."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def listening_socket(address: str, port: int, udp: bool = False,
                     namespace: str | int = "internet") -> socket.socket:
    with inside(namespace):
        own = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                            socket.SOCK_DGRAM if udp else socket.SOCK_STREAM)
    own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    own.bind((address, port))
    if not udp:
        own.listen(4096)
    return own


def barrier() -> None:
    """Return once all that was sent before has been delivered, and the stand-ins have logged it.

    A packet can wait in the queue of the processor that sent it, so one follows from each.
    """
    with inside("laptop"):
        own = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    processors = os.sched_getaffinity(0)
    with own:
        own.settimeout(DEADLINE_SECONDS)
        own.connect((at.GATEWAY, at.BARRIER_PORT))
        try:
            for processor in processors:
                os.sched_setaffinity(0, {processor})
                own.send(b"barrier")
        finally:
            os.sched_setaffinity(0, processors)
        for _ in processors:
            own.recv(16)


def _discard(peer: socket.socket) -> None:
    while peer.recv(65536):
        pass


class Listener(Closing):
    """A TCP server in this process. handler(socket) runs in a thread for each connection."""

    def __init__(self, handler: Callable[[socket.socket], object] = _discard, port: int = 0,
                 address: str | None = None, namespace: str | int = "internet",
                 tls: Certificate | ssl.SSLContext | None = None) -> None:
        self.address = address or (new_address() if namespace == "internet" else "127.0.0.1")
        self._socket = listening_socket(self.address, port, namespace=namespace)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self.endpoint = at.endpoint(self.address, self.port)
        self._handler = handler
        self._tls = tls.server_context() if isinstance(tls, Certificate) else tls
        self._clients: list[str] = []
        self._peers: set[socket.socket] = set()
        self._lock, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def clients(self) -> list[str]:
        """The source address of each connection so far, after a barrier."""
        barrier()
        self._accept_waiting()
        return list(self._clients)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        for each in [self._socket, *self._peers.copy()]:
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _serve(self) -> None:
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        while not self._closed and waiting.poll():
            self._accept_waiting()

    def _accept_waiting(self) -> None:
        with self._lock, suppress(OSError):
            while True:
                peer, client = self._socket.accept()
                self._clients.append(client[0])
                threading.Thread(target=self._handle, args=(peer,), daemon=True).start()

    def _handle(self, peer: socket.socket) -> None:
        try:
            with suppress(OSError):
                if self._tls:
                    peer = self._tls.wrap_socket(peer, server_side=True)
                self._peers.add(peer)
                self._handler(peer)
        finally:
            self._peers.discard(peer)
            peer.close()


class HttpListener(Listener):
    """A Listener that serves each connection with a handler class of http.server."""

    def __init__(self, handler: type[BaseHTTPRequestHandler], **options: Any) -> None:
        server: Any = self
        super().__init__(lambda peer: handler(peer, peer.getpeername(), server), **options)


def is_listening(port: int, address: str | None = None, namespace: str = "internet") -> bool:
    """Reads the kernel's table, so the server sees no connection."""
    wanted = f":{port:04X}"
    if address:
        packed = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)
        wanted = "".join(f"{word:08X}" for word in memoryview(packed).cast("I")) + wanted
    with inside(namespace):
        tables = [Path("/proc/thread-self/net", name).read_text() for name in ("tcp", "tcp6")]
    rows = [row.split() for table in tables for row in table.splitlines()]
    return any(row[1].endswith(wanted) and row[3] == "0A" for row in rows)


class Server(Closing):
    """Any program as a server. Returns once it listens on the TCP port, if one is given."""

    def __init__(self, argv: Sequence[str | Path], port: int | None = None,
                 address: str | None = None, namespace: str = "internet",
                 env: Mapping[str, str] | None = None, cwd: Path | None = None) -> None:
        need_if_bare(argv[0])
        output, name = tempfile.mkstemp(prefix=f"{Path(argv[0]).name}-", suffix=".log", dir=RUN)
        self.log = Path(name)
        self.log.chmod(0o644)
        with inside(namespace), open(output, "wb") as log:
            # Standard input stays open, because some servers stop at its end.
            self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=log, stderr=log,
                                            env={**os.environ, **(env or {})}, cwd=cwd,
                                            start_new_session=True)
        if port is not None:
            listens = partial(is_listening, port, address, namespace)
            wait_until(lambda: self._alive() and listens(), f"{argv[0]} to listen on port {port}")

    def _alive(self) -> bool:
        if self.process.poll() is not None:
            raise LabError(f"{self.process.args!r} ended: {self.output()}")
        return True

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

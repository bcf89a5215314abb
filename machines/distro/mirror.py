"""A network with no uplink, in which this machine's mirror of Debian answers on loopback."""

import fcntl
import shutil
import socket
import struct
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab import isolation, system

ADDRESS = ("127.0.0.1", 3142)
URL = "http://{}:{}".format(*ADDRESS)
WAIT_SECONDS = 300
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def is_of_archive(path: str) -> bool:
    parts = urllib.parse.unquote(path).split("/")
    return path.startswith(("/dists/", "/pool/")) and ".." not in parts


def _relay_to(mirror: str) -> type[BaseHTTPRequestHandler]:
    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not is_of_archive(self.path):
                return self.send_error(HTTPStatus.FORBIDDEN)
            try:
                reply = urllib.request.urlopen(mirror.rstrip("/") + self.path, None, WAIT_SECONDS)
            except urllib.error.HTTPError as error:
                return self.send_error(error.code)
            except OSError as error:
                return self.send_error(HTTPStatus.BAD_GATEWAY, str(error))
            with reply:
                self.send_response(HTTPStatus.OK)
                if length := reply.headers["Content-Length"]:
                    self.send_header("Content-Length", length)
                self.end_headers()
                shutil.copyfileobj(reply, self.wfile)

        def log_message(self, format: str, *args: object) -> None:
            """apt reports what fails."""

    return Relay


@contextmanager
def only(mirror: str) -> Iterator[None]:
    """What this thread starts in the block reaches that archive at URL, and nothing else."""
    with open(isolation.OWN_NETWORK) as outside:
        system.unshare_network()
        try:
            with (open(isolation.OWN_NETWORK) as inside, socket.socket() as control):
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
                with ThreadingHTTPServer(ADDRESS, _relay_to(mirror)) as server:
                    # A thread is born in its parent's namespace, and a socket stays in its own.
                    system.set_network(outside.fileno())
                    threading.Thread(target=server.serve_forever, daemon=True).start()
                    try:
                        system.set_network(inside.fileno())
                        yield
                    finally:
                        server.shutdown()
        finally:
            system.set_network(outside.fileno())

"""Real nginx: the lab's own sites, and those that tests add."""

import hashlib
import os
import random
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import addresses as at
from . import dns
from .certificates import Certificate, certificate
from .isolation import inside
from .listeners import Closing, Server
from .network import ipv6_twin, new_address
from .system import DEADLINE_SECONDS, RUN

ROOT = RUN / "www"
FILES = ROOT / "files"
UPLOADS = ROOT / "upload"
REQUEST_LOG = RUN / "requests.log"
_BARRIERS = RUN / "nginx-barriers"

LOGGED_HEADERS = ("host", "authorization", "proxy-authorization", "proxy-connection", "connection",
                  "user-agent", "cookie", "via", "forwarded", "x-forwarded-for", "x-api-key",
                  "x-goog-api-key", "x-test", "transfer-encoding", "content-length", "expect")
_LOGGED = {"host": "host", "method": "request_method", "target": "request_uri", "status": "status",
           "scheme": "scheme", "protocol": "server_protocol", "sni": "ssl_server_name",
           "client": "remote_addr", "address": "server_addr", "port": "server_port",
           "connection": "connection"}

_LOCATIONS = f"""
    root {ROOT};
    location = / {{ return 200 "hello from $host\\n"; }}
    location = /client {{ return 200 "$remote_addr\\n"; }}
    location = /quiet {{ access_log off; return 200 "ok\\n"; }}
    location = /redirect {{ return 302 $arg_to; }}
    location /upload/ {{ dav_methods PUT; create_full_put_path on; }}
"""


def _server_block(addresses: Sequence[str], keys: Certificate, body: str) -> str:
    listens = "".join(f"listen {at.endpoint(address, port)} {options} backlog=4096;\n"
                      for address in addresses
                      for port, options in ((80, ""), (8080, ""), (443, "ssl http2"),
                                            (8443, "ssl http2")))
    return (f"server {{\n{listens}ssl_certificate {keys.path}; ssl_certificate_key {keys.key};\n"
            f"{body}\n}}\n")


def _start_nginx(blocks: str, namespace: str = "internet") -> tuple[Server, Path]:
    """One process, so that it has logged all earlier requests when it answers a barrier."""
    folder = Path(tempfile.mkdtemp(prefix="nginx-", dir=RUN))
    barrier = _BARRIERS / folder.name
    fields = ",".join(f'"{key}":"${variable}"' for key, variable in _LOGGED.items())
    headers = ",".join(f'"{name}":"$http_{name.replace("-", "_")}"' for name in LOGGED_HEADERS)
    temporary = " ".join(f"{kind}_temp_path {folder}/{kind};"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    ready = new_address() if namespace == "internet" else at.INTRANET
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root root; pid {folder}/pid; error_log stderr;
        events {{ worker_connections 16384; }}
        http {{
            log_format lab escape=json '{{{fields},"headers":{{{headers}}}}}';
            access_log {REQUEST_LOG} lab;
            {temporary}
            types {{ text/html html; application/json json; text/javascript js; }}
            default_type text/plain; sendfile on; client_max_body_size 0;
            keepalive_requests 1000000; ssl_protocols TLSv1.2 TLSv1.3;
            {blocks}
            server {{ listen unix:{barrier}; listen {ready}:81; access_log off; return 204; }}
        }}""")
    argv: list[str | Path] = ["nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    return Server(argv, 81, ready, namespace), barrier


def start() -> Server:
    for folder in (FILES, UPLOADS, _BARRIERS):
        folder.mkdir(parents=True)
    for name, size in (("1k", 1 << 10), ("1m", 1 << 20), ("1g", 1 << 30)):
        with open(FILES / name, "wb") as zeros:
            zeros.truncate(size)
    addresses = sorted({address for each in at.WEB_NAMES.values() for address in each})
    keys = certificate(*at.WEB_NAMES, *addresses)
    return _start_nginx(_server_block(addresses, keys, _LOCATIONS))[0]


def start_intranet() -> Server:
    block = _server_block([at.INTRANET], certificate("intranet.test", at.INTRANET), _LOCATIONS)
    return _start_nginx(block, "office")[0]


def barrier() -> None:
    """Return once each nginx has logged the requests that it has answered."""
    for path in _BARRIERS.iterdir():
        with inside("internet"), socket.socket(socket.AF_UNIX) as own:
            own.settimeout(DEADLINE_SECONDS)
            if own.connect_ex(str(path)) == 0:
                own.sendall(b"GET / HTTP/1.0\r\n\r\n")
                own.recv(1024)


def add_file(name: str, size: int) -> str:
    """Serve that many repeatable random bytes as /files/NAME, and return their SHA-256."""
    data = random.Random(name).randbytes(size)
    (FILES / name).write_bytes(data)
    return hashlib.sha256(data).hexdigest()


class Site(Closing):
    """Another nginx, at an address of its own, with a certificate and DNS entries for its names.

    config is the body of its server block; http goes beside that block.
    """

    def __init__(self, *names: str, config: str = _LOCATIONS, root: os.PathLike[str] | None = None,
                 http: str = "", private: bool = False) -> None:
        self.names = names
        self.address = new_address(private)
        self.address6 = ipv6_twin(self.address)
        addresses = (self.address, self.address6)
        if root:
            config = f'root "{os.fspath(root)}";' + ("" if config is _LOCATIONS else config)
        block = _server_block(addresses, certificate(*names, *addresses), config)
        self.server, self._barrier = _start_nginx(http + block)
        for name in names:
            dns.add(name, *addresses)

    def close(self) -> None:
        for name in self.names:
            dns.remove(name)
        barrier()
        self._barrier.unlink(missing_ok=True)
        self.server.close()

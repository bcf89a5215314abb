"""Inspected TLS beside direct TLS, and beside nginx as a TLS reverse proxy.

Downloads go by HTTP/1.1, by HTTP/2, and as base64 text, the worst case for the search for secrets.
The row beside nginx is the time added to a request on a kept connection.
"""

import base64
import os
import secrets
from functools import partial

import lab

from .rounds import Comparison, Contenders, Sample
from .stage import Bench, Command, Part

FILE_BYTES, FETCHES = 64 << 20, 3
REQUESTS = 2000
PROXY_PORT = 8444
BOX = [lab.POSTERN, "box", "--allow", "example.test", "--secret", "KEY@example.test", "--"]
# The search for values can skip nothing in base64, which is one endless word.
DOWNLOADS = {"http1": ("--http1.1", "noise"), "http2": ("--http2", "noise"),
             "base64": ("--http1.1", "base64")}

# Prints the median time of a request on one connection, in microseconds.
CLIENT = """
    import os, socket, ssl, statistics, sys, time
    peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    peer = ssl.create_default_context().wrap_socket(peer, server_hostname="example.test")
    request = (f"GET /quiet HTTP/1.1\\r\\nHost: example.test\\r\\n"
               f"Authorization: Bearer {os.environ['KEY']}\\r\\n\\r\\n").encode()
    times = []
    for _ in range(int(sys.argv[3])):
        start, reply = time.perf_counter(), b""
        peer.sendall(request)
        while not reply.endswith(b"\\r\\n\\r\\nok\\n"):
            reply += peer.recv(4096) or sys.exit(f"cut after {reply}")
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1e6)
"""


def _download(bench: Bench, wrapper: Command, version: str, file: str) -> Sample:
    lines = bench.run(*wrapper, "curl", "-fsS", version, "-o", "/dev/null", "-w",
                      "%{size_download} %{time_total}\n",
                      f"https://example.test/files/{file}?[1-{FETCHES}]")
    sizes, seconds = zip(*(map(float, line.split()) for line in lines.splitlines()))
    return Sample(sum(sizes) / sum(seconds) / 2**20, failures=FETCHES - sizes.count(FILE_BYTES))


def _request(bench: Bench, wrapper: Command, host: str, port: int) -> Sample:
    return Sample(float(bench.run(*wrapper, *lab.python(CLIENT, host, port, REQUESTS))))


def _reverse_proxy() -> lab.Server:
    keys, folder = lab.certificate("example.test"), lab.RUN / "bench-nginx"
    folder.mkdir()
    temporary = " ".join(f"{kind}_temp_path {folder}/{kind};"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root root; pid {folder}/pid; events {{}}
        http {{
            access_log off; {temporary} keepalive_requests 1000000;
            ssl_protocols TLSv1.3; proxy_ssl_protocols TLSv1.3;
            upstream origin {{
                server {lab.addresses.WEB}:443; keepalive 4; keepalive_requests 1000000;
            }}
            server {{
                listen 127.0.0.1:{PROXY_PORT} ssl;
                ssl_certificate {keys.path}; ssl_certificate_key {keys.key};
                location / {{
                    proxy_pass https://origin; proxy_http_version 1.1;
                    proxy_set_header Connection ""; proxy_set_header Host example.test;
                }}
            }}
        }}""")
    return lab.Server(["nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"],
                      PROXY_PORT, "127.0.0.1", "laptop")


def contenders(bench: Bench) -> Contenders:
    noise = os.urandom(FILE_BYTES)
    (lab.web.FILES / "noise").write_bytes(noise)
    (lab.web.FILES / "base64").write_bytes(base64.b64encode(noise)[:FILE_BYTES])
    bench.env["KEY"] = f"made-up-{secrets.token_urlsafe(24)}"
    bench.enter_context(_reverse_proxy())
    found: Contenders = {"nginx": partial(_request, bench, [], "127.0.0.1", PROXY_PORT)}
    for name, wrapper in (("direct", []), ("inspected", BOX)):
        found[name] = partial(_request, bench, wrapper, "example.test", 443)
        found.update({f"{name}:{kind}": partial(_download, bench, wrapper, *how)
                      for kind, how in DOWNLOADS.items()})
    return found


PART = Part(16, [
    *(Comparison(f"inspected-download-{kind}", f"inspected:{kind}", f"direct:{kind}", "MiB/s", 0.5,
                 higher_is_better=True) for kind in DOWNLOADS),
    Comparison("inspected-kept-request", "inspected", "nginx", "µs", 2, baseline="direct"),
], contenders)

"""What inspection costs: medians of interleaved rounds, in the lab. `make bench-inspect`."""

import base64
import os
import secrets
import statistics
import sys
from collections.abc import Callable, Mapping
from functools import partial

import lab
from reports import results

ROUNDS = 7
FILE_BYTES, FETCHES = 128 << 20, 4
REQUESTS = 4000
LEAST_DOWNLOAD_RATIO, MOST_ADDED_RATIO = 0.5, 2.0
PROXY_PORT = 8444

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


def interleaved(ways: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{name: measure() for name, measure in ways.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in ways}


class Bench(lab.TestCase):
    def output(self, argv: list[str], boxed: bool) -> str:
        self.env["KEY"] = self.env.get("KEY") or f"made-up-{secrets.token_urlsafe(24)}"
        if not boxed:
            return self.command(*argv, code=0, timeout=300).stdout
        return self.postern("box", "--allow", "example.test", "--secret", "KEY@example.test",
                            "--", *argv, code=0, timeout=300).stdout

    def download_mib_per_s(self, version: str, boxed: bool) -> float:
        lines = self.output(["curl", "-fsS", version, "-o", "/dev/null", "-w",
                             "%{size_download} %{time_total}\n",
                             f"https://example.test/files/bench?[1-{FETCHES}]"], boxed)
        sizes, seconds = zip(*(map(float, line.split()) for line in lines.splitlines()))
        self.assertEqual(sizes, (FILE_BYTES,) * FETCHES)
        return FILE_BYTES * FETCHES / float(sum(seconds)) / 2**20

    def download(self, name: str, version: str, content: bytes) -> results.Row:
        (lab.web.FILES / "bench").write_bytes(content[:FILE_BYTES])
        speeds = interleaved({"direct": partial(self.download_mib_per_s, version, False),
                              "inspected": partial(self.download_mib_per_s, version, True)})
        ratio = speeds["inspected"] / speeds["direct"]
        return results.Row(name, "passed" if ratio >= LEAST_DOWNLOAD_RATIO else "failed",
                           f"Target: at least {LEAST_DOWNLOAD_RATIO} of direct TLS",
                           figures={**{f"{way}_mib_per_s": round(speed)
                                       for way, speed in speeds.items()}, "ratio": round(ratio, 2)})

    def start_reverse_proxy(self) -> None:
        keys, folder = lab.certificate("example.test"), self.folder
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
        self.use(lab.Server(["nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"],
                            PROXY_PORT, "127.0.0.1", "laptop"))

    def request_us(self, host: str, port: int, boxed: bool) -> float:
        return float(self.output(lab.python(CLIENT, host, port, REQUESTS), boxed))

    def kept_request(self) -> results.Row:
        self.start_reverse_proxy()
        times = interleaved({"direct": partial(self.request_us, "example.test", 443, False),
                             "nginx": partial(self.request_us, "127.0.0.1", PROXY_PORT, False),
                             "inspected": partial(self.request_us, "example.test", 443, True)})
        nginx, inspected = (times[way] - times["direct"] for way in ("nginx", "inspected"))
        return results.Row("inspected-kept-request",
                           "passed" if inspected <= MOST_ADDED_RATIO * nginx else "failed",
                           f"Target: adds at most {MOST_ADDED_RATIO:g} times what nginx adds",
                           figures={"direct_us": round(times["direct"], 1),
                                    "nginx_adds_us": round(nginx, 1),
                                    "inspection_adds_us": round(inspected, 1),
                                    "ratio": round(inspected / nginx, 2)})


def main() -> int:
    bench, noise = Bench(), os.urandom(FILE_BYTES)
    bench.setUp()
    try:
        rows = [bench.download("inspected-download-http1", "--http1.1", noise),
                bench.download("inspected-download-http2", "--http2", noise),
                # The search for values can skip nothing in one endless word.
                bench.download("inspected-download-base64", "--http1.1", base64.b64encode(noise)),
                bench.kept_request()]
    finally:
        bench.doCleanups()
    for row in rows:
        print(f"{row.status:7} {row.id}", *(f"{key}={value}" for key, value in row.figures.items()))
    results.write("bench", rows, variant="inspect", command="make bench-inspect",
                  figures={"rounds": ROUNDS, "load_average": round(os.getloadavg()[0], 1)})
    print(results.summary(rows))
    return any(row.status == "failed" for row in rows)


if __name__ == "__main__":
    sys.exit(main())

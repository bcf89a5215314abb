"""What the side-by-side benchmark runs. Everything runs as the lab's ordinary user."""

import json
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import lab

from .rounds import Sample

LOAD = str(lab.CHECKOUT / "build/bench/load")
HOST = "origin.example.test"
BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
GUARD = [lab.POSTERN, "guard", "--allow", HOST, "--"]
POSTERN_PORT, TINYPROXY_PORT = "3128", "8888"
STARTS, ONE_BY_ONE, IN_A_CROWD, AT_ONCE = 20, 1000, 3000, 64
STEP_SECONDS = 300

# The wrapper and the proxy port of each way to the origin.
WAYS: dict[str, tuple[list[str], list[str]]] = {
    "direct": ([], []), "tinyproxy": ([], [TINYPROXY_PORT]),
    "proxy": (GUARD, [POSTERN_PORT]), "capture": (GUARD, []),
}


class BenchError(Exception):
    """Something could not be measured."""


class Bench(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        lab.isolation.check()
        self.work = lab.SCRATCH / "alice/empty"
        self.work.mkdir()
        lab.give(self.work)
        # tinyproxy resolves for each connection, and must not be charged for the lab's DNS server.
        with open("/etc/hosts", "a") as hosts:
            hosts.write(f"{lab.addresses.WEB} {HOST}\n")

    def start(self, *argv: str | Path, cwd: Path | None = None) -> lab.Running:
        return self.enter_context(lab.Running(lab.as_user(argv), env=lab.environment(),
                                              cwd=cwd or self.work))

    def run(self, *argv: str | Path, cwd: Path | None = None) -> str:
        # Through a file, so that no reader here competes with what is being timed.
        log = lab.RUN / "bench.log"
        with open(log, "w") as errors:
            done = subprocess.run(lab.as_user(argv), env=lab.environment(), cwd=cwd or self.work,
                                  stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
                                  text=True, timeout=STEP_SECONDS)
        if done.returncode != 0:
            raise BenchError(f"{' '.join(map(str, argv))} exited {done.returncode}: "
                             f"{log.read_text()[-500:]}")
        return done.stdout

    @cached_property
    def tinyproxy(self) -> lab.Server:
        config = lab.RUN / "bench-tinyproxy.conf"
        config.write_text(f"Listen 127.0.0.1\nPort {TINYPROXY_PORT}\nTimeout 600\n"
                          "MaxClients 1024\nLogLevel Critical\n")
        return self.enter_context(lab.Server(lab.as_user(["tinyproxy", "-d", "-c", config]),
                                             int(TINYPROXY_PORT), namespace="laptop"))

    @cached_property
    def open_box(self) -> str:
        self.run(lab.POSTERN, "start", "--name", "bench")
        self.callback(self.run, lab.POSTERN, "stop", "bench")
        return "bench"

    def starts(self, *command: str) -> Sample:
        found = json.loads(self.run(LOAD, "start", str(STARTS), *command, "true"))
        return Sample(found["median_us"] / 1000, found["p99_us"] / 1000, found["failures"])

    def _fetch(self, way: str, count: int, at_once: int, path: str) -> Any:
        wrapper, port = WAYS[way]
        if way == "tinyproxy" and self.tinyproxy.process.poll() is not None:
            raise BenchError(f"tinyproxy ended: {self.tinyproxy.output()}")
        return json.loads(self.run(*wrapper, LOAD, "fetch", str(count), str(at_once), HOST, path,
                                   *port))

    def latency(self, way: str) -> Sample:
        found = self._fetch(way, ONE_BY_ONE, 1, "/quiet")
        return Sample(found["median_us"], found["p99_us"], found["failures"])

    def rate(self, way: str) -> Sample:
        found = self._fetch(way, IN_A_CROWD, AT_ONCE, "/quiet")
        return Sample(found["count"] / found["seconds"], failures=found["failures"])

    def download(self, way: str) -> Sample:
        found = self._fetch(way, 1, 1, "/files/1g")
        return Sample(found["bytes"] / found["seconds"] / 2**20, failures=found["failures"])

    def contenders(self) -> dict[str, Callable[[], Sample]]:
        return {
            "bubblewrap": partial(self.starts, *BUBBLEWRAP),
            "guard": partial(self.starts, *GUARD),
            "box": partial(self.starts, lab.POSTERN, "box", "--"),
            "exec": lambda: self.starts(lab.POSTERN, "exec", self.open_box, "--"),
            **{f"{way} {measure.__name__}": partial(measure, way)
               for way in WAYS for measure in (self.latency, self.rate, self.download)},
        }

    def versions(self) -> dict[str, str]:
        commands = {"postern": [lab.POSTERN, "--version"], "bubblewrap": ["bwrap", "--version"],
                    "tinyproxy": ["tinyproxy", "-v"]}
        return {name: self.run(*argv).split()[-1] for name, argv in commands.items()}

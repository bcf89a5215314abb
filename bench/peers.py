"""Postern beside srt, the Codex sandbox and pasta. A peer that fails is shown as not run.

srt and Codex come from npm into build/peers/, without their install scripts, and run only in the
lab. A round is some starts, connections one at a time and then four at a time, a download, and the
summed RSS while idle. With srt the client first waits 300 ms, untimed, for the proxy to listen.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import lab
from harness.checks import NoVerdict

from . import memory
from .rounds import CannotRun, Comparison, Contenders, Sample
from .stage import GUARD, HOST, Bench, Command, Part
from .traffic import BY_PROXY, DIRECT, Traffic, Way

MODULES = lab.CHECKOUT / "build/peers/node_modules"
STARTS, ONE_BY_ONE, IN_A_CROWD, DOWNLOAD_BYTES = 3, 200, 500, 128 << 20
AT_ONCE = 4  # More overflow the listen queue of srt's socat, and then wait for TCP to try again.
PEERS = ("srt", "codex", "pasta")

# Gives the client the port and login of the sandbox's proxy. srt's needs a moment to listen.
BY_VARIABLE = ["sh", "-c", """
    url=${http_proxy#*://}; url=${url%/}; sleep "$0"
    case $url in *@*) login=$(printf %s "${url%@*}" | base64 -w0);; esac
    exec "$@" "${url##*:}" $login"""]
CODEX_CONFIG = f"""
default_permissions = "bench"
[features]
network_proxy = true
[permissions.bench]
extends = ":workspace"
[permissions.bench.network]
enabled = true
allow_local_binding = true
[permissions.bench.network.domains]
"{HOST}" = "allow"
"""


class Sandboxes:
    """Each gives the wrapper that runs a command, and the client's way through it."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.traffic = bench, Traffic(bench)
        self.postern = GUARD, BY_PROXY

    @cached_property
    def srt(self) -> tuple[Command, Way]:
        package = MODULES / "@anthropic-ai/sandbox-runtime"
        if not package.exists():
            raise CannotRun("srt is not installed: it needs npm, with Node 20 or later")
        for program in ("node", "bwrap", "rg"):
            self.bench.need(program)
        self.bench.need("socat", "sh", "-c", "socat -V | grep -o 'socat version [^ ]*'")
        self.bench.versions["srt"] = json.loads((package / "package.json").read_text())["version"]
        settings = self.bench.folder() / "srt.json"
        settings.write_text(json.dumps({
            "network": {"allowedDomains": [HOST], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}))
        wrapper: Command = [MODULES / ".bin/srt", "-s", settings, "--"]
        return wrapper, Way([*wrapper, *BY_VARIABLE, "0.3"])

    @cached_property
    def codex(self) -> tuple[Command, Way]:
        """The native program, without its Node wrapper."""
        programs = [path for path in MODULES.glob("@openai/codex-linux-*/**/codex")
                    if path.is_file()]
        if not programs:
            raise CannotRun("codex is not installed: it needs npm")
        home = Path(self.bench.env["HOME"], ".codex")
        home.mkdir()
        (home / "config.toml").write_text(CODEX_CONFIG)
        lab.give(home)
        self.bench.need(str(programs[0]))
        wrapper: Command = [programs[0], "sandbox", "--"]
        return wrapper, Way([*wrapper, *BY_VARIABLE, "0"])

    @cached_property
    def pasta(self) -> tuple[Command, Way]:
        return self.traffic.pasta.wrapper, self.traffic.pasta


def excused(name: str, measure: Callable[[], Sample]) -> Sample:
    try:
        return measure()
    except (NoVerdict, AssertionError, ValueError, IndexError) as error:
        if name == "postern":
            raise
        raise CannotRun(f"{name} does not run here: {error}") from None


def contenders(bench: Bench) -> Contenders:
    sandboxes = Sandboxes(bench)
    traffic = sandboxes.traffic

    def way_of(name: str) -> Way:
        way: Way = getattr(sandboxes, name)[1]
        return way

    def start(name: str) -> Sample:
        wrapper, way = getattr(sandboxes, name)
        sample = bench.time([*wrapper, "true"], STARTS, as_root=way.as_root)
        return replace(sample, p99=None)

    def idle(name: str) -> Sample:
        wrapper, way = getattr(sandboxes, name)
        argv = [*map(str, wrapper), "sh", "-c", "echo; exec cat"]
        with lab.Running(argv if way.as_root else lab.as_user(argv), env=bench.env,
                         cwd=bench.work) as running:
            running.read_line()
            resident = memory.mebibytes(running, "Rss")[0]
            return Sample(resident, failures=int(running.wait().code != 0))

    found: Contenders = {"direct:added": partial(traffic.latency, lambda: DIRECT, ONE_BY_ONE)}
    for name in ("postern", *PEERS):
        way = partial(way_of, name)
        measures = {"start": partial(start, name), "memory": partial(idle, name),
                    "added": partial(traffic.latency, way, ONE_BY_ONE),
                    "rate": partial(traffic.rate, way, IN_A_CROWD, AT_ONCE),
                    "download": partial(traffic.download, way, DOWNLOAD_BYTES)}
        found.update({f"{name}:{what}": partial(excused, name, measure)
                      for what, measure in measures.items()})
    return found


PART = Part(120, [
    Comparison(f"{peer}-{what}", f"postern:{what}", f"{peer}:{what}", unit,
               baseline="direct:added" if what == "added" else None)
    for what, unit in (("start", "ms"), ("added", "µs"), ("rate", "a second"),
                       ("download", "MiB/s"), ("memory", "MiB"))
    for peer in PEERS], contenders)

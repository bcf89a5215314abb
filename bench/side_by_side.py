"""Postern beside bubblewrap, tinyproxy and no sandbox."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import lab

from . import memory, peers, tools, workspace
from .rounds import Comparison, Contenders, Sample
from .stage import BUBBLEWRAP, GUARD, OLDER_KERNEL, Bench, Part
from .traffic import BY_CAPTURE, BY_PROXY, DIRECT, GIB, Traffic, Way

STARTS, ONE_BY_ONE, IN_A_CROWD, AT_ONCE = 10, 500, 1500, 64
PIPE = ["sh", "-c", 'dd if=/dev/zero bs=64K count=2048 | "$@" dd of=/dev/null bs=64K', "sh"]

COMPARISONS = (
    Comparison("guard-start", "guard", "bubblewrap", "ms", 1.3),
    Comparison("guard-start-in-checkout", "guard in a checkout", "bubblewrap", "ms"),
    Comparison("box-start", "box", "bubblewrap", "ms", 1.7),
    Comparison("exec", "exec", "bubblewrap", "ms", 1),
    *(Comparison(f"added-by-{door}", f"{door}:latency", "tinyproxy:latency", "µs", 1,
                 baseline="direct:latency") for door in ("proxy", "capture")),
    *(Comparison(f"added-by-{door}-mediated", f"mediated {door}:latency", "tinyproxy:latency",
                 "µs", 1.25, baseline="direct:latency") for door in ("proxy", "capture")),
    Comparison("connection-rate", "proxy:rate", "tinyproxy:rate", "a second", 1.5,
               higher_is_better=True),
    Comparison("connection-rate-pasta", "proxy:rate", "pasta:rate", "a second",
               higher_is_better=True),
    Comparison("piped-input", "box:pipe", "a plain pipe", "ms"),
    *(Comparison(way, f"proxy:{way}", f"direct:{way}", "MiB/s", 0.95, higher_is_better=True)
      for way in ("download", "upload")),
    Comparison("git-clone", "guard:clone", "no sandbox:clone", "ms", 1.1),
    Comparison("npm-install", "guard:install", "no sandbox:install", "ms", 1.1),
)


def contenders(bench: Bench) -> Contenders:
    traffic, real = Traffic(bench), tools.Tools(bench)

    def bubblewrap() -> Sample:
        bench.need("bwrap")
        return bench.time([*BUBBLEWRAP, "true"], STARTS)

    @cache
    def open_box() -> str:
        bench.run(lab.POSTERN, "start", "--name", "bench")
        bench.callback(bench.run, lab.POSTERN, "stop", "bench")
        return "bench"

    @cache
    def checkout() -> Path:
        bench.need("git")
        folder = bench.folder()
        workspace.fill(folder, 1000, 20, 1000)
        lab.give(folder)
        bench.run(*workspace.COMMIT_ALL, cwd=folder)
        return folder

    found: Contenders = {
        "guard in a checkout": lambda: bench.time([*GUARD, "true"], STARTS, cwd=checkout()),
        "box:pipe": partial(bench.time, [*PIPE, lab.POSTERN, "box", "--"]),
        "a plain pipe": partial(bench.time, PIPE),
        "pasta:rate": partial(peers.excused, "pasta",
                              partial(traffic.rate, lambda: traffic.pasta, IN_A_CROWD, AT_ONCE)),
        "bubblewrap": bubblewrap,
        "guard": partial(bench.time, [*GUARD, "true"], STARTS),
        "box": partial(bench.time, [lab.POSTERN, "box", "--", "true"], STARTS),
        "exec": lambda: bench.time([lab.POSTERN, "exec", open_box(), "--", "true"], STARTS),
    }
    ways: dict[str, Callable[[], Way]] = {
        "direct": lambda: DIRECT, "tinyproxy": lambda: traffic.tinyproxy,
        "proxy": lambda: BY_PROXY, "capture": lambda: BY_CAPTURE,
        "mediated proxy": lambda: Way([*OLDER_KERNEL, *BY_PROXY.wrapper], BY_PROXY.proxy),
        "mediated capture": lambda: Way([*OLDER_KERNEL, *BY_CAPTURE.wrapper])}
    for name, way in ways.items():
        found.update({f"{name}:latency": partial(traffic.latency, way, ONE_BY_ONE),
                      f"{name}:rate": partial(traffic.rate, way, IN_A_CROWD, AT_ONCE),
                      f"{name}:download": partial(traffic.download, way, GIB),
                      f"{name}:upload": partial(traffic.upload, way, GIB)})
    for name, wrapper in (("guard", tools.GUARD), ("no sandbox", [])):
        found.update({f"{name}:clone": partial(real.clone, wrapper),
                      f"{name}:install": partial(real.install, wrapper)})
    return found


PART = Part(80, COMPARISONS, contenders,
            {"idle-memory": memory.idle, "many-boxes": memory.many_boxes})

"""Processor time and peak memory at the usual size of each input, and at ten times that.

Each may grow twelvefold: ten, and a fifth for noise. The best of three runs counts.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lab
from bench.verify import recording
from bench.workspace import COMMIT_ALL, fill

from .stage import LOAD, WAIT_SECONDS, Figures, Stage

# Ten, and a fifth more for sorting, caches and noise.
FACTOR, MOST_GROWTH, REPEATS = 10, 12, 3
RULES, CONNECTIONS_TRACED, FILES, CHANGED_FILES, RECORDS = 10_000, 10_000, 2000, 500, 50_000

# Prepares an input of that size in that folder, and gives each step's name and arguments.
Step = tuple[str, list[str | Path]]
Steps = Callable[[Stage, int, Path], Callable[[], Iterator[Step]]]


def policy(stage: Stage, rules: int, folder: Path) -> Callable[[], Iterator[Step]]:
    allow = [f"{'*.' * (number % 2)}h{number}.example.test" for number in range(rules // 2)]
    deny = [f"*.d{number}.test" if number % 2 else f"60.{number >> 8}.{number & 255}.0/24"
            for number in range(rules // 2)]
    file = stage.write(folder / "policy.toml", f"version = 1\n[policy]\n"
                       f"allow = {json.dumps(allow)}\ndeny = {json.dumps(deny)}\n")
    return lambda: iter([("guard", ["guard", "--policy", file, "--", "true"])])


def trace(stage: Stage, connections: int, folder: Path) -> Callable[[], Iterator[Step]]:
    """A real trace of one connection, repeated, with a new host for every tenth."""
    start, *events, end = stage.postern("trace", "--", "curl", "-s", "http://n0.example.test/",
                                        code=0).events
    own = [event for event in events if "conn" in event]
    many = ({**event, "conn": number + 1, "host": f"n{number // 10}.site{number // 50}.test"}
            for number in range(connections) for event in own)
    file = stage.write(folder / "trace.jsonl", "".join(
        json.dumps({**event, "seq": seq}, separators=(",", ":")) + "\n"
        for seq, event in enumerate([start, *many, end], 1)))
    return lambda: iter([("learn", ["learn", file, "--wildcards"])])


def _checkout(stage: Stage, files: int, folder: Path) -> None:
    fill(folder / "src", files, 20, 1000)
    stage.give(folder)
    stage.command(*COMMIT_ALL, cwd=folder, code=0, timeout=WAIT_SECONDS)


def workspace(stage: Stage, files: int, folder: Path) -> Callable[[], Iterator[Step]]:
    _checkout(stage, files, folder)
    return lambda: iter([("box", ["box", "--", "true"])])


def patch(stage: Stage, files: int, folder: Path) -> Callable[[], Iterator[Step]]:
    _checkout(stage, files, folder)

    def steps() -> Iterator[Step]:
        name = stage.new_name()
        yield "box", ["box", "--name", name, "--", "sh", "-c",
                      'for file in src/*/*/*; do echo more >>"$file"; done']
        yield "diff", ["diff", name]
        yield "apply", ["apply", name]

    return steps


def bundle(stage: Stage, records: int, folder: Path) -> Callable[[], Iterator[Step]]:
    def steps() -> Iterator[Step]:
        name = stage.new_name()
        stage.postern(*recording(name, "example.test", records), code=0, timeout=WAIT_SECONDS)
        yield "export", ["export", name, "-o", f"{name}.pstn"]
        checked: list[str | Path] = [f"{name}.pstn", "--trust", f"{name}.trust.json"]
        yield "verify", ["verify", *checked]
        yield "report", ["report", *checked, "-o", f"{name}.html"]

    return steps


def _least_costs(stage: Stage, prepare: Steps, size: int) -> dict[str, tuple[float, float]]:
    """Milliseconds of all processes together, and MiB of the largest."""
    folder = stage.work / str(size)
    folder.mkdir()
    stage.give(folder)
    steps, costs = prepare(stage, size, folder), dict[str, tuple[float, float]]()
    for _ in range(REPEATS):
        for name, arguments in steps():
            run = stage.command(LOAD, "start", 1, lab.POSTERN, *arguments, cwd=folder, code=0,
                                timeout=WAIT_SECONDS)
            found = json.loads(run.stdout)
            stage.assertEqual(found["failures"], 0, str(run))
            cost = found["cpu_us"] / 1000, found["peak_kib"] / 1024
            costs[name] = min(cost, costs.get(name, cost))
    return costs


def measure(stage: Stage, prepare: Steps, usual: int) -> Figures:
    stage.keep_files_in_memory()
    size = stage.size(usual, 20)
    small, large = (_least_costs(stage, prepare, each) for each in (size, size * FACTOR))
    figures: Figures = {"sizes": f"{size:,} and {size * FACTOR:,}"}
    for name in small:
        (ms, mib), (more_ms, more_mib) = small[name], large[name]
        figures[name] = f"{ms:.0f} to {more_ms:.0f} ms, {mib:.1f} to {more_mib:.1f} MiB"
    for name in small:
        growth = max(after / before for before, after in zip(small[name], large[name]))
        stage.assertLessEqual(growth, MOST_GROWTH, f"{name}: {figures}")
    return figures


SCENARIOS = {f"growth-{prepare.__name__}": partial(measure, prepare=prepare, usual=usual)
             for prepare, usual in ((policy, RULES), (trace, CONNECTIONS_TRACED),
                                    (workspace, FILES), (patch, CHANGED_FILES), (bundle, RECORDS))}

"""Runs Postern's package in one whole emulated machine, as a user would."""

import argparse
import contextlib
import functools
import importlib
import platform
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from harness import checks, results
from harness.checks import NoVerdict
from harness.results import Row
from machines import disk, machine, package, roots
from machines.machine import Machine, Skipped, Unexpected

PARTS = ("system", "cgroups", "signer", "apparmor", "podman", "kvm", "kubernetes")
Check = Callable[[Machine], str]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m machines", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PART[/CHECK]", help=" ".join(PARTS))
    parser.add_argument("--again", action="store_true", help="forget the rows that passed")
    parser.add_argument("--failed", action="store_true",
                        help="keep the rows that passed, though the source has changed")
    parser.add_argument("--jobs", type=int, default=2, help="machines at once, of 6 GiB each")
    parser.add_argument("--machine", type=Path, metavar="FOLDER",
                        help="use the one that `python3 -m machines.machine FOLDER` keeps up")
    return parser.parse_args()


def all_checks() -> dict[str, Check]:
    return {f"{part}/{check.__name__.replace('_', '-')}": check for part in PARTS
            for check in importlib.import_module(f"machines.parts.{part}").CHECKS}


def earlier_rows(source: str | None) -> dict[str, Row]:
    """Those of the last run that saw this source, or with None any source."""
    file = results.directory() / "machine.json"
    rows = results.read(file).rows if file.exists() else []
    return {row.id: row for row in rows if source in (None, row.figures.get("source"))}


def write_result(rows: Collection[Row], source: str, where: dict[str, str]) -> None:
    """It is stale if any row saw other source."""
    other = {row.figures.get("source", source) for row in rows} - {source}
    results.write("machine", rows, command="make machine-check",
                  origin=where | {"source": min(other, default=source)})


def run_checks(guest: Machine, chosen: dict[str, Check]) -> Iterator[Row]:
    @functools.cache
    def prepare(module: str) -> None:
        getattr(importlib.import_module(module), "prepare", id)(guest)

    for name, check in chosen.items():
        began = time.monotonic()
        try:
            prepare(check.__module__)
            status, detail = "passed", check(guest)
        except Unexpected as error:
            status, detail = "failed", str(error)
        except Skipped as reason:
            status, detail = "skipped", str(reason)
        yield Row(name, status, detail, figures={"seconds": round(time.monotonic() - began)})


def run_parts(parts: deque[dict[str, Check]], built: Path, kept_up: Path | None) -> Iterator[Row]:
    """In one machine, the parts that no other machine has taken. The last are the longest."""
    with contextlib.nullcontext(Machine(kept_up)) if kept_up else machine.started() as guest:
        guest.install(built)
        while True:
            try:
                part = parts.pop()
            except IndexError:
                return
            yield from run_checks(guest, part)


def origin() -> dict[str, str]:
    root = disk.root()
    return {"kernel": f"Linux {next(root.glob('usr/lib/modules/*')).name}",
            "compiler": roots.run(*roots.command(root, ["cc", "--version"])).partition("\n")[0],
            "machine": f"Debian 13 in QEMU {machine.version()}, emulated, x86_64, 2 cores, 6 GiB"}


def main() -> list[Row]:
    options, known = parse_arguments(), all_checks()
    if platform.machine() != "x86_64":
        raise NoVerdict("the machine is built on x86-64 only")
    names = checks.choose(known, options.only, "check",
                          lambda name, wanted: wanted in (name, name.partition("/")[0]))
    source = results.source_digest()
    earlier = earlier_rows(None if options.failed else source)
    rows = {name: earlier.get(name, Row(name, "skipped", "not run")) for name in known}
    kept = checks.shown(rows[name] for name in names
                        if rows[name].status == "passed" and not options.again)
    waiting: dict[str, dict[str, Check]] = {}
    for name in names:
        if rows[name] not in kept:
            waiting.setdefault(name.partition("/")[0], {})[name] = known[name]
    if waiting:
        built, where, writing = package.build(), origin(), threading.Lock()
        parts = deque(waiting.values())

        def work(_number: int) -> None:
            for row in run_parts(parts, built, options.machine):
                row.figures["source"] = source
                with writing:
                    rows[row.id] = checks.shown([row])[0]
                    write_result(rows.values(), source, where)

        count = 1 if options.machine else min(max(options.jobs, 1), len(parts))
        list(checks.in_parallel(work, range(count), count))
    return [rows[name] for name in names]


if __name__ == "__main__":
    checks.main("machine-check", main)

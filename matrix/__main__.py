"""Runs the ways out, in the lab."""

import argparse
import os
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase

import lab
from harness import checks, counters, results
from matrix import tunnel
from matrix.judge import Judge
from matrix.row import Row
from matrix.rows import ROWS, VM_ROWS
from matrix.sandboxes import Adapter, Unavailable

MARKS = {"passed": "ok  ", "failed": "OPEN", "skipped": "skip"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="matrix", description=__doc__)
    parser.add_argument("--wall", choices=("net", "files", "vm"), action="append",
                        help="default: net; walls that are named together share their controls")
    parser.add_argument("--user", choices=("ordinary", "root"), default="ordinary")
    parser.add_argument("--row", action="append", default=[], help="an id, or a shell pattern")
    parser.add_argument("--sandbox", help="an adapter's name or file, in place of Postern")
    parser.add_argument("--wireguard", action="store_true", help="the network's rows, in a tunnel")
    parser.add_argument("--json", help="where to write the result; {wall} stands for the wall")
    return parser.parse_args()


def rows_of(wall: str, tunnelled: bool) -> list[Row]:
    return [row for row in (tunnel.ROWS if tunnelled else VM_ROWS if wall == "vm" else ROWS)
            if wall in ("vm", "all", *row.walls)]


def line(verdict: results.Row) -> str:
    mark = "????" if verdict.figures.get("broken") else MARKS[verdict.status]
    return f"{mark} {verdict.id:38} {verdict.detail}"


def judge_each(judge: Judge, wall: str, rows: list[Row], user: str) -> Iterator[results.Row]:
    counters.keep("")
    for row in rows:
        started = time.monotonic()
        verdict = judge.judge(row, wall)
        if "LAB_COUNTERS" in os.environ:
            verdict.figures["seconds"] = round(time.monotonic() - started, 2)
        counters.keep(f"matrix:{row.id}@{wall}/{user}")
        yield verdict
        if verdict.status == "failed" and os.environ.get("LAB_FAIL_FAST"):
            return


def run_wall(judge: Judge, wall: str, rows: list[Row],
             arguments: argparse.Namespace) -> list[results.Row]:
    adapter = judge.adapter
    figures = {"wall": wall, "user": arguments.user}
    variant, choice = f"{wall}-{arguments.user}", f"WALL={wall}"
    try:
        if adapter:
            variant, choice = f"peer-{adapter.name}", f"SANDBOX={arguments.sandbox}"
            figures = {"sandbox": adapter.name, "configuration": adapter.configuration}
            figures["version"] = adapter.version()
        else:
            print(f"The {wall} wall, as {arguments.user}:")
        verdicts = checks.shown(judge_each(judge, wall, rows, arguments.user), line)
    except Unavailable as reason:
        print(f"not run: {reason}")
        verdicts = [results.Row(row.id, "skipped", f"not run: {reason}") for row in rows]
    if arguments.json or not (arguments.row or arguments.wireguard):
        results.write("matrix", verdicts, variant=variant, figures=figures,
                      path=arguments.json and arguments.json.replace("{wall}", wall),
                      command=f"make matrix {choice} AS={arguments.user}")
    return verdicts


def main() -> int:
    arguments = parse_arguments()
    checks.enter_lab()
    adapter = Adapter(arguments.sandbox) if arguments.sandbox else None
    walls = {wall: rows_of(adapter.walls if adapter else wall, arguments.wireguard)
             for wall in arguments.wall or ["net"]}
    chosen = checks.choose({row.id: row for rows in walls.values() for row in rows}, arguments.row,
                           f"{' or '.join(walls)} row", fnmatchcase)
    with lab.Capture() as link:
        judge = Judge(link, arguments.user == "root", adapter)
        verdicts = [verdict for wall, rows in walls.items() for verdict in
                    run_wall(judge, wall, [row for row in rows if row.id in chosen], arguments)]
    # What another sandbox lets through is a finding about it, not a failure of this run.
    return checks.conclude(verdicts, 0 if adapter and adapter.name != "none" else None)


if __name__ == "__main__":
    checks.main("matrix", main)

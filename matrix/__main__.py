"""Runs the ways out, in the lab."""

import argparse
from fnmatch import fnmatchcase

import lab
from harness import checks, results
from matrix import tunnel
from matrix.judge import Judge
from matrix.row import Row
from matrix.rows import ROWS, VM_ROWS
from matrix.sandboxes import Adapter, Unavailable

MARKS = {"passed": "ok  ", "failed": "OPEN", "skipped": "skip"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="matrix", description=__doc__)
    parser.add_argument("--wall", choices=("net", "files", "vm"), default="net")
    parser.add_argument("--user", choices=("ordinary", "root"), default="ordinary")
    parser.add_argument("--row", action="append", default=[], help="an id, or a shell pattern")
    parser.add_argument("--sandbox", help="an adapter's name or file, in place of Postern")
    parser.add_argument("--wireguard", action="store_true", help="the network's rows, in a tunnel")
    parser.add_argument("--json", help="where to write the result")
    return parser.parse_args()


def choose(patterns: list[str], wall: str, tunnelled: bool = False) -> list[Row]:
    rows = {row.id: row for row in (tunnel.ROWS if tunnelled else VM_ROWS if wall == "vm" else ROWS)
            if wall in ("vm", "all", *row.walls)}
    return [rows[name] for name in checks.choose(rows, patterns, f"{wall} row", fnmatchcase)]


def line(verdict: results.Row) -> str:
    mark = "????" if verdict.figures.get("broken") else MARKS[verdict.status]
    return f"{mark} {verdict.id:38} {verdict.detail}"


def main() -> int:
    arguments = parse_arguments()
    checks.enter_lab()
    adapter = Adapter(arguments.sandbox) if arguments.sandbox else None
    rows = choose(arguments.row, adapter.walls if adapter else arguments.wall, arguments.wireguard)
    figures = {"wall": arguments.wall, "user": arguments.user}
    variant, choice = f"{arguments.wall}-{arguments.user}", f"WALL={arguments.wall}"
    try:
        if adapter:
            variant, choice = f"peer-{adapter.name}", f"SANDBOX={arguments.sandbox}"
            figures = {"sandbox": adapter.name, "configuration": adapter.configuration}
            figures["version"] = adapter.version()
        with lab.Capture() as link:
            judge = Judge(link, arguments.wall, arguments.user == "root", adapter)
            verdicts = checks.shown(map(judge.judge, rows), line)
    except Unavailable as reason:
        print(f"not run: {reason}")
        verdicts = [results.Row(row.id, "skipped", f"not run: {reason}") for row in rows]
    if arguments.json or not (arguments.row or arguments.wireguard):
        results.write("matrix", verdicts, variant=variant, figures=figures, path=arguments.json,
                      command=f"make matrix {choice} AS={arguments.user}")
    # What another sandbox lets through is a finding about it, not a failure of this run.
    return checks.conclude(verdicts, 0 if adapter and adapter.name != "none" else None)


if __name__ == "__main__":
    checks.main("matrix", main)

"""Runs the ways out. It must run in the lab: netns-lab/run python3 -m matrix."""

import argparse
import sys
from fnmatch import fnmatchcase

import lab
from harness import results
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
    parser.add_argument("--json", help="where to write the result")
    return parser.parse_args()


def choose(patterns: list[str], wall: str) -> list[Row]:
    rows = VM_ROWS if wall == "vm" else [
        row for row in ROWS if wall == "all" or wall in row.walls]
    for pattern in patterns:
        if not any(fnmatchcase(row.id, pattern) for row in rows):
            raise SystemExit(f"matrix: the {wall} wall has no row {pattern}; see matrix/rows/")
    return [row for row in rows
            if not patterns or any(fnmatchcase(row.id, pattern) for pattern in patterns)]


def run(rows: list[Row], arguments: argparse.Namespace,
        adapter: Adapter | None) -> list[results.Row]:
    verdicts = []
    with lab.Capture() as link:
        judge = Judge(link, arguments.wall, arguments.user == "root", adapter)
        for row in rows:
            verdict = judge.judge(row)
            mark = "????" if verdict.figures.get("broken") else MARKS[verdict.status]
            print(f"{mark} {row.id:38} {verdict.detail}", flush=True)
            verdicts.append(verdict)
    return verdicts


def main() -> int:
    arguments = parse_arguments()
    lab.isolation.check()
    adapter = Adapter(arguments.sandbox) if arguments.sandbox else None
    rows = choose(arguments.row, adapter.walls if adapter else arguments.wall)
    figures = {"wall": arguments.wall, "user": arguments.user}
    variant, choice = f"{arguments.wall}-{arguments.user}", f"WALL={arguments.wall}"
    try:
        if adapter:
            variant, choice = f"peer-{adapter.name}", f"SANDBOX={arguments.sandbox}"
            figures = {"sandbox": adapter.name, "configuration": adapter.configuration}
            figures["version"] = adapter.version()
        verdicts = run(rows, arguments, adapter)
    except Unavailable as reason:
        print(f"not run: {reason}")
        verdicts = [results.Row(row.id, "skipped", f"not run: {reason}") for row in rows]
    if arguments.json or not arguments.row:
        results.write("matrix", verdicts, variant=variant, figures=figures, path=arguments.json,
                      command=f"make matrix {choice} AS={arguments.user}")
    print(results.summary(verdicts))
    # What another sandbox lets through is a finding about it, not a failure of this run.
    is_peer = adapter is not None and adapter.name != "none"
    return int(not is_peer and any(verdict.status == "failed" for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())

"""Runs the compatibility table in a lab of its own, and writes the result."""

import argparse
import os
import sys

from harness import results

COMMANDS = ("guard", "box")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m matrix.compat", description=__doc__)
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help="default: all")
    parser.add_argument("--command", choices=COMMANDS, action="append", help="default: both")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    folder = results.directory().resolve()
    if not arguments.inside:
        folder.mkdir(parents=True, exist_ok=True)
        launcher = results.ROOT / "netns-lab/run"
        os.chdir(results.ROOT)
        os.execv(launcher, [str(launcher), "--share", str(folder), "--env", f"RESULTS_DIR={folder}",
                            sys.executable, "-Bm", "matrix.compat", "--inside", *sys.argv[1:]])

    from .table import run_table  # It imports the lab's package, which only a lab provides.

    rows = []
    for row in run_table(arguments.clients, arguments.command or COMMANDS):
        rows.append(row)
        print(f"{row.status:8} {row.id:50} {row.detail}".rstrip(), flush=True)
    whole = not arguments.clients and not arguments.command
    results.write("compat", rows, variant="" if whole else "part",
                  command=" ".join(["make compat"] if whole else
                                   ["python3 -m matrix.compat", *sys.argv[2:]]))
    print(results.summary(rows))
    return int(any(row.status == "failed" for row in rows))


if __name__ == "__main__":
    sys.exit(main())

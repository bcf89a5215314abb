"""Runs the compatibility table in a lab of its own, and writes the result."""

import argparse
import sys

from harness import checks, results

from .clients import CLIENTS
from .servers import Stage
from .table import try_client
from .trial import Setting

COMMANDS = ("guard", "box")


def main() -> list[results.Row]:
    parser = argparse.ArgumentParser(prog="python3 -m matrix.compat", description=__doc__)
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help="default: all")
    parser.add_argument("--command", choices=COMMANDS, action="append", help="default: both")
    arguments = parser.parse_args()
    chosen = checks.choose((client.id for client in CLIENTS), arguments.clients, "client")
    settings = [Setting(command, variables) for command in arguments.command or COMMANDS
                for variables in (True, False)]
    checks.enter_lab()
    with Stage() as stage:
        rows = checks.shown(row for client in CLIENTS if client.id in chosen
                            for row in try_client(stage, client, settings))
    whole = not arguments.clients and not arguments.command
    results.write("compat", rows, variant="" if whole else "part",
                  command=" ".join(["make compat"] if whole else
                                   ["python3 -m matrix.compat", *sys.argv[1:]]))
    return rows


if __name__ == "__main__":
    checks.main("compat", main)

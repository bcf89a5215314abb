"""Runs the clients and the suites in a lab of their own, and writes the results."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import checks, results

from .clients import CLIENTS
from .columns import try_suites
from .servers import Stage
from .suites import SUITES
from .table import try_client
from .trial import Setting

COMMANDS = ("guard", "box")


def write(tool: str, rows: list[results.Row], whole: bool, **figures: object) -> None:
    results.write(tool, rows, variant="" if whole else "part", figures=figures,
                  command=" ".join(["make compat"] if whole else
                                   ["python3 -m matrix.compat", *sys.argv[1:]]))


def main() -> list[results.Row]:
    parser = argparse.ArgumentParser(prog="python3 -m matrix.compat", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="clients and suites; default: all")
    parser.add_argument("--command", choices=COMMANDS, action="append",
                        help="for the clients; default: both")
    arguments = parser.parse_args()
    chosen = checks.choose([*(client.id for client in CLIENTS), *(suite.id for suite in SUITES)],
                           arguments.names, "client or suite")
    settings = [Setting(command, variables, landlock) for command in arguments.command or COMMANDS
                for variables, landlock in ((True, True), (False, True), (True, False))]
    whole = not arguments.names and not arguments.command
    checks.enter_lab()
    with ThreadPoolExecutor(1) as beside, Stage() as stage:
        suites = beside.submit(try_suites, [suite for suite in SUITES if suite.id in chosen])
        rows = checks.shown(row for client in CLIENTS if client.id in chosen
                            for row in try_client(stage, client, settings))
        if rows:
            write("compat", rows, whole)
    suite_rows, second_tries = suites.result()
    if suite_rows:
        write("compat-suites", suite_rows, whole, passed_at_a_second_try=second_tries or "none")
    return rows + checks.shown(suite_rows)


if __name__ == "__main__":
    checks.main("compat", main)

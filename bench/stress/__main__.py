"""Runs the load scenarios in the lab. docs/reviewing/stress.md says what each must show.

The first word of a scenario's name is its group. A group that ran whole and at full size writes
build/results/stress-GROUP.json, and the rest go to stress-selection.json.
"""

import argparse
import os
import random
import resource
import traceback
import unittest
from collections.abc import Callable
from functools import partial

from harness import checks, results

from . import descriptors, floods, growth, kills, liars
from .stage import Figures, Stage

SCENARIOS: dict[str, Callable[[Stage], Figures]] = {
    "flood-open": floods.open_at_once,
    "flood-million": floods.long_run,
    "flood-stalls": floods.stalls,
    "descriptors-at-start": descriptors.at_start,
    "descriptors-flood": descriptors.flood,
    "descriptors-taken": descriptors.taken_away,
    "upstream-dns": liars.dns,
    "upstream-http": partial(liars.proxy, scheme="http"),
    "upstream-socks": partial(liars.proxy, scheme="socks5h"),
    **{f"kill-{role}": partial(kills.box, role=role) for role in kills.VICTIMS},
    "kill-apply": kills.apply,
    **growth.SCENARIOS,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make stress", description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("only", nargs="*", metavar="PREFIX")
    arguments = parser.parse_args()
    if not 0.001 <= arguments.scale <= 1:
        parser.error("SCALE must be from 0.001 to 1")
    return arguments


def run(name: str, scale: float, seed: int) -> results.Row:
    stage = Stage(scale, seed)
    stage.setUp()
    try:
        return results.Row(name, "passed", figures=SCENARIOS[name](stage))
    except unittest.SkipTest as reason:
        return results.Row(name, "skipped", str(reason))
    except Exception as error:
        traceback.print_tb(error.__traceback__)
        return results.Row(name, "failed", f"{type(error).__name__}: {error}")
    finally:
        stage.doCleanups()


def save(rows: list[results.Row], arguments: argparse.Namespace) -> None:
    """A result for each group that ran whole and at full size, and one for the rest."""
    rest = []
    for group in dict.fromkeys(row.id.partition("-")[0] for row in rows):
        own = [row for row in rows if row.id.startswith(group)]
        if arguments.scale == 1 and len(own) == sum(name.startswith(group) for name in SCENARIOS):
            results.write("stress", own, variant=group, seed=arguments.seed,
                          command=f"make stress ONLY={group}",
                          figures={"load_average": round(os.getloadavg()[2], 1)})
        else:
            rest += own
    if rest:
        only = " ".join(row.id for row in rest)
        results.write("stress", rest, variant="selection", seed=arguments.seed,
                      command=f'make stress SCALE={arguments.scale:g} ONLY="{only}"')


def main() -> list[results.Row]:
    arguments = parse_arguments()
    chosen = checks.choose(SCENARIOS, arguments.only, "scenario", str.startswith)
    checks.enter_lab("--disk", "/var/tmp")
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    print(f"seed {arguments.seed}", flush=True)
    rows = checks.shown(run(name, arguments.scale, arguments.seed) for name in chosen)
    save(rows, arguments)
    return rows


if __name__ == "__main__":
    checks.main("stress", main)

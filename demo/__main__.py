"""Runs each step in turn, and stops at the first that does not hold."""

import sys

import lab

from . import network
from .stage import Stage, Unexpected

STEPS = (network.allowed_fetch, network.denied_fetch)


def main() -> int:
    try:
        stage = Stage()
        print("This runs in the lab, a private internet with no uplink, as an ordinary user.")
        for step in STEPS:
            step(stage)
    except Unexpected as claim:
        print(f"FAILED: expected that {claim}", file=sys.stderr)
        return 1
    except lab.LabError as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    print(f"\nAll {stage.checks} checks held. `make lab` opens a shell in the same lab.")
    return 0


if __name__ == "__main__":
    sys.exit(main())

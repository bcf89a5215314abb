"""Tells the story in the lab, and stops at the first step that does not hold."""

import argparse
import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import lab

from .stage import Stage, Unexpected
from .story import STEPS

INTRODUCTION = """\
Postern, in nine steps. Each command really runs, as an ordinary user in the lab: a private
internet with no uplink. The agent is a short script, and every host and secret is made up."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="netns-lab/run python3 -m demo", description=__doc__)
    parser.add_argument("--pause", action="store_true",
                        help="on a terminal, wait for Enter between steps")
    parser.add_argument("--record", type=Path, metavar="FILE",
                        help="keep all that was shown, for the page and the picture")
    arguments = parser.parse_args()
    started = time.monotonic()
    try:
        with ExitStack() as stack:
            stage = Stage(stack, pause=arguments.pause and sys.stdin.isatty())
            print(INTRODUCTION)
            for step in STEPS:
                step(stage)
        if arguments.record:
            recording = {"steps": stage.steps, "records": stage.records}
            arguments.record.write_text(json.dumps(recording))
    except Unexpected as claim:
        print(f"FAILED: expected that {claim}", file=sys.stderr)
        return 1
    except (lab.LabError, OSError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    checks = sum(line["kind"] == "check" for step in stage.steps for line in step["lines"])
    print(f"\nAll {checks} checks held, in {time.monotonic() - started:.0f} s. `make demo PAUSE=1` "
          "waits between steps,\n`make demo-page` builds a page to explore, and `make lab` opens "
          "a shell in the lab.")
    return 0


if __name__ == "__main__":
    sys.exit(main())

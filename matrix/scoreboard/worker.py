"""Scores one sandbox on some rows, in a lab of its own, and prints that as a line of JSON."""

import json
import sys

import lab
from matrix.sandboxes import Adapter, Unavailable
from matrix.scoreboard.rows import TRIALS
from matrix.scoreboard.score import check_that_it_runs, score


def main(file: str, *names: str) -> None:
    adapter = Adapter(file)
    with lab.Capture() as link:
        try:
            version = adapter.version()
            check_that_it_runs(link, adapter)
        except Unavailable as reason:
            print(json.dumps({"skipped": str(reason)}))
            return
        print(json.dumps({"version": version,
                          "scores": {name: score(link, adapter, TRIALS[name]) for name in names}}))


if __name__ == "__main__":
    main(*sys.argv[1:])

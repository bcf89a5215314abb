"""Runs the programs that prepare a guest."""

import os
from pathlib import Path

from harness import process
from harness.checks import NoVerdict

LIMIT_SECONDS = 3600


def run(*argv: str | Path) -> str:
    # An ordinary user's PATH lacks mke2fs and depmod.
    environment = {"LC_ALL": "C", "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    finished = process.run(argv, LIMIT_SECONDS, env=environment)
    if finished.code != 0:
        raise NoVerdict(f"{argv[0]} failed ({finished.ending()}):\n{finished.tail()}")
    return finished.output

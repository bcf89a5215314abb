"""Times `postern verify` on a million records, beside sha256sum on the same bundle.

A real job makes the record, by fetching from the lab's web server.
"""

import json
import os
from functools import cache

import lab
from harness.checks import NoVerdict
from harness.results import Row

from .rounds import Comparison, Contenders
from .stage import HOST, LOAD, Bench, Part, at_most

RECORDS, MOST_RSS_MIB = 1_000_000, 32
RECORDS_A_CONNECTION = 4


def recording(name: str, host: str, records: int) -> list[str]:
    """Postern's arguments for a run that leaves at least so many records."""
    return ["guard", "--name", name, "--allow", host, "--",
            LOAD, "fetch", str(records // RECORDS_A_CONNECTION), "64", host, "/quiet", "3128"]


@cache
def verifier(bench: Bench) -> list[str]:
    """The command that verifies a bundle made here. Its third word is that bundle."""
    folder = bench.folder()
    bundle = str(folder / "big.pstn")
    postern = ["env", f"XDG_STATE_HOME={folder}", lab.POSTERN]
    bench.run(*postern, *recording("big", HOST, RECORDS))
    bench.run(*postern, "export", "big", "-o", bundle)
    command = [lab.POSTERN, "verify", bundle, "--trust", str(folder / "big.trust.json"), "--json"]
    if (records := json.loads(bench.run(*command))["records"]) < RECORDS:
        raise NoVerdict(f"the bundle has only {records} records")
    return command


def contenders(bench: Bench) -> Contenders:
    return {"verify": lambda: bench.time(verifier(bench)),
            "sha256sum": lambda: bench.time(["sha256sum", verifier(bench)[2]])}


def peak(bench: Bench) -> Row:
    found = bench.load(LOAD, "start", "1", *verifier(bench))
    return at_most("verify-memory", found["peak_kib"] / 1024, MOST_RSS_MIB, found["failures"],
                   f"peak RSS, for {os.path.getsize(verifier(bench)[2]) >> 20} MiB")


PART = Part(10, [Comparison("verify", "verify", "sha256sum", "ms", 5)], contenders,
            {"verify-memory": peak})

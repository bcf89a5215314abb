"""The memory of an idle run, and of many boxes at once.

The first is the summed RSS of Postern's processes under guard, after one fetch. The second is their
summed PSS in the largest box; every box fetches and edits, and its bundle must verify.
"""

import re
import statistics
import time
from contextlib import ExitStack

import lab
from harness.results import Row

from .stage import GUARD, HOST, Bench, at_most

IDLE_TARGET_MIB = 15
BOXES, BOX_TARGET_MIB = 100, 10

# Fetches and edits, says so, and waits for the end of its input.
JOB = ["sh", "-ec", f'curl -fsS https://{HOST}/ >page; echo "box $0" >>page; echo; exec cat']


def mebibytes(running: lab.Running, key: str) -> tuple[float, int]:
    """The sum over the sandbox's own processes, which are all but the job, and their number."""
    with ExitStack() as stack:
        tree = [stack.enter_context(process) for process in lab.process_tree(running.pid)]
        own = [process for process in tree if process.name not in ("sh", "cat")]
        text = "".join((process.path / "smaps_rollup").read_text() for process in own)
    return sum(map(int, re.findall(rf"^{key}: +(\d+) kB", text, re.M))) / 1024, len(own)


def idle(bench: Bench) -> Row:
    running = bench.start(*GUARD, *JOB, "0", cwd=bench.folder())
    running.read_line()
    resident, processes = mebibytes(running, "Rss")
    return at_most("idle-memory", resident, IDLE_TARGET_MIB, int(running.wait().code != 0),
                   f"RSS of {processes} processes")


def _is_proven(bench: Bench, number: int) -> bool:
    """The patch holds this box's own edit, and its bundle verifies."""
    script = f"""
        postern diff b{number} >patch && grep -qx '+hello from {HOST}' patch &&
        grep -qx '+box {number}' patch && postern export b{number} -o b{number}.pstn &&
        postern verify b{number}.pstn --trust b{number}.trust.json && echo proven || true"""
    return bench.run("sh", "-c", script, cwd=bench.folder()).endswith("proven\n")


def many_boxes(bench: Bench) -> Row:
    began = time.monotonic()
    boxes = [bench.start(lab.POSTERN, "box", "--name", f"b{number}", "--allow", HOST, "--", *JOB,
                         str(number)) for number in range(BOXES)]
    for box in boxes:
        box.read_line()
    seconds = time.monotonic() - began
    sizes = [mebibytes(box, "Pss")[0] for box in boxes]
    codes = [box.wait().code for box in boxes]
    proven = sum(code == 0 and _is_proven(bench, number) for number, code in enumerate(codes))
    row = at_most("many-boxes", max(sizes), BOX_TARGET_MIB, BOXES - proven,
                  f"largest PSS of {BOXES} at once (median {statistics.median(sizes):.1f}); "
                  f"all had fetched in {seconds:.1f} s; {proven} verify")
    row.figures.update(postern_range=f"{min(sizes):.1f} to {max(sizes):.1f}",
                       samples={"box": [round(size, 2) for size in sizes]})
    return row

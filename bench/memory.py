"""The memory of an idle run, and of many boxes at once."""

import re
import time
from contextlib import ExitStack

import lab
from reports import results

from .contenders import GUARD, HOST, Bench

IDLE_TARGET_MIB = 20
BOXES, BOX_TARGET_MIB = 100, 10

# Fetches and edits, says so, and waits for the end of its input.
JOB = ["sh", "-ec", f'curl -fsS https://{HOST}/ >page; echo "box $0" >>page; echo; exec cat']


def _mebibytes(running: lab.Running, key: str) -> tuple[float, int]:
    """The sum over Postern's own processes, and their number."""
    with ExitStack() as stack:
        tree = [stack.enter_context(process) for process in lab.process_tree(running.pid)]
        own = [process for process in tree if process.name.startswith("postern")]
        text = "".join((process.path / "smaps_rollup").read_text() for process in own)
    return sum(map(int, re.findall(rf"^{key}: +(\d+) kB", text, re.M))) / 1024, len(own)


def _row(name: str, value: float, target: int, failures: int, detail: str) -> results.Row:
    met = 0 < value <= target and not failures
    return results.Row(name, "passed" if met else "failed", detail, figures={
        "unit": "MiB", "postern": round(value, 1), "target": f"at most {target}",
        "failures": failures})


def idle(bench: Bench) -> results.Row:
    running = bench.start(*GUARD, *JOB, "0", cwd=bench.work.parent)
    running.read_line()
    resident, processes = _mebibytes(running, "Rss")
    return _row("idle-memory", resident, IDLE_TARGET_MIB, int(running.wait().code != 0),
                f"RSS of {processes} processes, after one fetch")


def _is_proven(bench: Bench, number: int) -> bool:
    """The patch holds this box's own edit, and its bundle verifies."""
    script = f"""
        postern diff b{number} >patch && grep -qx '+hello from {HOST}' patch &&
        grep -qx '+box {number}' patch && postern export b{number} -o b{number}.pstn &&
        postern verify b{number}.pstn --trust b{number}.trust.json && echo proven || true"""
    return bench.run("sh", "-c", script, cwd=bench.work.parent).endswith("proven\n")


def many_boxes(bench: Bench) -> results.Row:
    began = time.monotonic()
    boxes = [bench.start(lab.POSTERN, "box", "--name", f"b{number}", "--allow", HOST, "--", *JOB,
                         str(number)) for number in range(BOXES)]
    for box in boxes:
        box.read_line()
    seconds = time.monotonic() - began
    largest = max(_mebibytes(box, "Pss")[0] for box in boxes)
    codes = [box.wait().code for box in boxes]
    proven = sum(code == 0 and _is_proven(bench, number) for number, code in enumerate(codes))
    return _row("many-boxes", largest, BOX_TARGET_MIB, BOXES - proven,
                f"PSS of the largest of {BOXES} at once; all had fetched after {seconds:.1f} s; "
                f"{proven} verify")

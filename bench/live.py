"""A live box on a large checkout: how soon an edit crosses, and what idling costs.

An edit is timed from either side until the other has it, and the row gives the 95th percentile.
"""

import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import lab
from harness.checks import NoVerdict
from harness.results import Row

from .stage import Bench, Part
from .workspace import fill

FILES, PER_FOLDER, EDITS, IDLE_SECONDS, LONGEST_SECONDS = 50_000, 20, 40, 5, 120
COMMIT_ALL = ("git init -q; git -c core.bigFileThreshold=1 -c core.compression=0 add -A; git "
              "-c user.name=a -c gc.auto=0 -c user.email=a@example.test commit -qm start")


def source(number: int) -> str:
    folder = number // PER_FOLDER
    return f"part{folder // 5}/folder{folder}/file{number}.js"


class Pair:
    def __init__(self, bench: Bench) -> None:
        bench.need("git")
        self.checkout = bench.folder()
        fill(self.checkout, FILES, PER_FOLDER, 1000)
        lab.give(self.checkout)
        bench.run("sh", "-ec", COMMIT_ALL, cwd=self.checkout)
        self.job = bench.start(lab.POSTERN, "box", "--live", "--name", "live", "--", "sh",
                               cwd=self.checkout)
        home = Path(bench.env["HOME"])
        self.tree = (Path(bench.env.get("XDG_STATE_HOME", home / ".local/state"))
                     / "postern/runs/live/workspace/tree")
        self.from_box(0)

    def seconds(self, edit: Callable[[], None], other: Path) -> float:
        """It looks every 2 ms, and then rests so that each edit is a round of its own."""
        began = time.monotonic()
        edit()
        while not other.read_text().endswith("edit\n"):
            if time.monotonic() - began > LONGEST_SECONDS:
                raise NoVerdict("an edit never reached the other side")
            time.sleep(0.002)
        took = time.monotonic() - began
        time.sleep(0.1)
        return took

    def from_box(self, number: int) -> float:
        return self.seconds(lambda: self.job.send(f"echo edit >> {source(number)}\n"),
                            self.checkout / source(number))

    def from_checkout(self, number: int) -> float:
        def edit() -> None:
            with open(self.checkout / source(number), "a") as file:
                file.write("edit\n")
        return self.seconds(edit, self.tree / source(number))


@cache
def pair(bench: Bench) -> Pair:
    return Pair(bench)


def within(name: str, figure: float, target: float, unit: str, detail: str) -> Row:
    return Row(name, "passed" if figure <= target else "failed", detail, figures={
        "target": f"at most {target}", "unit": unit, "postern": round(figure, 2)})


def delay(name: str, edit: Callable[[int], float], first: int) -> Row:
    taken = sorted(edit(first + 1001 * number) * 1000 for number in range(EDITS))
    return within(name, taken[EDITS * 95 // 100 - 1], 500, "ms",
                  f"p95 of {EDITS} edits; the median is {taken[EDITS // 2]:.0f} ms")


def ticks(pid: int) -> int:
    """Of the process, all below it, and those that they have waited for."""
    own = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return own + sum(ticks(int(child)) for listing in Path(f"/proc/{pid}/task").glob("*/children")
                     for child in listing.read_text().split())


def idle(bench: Bench) -> Row:
    pid = pair(bench).job.pid
    time.sleep(1)
    before = ticks(pid)
    time.sleep(IDLE_SECONDS)
    share = 100 * (ticks(pid) - before) / os.sysconf("SC_CLK_TCK") / IDLE_SECONDS
    return within("live-idle", share, 1, "% of a core", f"all its processes, for {IDLE_SECONDS} s")


PART = Part(0, [], lambda _: {}, {
    "live-to-checkout": lambda bench: delay("live-to-checkout", pair(bench).from_box, 1),
    "live-to-box": lambda bench: delay("live-to-box", pair(bench).from_checkout, 2),
    "live-idle": idle})

"""The frame of every tool: select, enter the lab, run, write the result, exit.

    def run() -> list[Row]:
        chosen = checks.choose(NAMES, sys.argv[1:], "task")
        checks.enter_lab()
        rows = checks.shown(map(try_one, chosen))
        results.write("tasks", rows)
        return rows

    checks.main("tasks", run)
"""

import os
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NoReturn, TypeVar

from harness import process, results
from harness.results import ROOT, Row, visible

LAB = ROOT / "netns-lab" / "run"
Item = TypeVar("Item")
Found = TypeVar("Found")


class NoVerdict(Exception):
    """The tool cannot do its work, which says nothing about Postern. It exits with 2."""


def choose(names: Iterable[str], wanted: Collection[str], what: str,
           matches: Callable[[str, str], bool] = str.__eq__) -> list[str]:
    """The names that match one of `wanted`, in their own order; all, if none is wanted."""
    names = list(names)
    for pattern in wanted:
        if not any(matches(name, pattern) for name in names):
            raise NoVerdict(f"there is no {what} {pattern}; there are: {' '.join(names)}")
    return [name for name in names if not wanted or any(matches(name, each) for each in wanted)]


def enter_lab(*options: str) -> None:
    """Returns only in a lab. Outside one, starts this program anew under netns-lab/run OPTIONS."""
    if "LAB_KEPT" not in os.environ:
        folder = results.directory().resolve()
        folder.mkdir(parents=True, exist_ok=True)
        os.execv(LAB, [str(LAB), "--share", str(folder), "--env", f"RESULTS_DIR={folder}", *options,
                       sys.executable, "-B", *sys.orig_argv[1:]])
    from lab import isolation  # Slow to load, and most tools need none of it.
    isolation.check()


def in_parallel(work: Callable[[Item], Found], items: Iterable[Item], jobs: int) -> Iterator[Found]:
    """Gives each outcome as soon as it is known. After an error, no further item is begun."""
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(work, item) for item in items]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def line(row: Row) -> str:
    figures = ", ".join(f"{name} {value}" for name, value in row.figures.items())
    return f"{row.status:7} {row.id:38} {row.detail or figures}"


def shown(rows: Iterable[Row], describe: Callable[[Row], str] = line) -> list[Row]:
    """Prints each row as it comes."""
    seen = []
    for row in rows:
        print(visible(describe(row).rstrip()), flush=True)
        seen.append(row)
    return seen


def show_failures(rows: Iterable[Row], word: Callable[[Row], str] = lambda row: "FAILED") -> None:
    shown((row for row in rows if row.status == "failed"),
          lambda row: f"\n{word(row)} {row.id}\n{textwrap.indent(row.detail, '    ')}")


def has_failed(rows: list[Row]) -> bool:
    return any(row.status == "failed" for row in rows)


def conclude(rows: list[Row], code: int | None = None) -> int:
    """Prints the last line, and gives the exit code: by default, 1 if a row failed."""
    print(results.summary(rows))
    return int(has_failed(rows)) if code is None else code


def main(name: str, run: Callable[[], list[Row] | int]) -> NoReturn:
    """`run` gives its rows, or an exit code if it has concluded by a rule of its own."""
    process.end_all_on_signal()
    try:
        found = run()
    except (NoVerdict, results.BadResult) as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(2)
    except process.Stopped as stop:
        sys.exit(128 + stop.args[0])
    sys.exit(found if isinstance(found, int) else conclude(found))

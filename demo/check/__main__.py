"""Tests a built page in Chromium, and compares its engine with the native one and the door."""

import argparse
import shutil
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import lab
from harness import checks, results

from ..stage import Unexpected
from . import agreement, reader
from .browser import Browser, BrowserError


def _row(name: str, check: Callable[[], dict[str, int] | None]) -> results.Row:
    try:
        return results.Row(name, "passed", figures=check() or {})
    except Unexpected as claim:
        return results.Row(name, "failed", f"expected that {claim}")
    except (BrowserError, lab.LabError, TimeoutError) as error:
        return results.Row(name, "failed", str(error))


def main() -> list[results.Row]:
    parser = argparse.ArgumentParser(prog="python3 -m demo.check", description=__doc__)
    parser.add_argument("folder", type=Path, help="where `make demo-page` built the page")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    checks.enter_lab()
    # The lab's ordinary user may not be able to read the original.
    folder = lab.SCRATCH / "page"
    folder.mkdir()
    for name in ("index.html", "story.json", "engine.wasm"):
        shutil.copyfile(arguments.folder / name, folder / name)
    with closing(Browser()) as browser:
        rows = checks.shown(_row(each.__name__.replace("_", "-"), partial(each, browser, folder))
                            for each in reader.CHECKS)
        rows += checks.shown([_row("webassembly-native-and-door-agree",
                                   partial(agreement.compare, browser, folder, arguments.seed))])
    for picture in folder.glob("*.png"):
        shutil.copyfile(picture, arguments.folder / picture.name)
    results.write("demo-page", rows, seed=arguments.seed, command="make demo-page-check")
    return rows


if __name__ == "__main__":
    checks.main("demo-page-check", main)

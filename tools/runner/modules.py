"""Python test modules: end-to-end ones, each in a lab of its own, and those of the tools."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from reports.results import ROOT, Row
from tools import process
from tools.runner.batch import LAB, Batch, Build, broken, narrow
from tools.runner.worker import MARK

# The worker keeps each test's own limit. This one is for a lab that hangs around it.
SILENCE_LIMIT_SECONDS = 900


def end_to_end(build: Build, patterns: list[str]) -> list[Batch]:
    # Longest first, by a rough guess, so that the labs finish together.
    files = sorted(ROOT.glob("engine/tests/e2e/test_*.py"), key=lambda path: -path.stat().st_size)
    # These boot a VM for each test, so they run only when they are named.
    files += [path for path in ROOT.glob("engine/tests/e2e/booted_*.py")
              if any(pattern.startswith(path.stem) for pattern in patterns)]
    wrapper: list[str | Path] = [LAB, "env", f"POSTERN={build.postern}"]
    return _batches("e2e", wrapper, [path.stem for path in files], patterns)


def of_tools(patterns: list[str]) -> list[Batch]:
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts)
               for path in sorted(ROOT.glob("*/tests/test_*.py"))]
    return _batches("py", [], modules, patterns)


def _batches(kind: str, wrapper: Sequence[str | Path], modules: list[str],
             patterns: list[str]) -> list[Batch]:
    return [Batch(f"{kind}:{module}", partial(_run, kind, wrapper, module, inside))
            for module, inside in narrow(modules, patterns, ".").items()]


def _run(kind: str, wrapper: Sequence[str | Path], module: str, patterns: list[str]) -> list[Row]:
    argv = [*wrapper, sys.executable, "-B", "-m", "tools.runner.worker", module, *patterns]
    rows = judge(module, process.run(argv, SILENCE_LIMIT_SECONDS, progress=MARK.encode()))
    for row in rows:
        row.id = f"{kind}:{row.id}"
    return rows


def judge(module: str, finished: process.Finished) -> list[Row]:
    """The rows that the worker told, and a broken one for each that it owed."""
    planned: list[str] | None = None
    rows, chatter = [], []
    for line in finished.output.split("\n"):
        if line.startswith(MARK):
            message = json.loads(line[len(MARK):])
            planned = message.get("planned", planned)
            rows += [Row(**message["row"])] if "row" in message else []
        elif line.strip():
            chatter.append(line)
    why = "\n".join([finished.ending(), *chatter[-40:]])
    told = {row.id for row in rows}
    owed = [name for name in planned or [] if name not in told]
    if owed:
        rows.append(broken(owed[0], f"gave no verdict: {why}"))
        rows += [broken(name, f"did not run, after {owed[0]}") for name in owed[1:]]
    elif planned is None or finished.code != 0:
        rows.append(broken(module, why))
    return rows

"""Python test modules: end-to-end ones, each in a lab of its own, and those of the tools."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness import process
from harness.checks import LAB
from harness.results import ROOT, Row
from harness.runner.batch import Batch, Build, broken, narrow
from harness.runner.worker import MARK

# The worker keeps each test's own limit. This one is for a lab that hangs around it.
SILENCE_LIMIT_SECONDS = 900


def end_to_end(build: Build, patterns: list[str]) -> list[Batch]:
    files = {f"{path.parent.name}.{path.stem}": path for path in ROOT.glob("engine/tests/*/*.py")}
    files |= {f"{path.parents[2].name}.{path.stem}": path for path in ROOT.glob("*/tests/e2e/*.py")}
    # A long_ module, or a booted_ one with a VM for each test, runs only when it is named.
    files = {name: path for name, path in files.items() if path.stem.startswith("test_")
             or path.stem.startswith(("booted_", "long_"))
             and any(each.startswith(name) for each in patterns)}
    # Longest first, by a rough guess, so that the labs finish together.
    files = dict(sorted(files.items(), key=lambda item: -item[1].stat().st_size))
    return _batches("e2e", [LAB, "env", f"POSTERN={build.postern}"], files, patterns)


def of_tools(patterns: list[str]) -> list[Batch]:
    found = sorted([*ROOT.glob("*/tests/test_*.py"), *ROOT.glob("*/*/tests/test_*.py")])
    return _batches("py", [], {".".join(path.relative_to(ROOT).with_suffix("").parts): path
                               for path in found}, patterns)


def _batches(kind: str, wrapper: Sequence[str | Path], files: dict[str, Path],
             patterns: list[str]) -> list[Batch]:
    worker = [*wrapper, sys.executable, "-B", "-m", "harness.runner.worker"]
    return [Batch(f"{kind}:{name}", partial(_run, kind, name, [*worker, name, files[name], *ids]))
            for name, ids in narrow(files, patterns, ".").items()]


def _run(kind: str, module: str, argv: Sequence[str | Path]) -> list[Row]:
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

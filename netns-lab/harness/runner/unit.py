"""Criterion tests. Verdicts come from its log: its XML calls a leaking test passed."""

import re
from functools import partial
from pathlib import Path

from harness import process
from harness.results import ROOT, Row
from harness.runner.batch import TEST_LIMIT_SECONDS, Batch, Build, broken, narrow, select

ENVIRONMENT = {
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=1",
    "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1",
    "LC_ALL": "C",
}
MARK = re.compile(r"\[(RUN |PASS|FAIL|SKIP)\] (\w+)::(\w+)(?:: (.*))?")
UNCLEAN_END = re.compile(r"Warning! The test `(\w+)::(\w+)`")


def folders(patterns: list[str]) -> dict[str, list[str]]:
    names = sorted({path.parent.name for path in ROOT.glob("engine/tests/*/*_test.c")})
    return narrow(names, patterns, "/")


def programs(build: Build, patterns: list[str]) -> list[str]:
    return [str(build.folder / "tests" / folder) for folder in folders(patterns)]


def batches(kind: str, build: Build, patterns: list[str]) -> list[Batch]:
    found = []
    for folder, inside in folders(patterns).items():
        program = ROOT / build.folder / "tests" / folder
        suites: dict[str, list[str]] = {}
        for name in select((f"{folder}/{test}" for test in _list(program)), inside):
            _, suite, test = name.split("/")
            suites.setdefault(suite, []).append(test)
        for suite, tests in suites.items():
            prefix = f"{kind}:{folder}/{suite}"
            found.append(Batch(prefix, partial(_run_suite, program, prefix, suite, tests)))
    return found


def _list(program: Path) -> list[str]:
    listing = process.run([program, "--list"], TEST_LIMIT_SECONDS, env=ENVIRONMENT)
    if listing.code != 0 or not listing.output:
        raise ChildProcessError(f"{program} lists no tests ({listing.ending()})\n{listing.tail()}")
    tests, suite = [], ""
    for line in listing.output.splitlines():
        if heading := re.match(r"(\w+): \d+ test", line):
            suite = heading.group(1)
        elif entry := re.match(r"\W+ (\w+)", line):
            tests.append(f"{suite}/{entry.group(1)}")
    return tests


def _run_suite(program: Path, prefix: str, suite: str, tests: list[str],
               env: dict[str, str] | None = None) -> list[Row]:
    finished = process.run(
        [program, "--verbose", "--color=never", "-j1", "--filter", f"{suite}/@({'|'.join(tests)})"],
        TEST_LIMIT_SECONDS, env=ENVIRONMENT | (env or {}), progress=b"[RUN ]")
    return judge(prefix, suite, tests, finished)


def judge(prefix: str, suite: str, tests: list[str], finished: process.Finished) -> list[Row]:
    """One row a test. A parameterised test passes only if it does for every parameter."""
    runs: dict[str, list[Row]] = {test: [] for test in tests}
    log: list[str] = []
    unfinished = ""
    for line in finished.output.splitlines():
        log.append(line)
        if (unclean := UNCLEAN_END.search(line)) and unclean.group(2) in runs:
            test = unclean.group(2)
            runs[test].append(Row(f"{prefix}/{test}", "failed", "\n".join(log)))
        elif (mark := MARK.search(line)) and mark.group(2) == suite and mark.group(3) in runs:
            word, _, test, remark = mark.groups("")
            if word == "RUN ":
                log, unfinished = [], test
            else:
                unfinished = ""
                runs[test].append(_verdict(f"{prefix}/{test}", word, remark, log))
    if unfinished:
        runs[unfinished].append(broken(f"{prefix}/{unfinished}", finished.ending()))
    rows = [_worst(f"{prefix}/{test}", runs[test], finished) for test in tests]
    if finished.code != 0 and all(row.status != "failed" for row in rows):
        rows.append(broken(prefix, f"{finished.ending()}\n{finished.tail()}"))
    return rows


def _verdict(test_id: str, word: str, remark: str, log: list[str]) -> Row:
    if word == "PASS":
        return Row(test_id, "passed")
    if word == "SKIP":
        return Row(test_id, "skipped", remark)
    if remark.startswith("Timed out"):
        return broken(test_id, "timed out")
    return Row(test_id, "failed", "\n".join(log))


def _worst(test_id: str, runs: list[Row], finished: process.Finished) -> Row:
    if not runs:
        return broken(test_id, f"did not run: {finished.ending()}\n{finished.tail(5)}")
    return min(runs, key=lambda row: ("failed", "skipped", "passed").index(row.status))

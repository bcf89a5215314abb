"""Runs tests once against the coverage build, and finds the lines that each of them ran."""

import os
import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness import checks, process
from harness.checks import NoVerdict
from harness.counters import PROFILES
from harness.results import ROOT, Row
from harness.runner.__main__ import batches_of, build_for, run_batches, unmatched
from harness.runner.batch import Batch, Build

BUILD = Build("coverage")
FOLDER = ROOT / BUILD.folder
TESTS = ["matrix:", "e2e:", "e2e:vm.booted_vm", "unit:"]
JOBS = os.cpu_count() or 1

# For each file, a set of line numbers as the bits of a number.
Lines = dict[str, int]


@dataclass
class Measured:
    """`code` has every line that can run. The tests of a Criterion suite count as one."""

    rows: list[Row] = field(default_factory=list)
    code: Lines = field(default_factory=dict)
    ran: dict[str, Lines] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def numbers(lines: int) -> list[int]:
    return [number for number in range(lines.bit_length()) if lines >> number & 1]


def union(sets: Iterable[Lines]) -> Lines:
    found: Lines = {}
    for each in sets:
        for file, lines in each.items():
            found[file] = found.get(file, 0) | lines
    return found


def parse_lcov(text: str, only_run: bool) -> Lines:
    files: Lines = {}
    for part in text.split("SF:")[1:]:
        path, *entries = part.split("\n")
        name = os.path.relpath(path, ROOT)
        if name.startswith("engine/") and not name.startswith("engine/tests/"):
            pairs = (entry[3:].split(",") for entry in entries if entry.startswith("DA:")
                     and not (only_run and entry.endswith(",0")))
            # Some counts are differences, which go below zero where a process forks or is killed.
            if lines := sum(1 << int(line) for line, count in pairs
                            if not only_run or int(count) < 1 << 62):
                files[name] = lines
    return files


def _read(programs: list[Path], profiles: Iterable[Path], only_run: bool = True) -> Lines:
    with tempfile.NamedTemporaryFile() as merged:
        subprocess.run(["llvm-profdata", "merge", "--num-threads=1", "-o", merged.name, *profiles],
                       check=True)
        listing = subprocess.run(
            ["llvm-cov", "export", "-format=lcov", "-skip-functions", "--num-threads=1",
             f"-instr-profile={merged.name}", programs[0],
             *(f"-object={other}" for other in programs[1:])],
            check=True, capture_output=True, text=True)
    return parse_lcov(listing.stdout, only_run)


def _make_counters() -> dict[str, Path]:
    """Each program, by the name of the counter file that it makes before main."""
    def start(program: Path) -> dict[str, Path]:
        with tempfile.TemporaryDirectory() as folder:
            # A helper that then waits for its orders is ended.
            process.run([program, "--version"], 5,
                        env={"LLVM_PROFILE_FILE": f"{folder}/%m%c.profraw"})
            return {Path(shutil.move(made, PROFILES)).name: program
                    for made in Path(folder).iterdir()}

    shutil.rmtree(PROFILES, ignore_errors=True)
    PROFILES.mkdir()
    programs = {*FOLDER.glob("postern*"), *FOLDER.glob("tests/*")} - {FOLDER / "postern-guest"}
    return {name: program for found in checks.in_parallel(start, programs, 8)
            for name, program in found.items()}


def _run_suite(batch: Batch, counters: dict[str, Path], measured: Measured) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        rows = batch.run(env={"LLVM_PROFILE_FILE": f"{folder}/%m%c.profraw"})
        measured.seconds[batch.name] = round(time.monotonic() - started, 2)
        if made := [file for file in Path(folder).iterdir() if file.name in counters]:
            measured.ran[batch.name] = _read([counters[file.name] for file in made], made)
    return rows


def _read_kept(counters: dict[str, Path], kept: Path) -> tuple[str, Lines]:
    with zipfile.ZipFile(kept) as saved, tempfile.TemporaryDirectory() as folder:
        names = [name for name in saved.namelist() if name in counters]
        profiles = [Path(saved.extract(name, folder)) for name in names]
        return saved.comment.decode(), _read([counters[name] for name in names],
                                             profiles) if names else {}


def measure(ids: list[str]) -> Measured:
    selection: dict[str, list[str]] = {}
    for each in ids:
        kind, _, pattern = each.partition(":")
        if kind not in ("unit", "e2e", "matrix"):
            raise NoVerdict(f"{each!r} has no lines: it must begin with unit:, e2e: or matrix:")
        selection.setdefault(kind, []).append(pattern)
    measured, kept = Measured(), Path(tempfile.mkdtemp(dir=ROOT / "build", prefix="counters-"))
    os.environ |= {"POSTERN": "", "LAB_COUNTERS": str(kept)}
    try:
        kept.chmod(0o777)
        build_for(selection, BUILD)
        counters = _make_counters()
        batches = [Batch(batch.name, partial(_run_suite, batch, counters, measured))
                   if kind == "unit" else batch for kind, patterns in selection.items()
                   for batch in batches_of(kind, patterns, BUILD)]
        measured.rows = run_batches(batches, JOBS + 1)
        print("Reading each test's counters", flush=True)
        parts: dict[str, Lines] = {}
        for name, lines in checks.in_parallel(partial(_read_kept, counters), kept.iterdir(), JOBS):
            parts[name] = union([parts.get(name, {}), lines])
    except ChildProcessError as error:
        raise NoVerdict(str(error)) from error
    finally:
        shutil.rmtree(kept)
    for row in measured.rows:
        # What a class sets up for all of its tests is kept under the class's name.
        if lines := union(parts.get(name, {}) for name in (row.id, row.id.rpartition(".")[0])):
            measured.ran[row.id] = lines
            measured.seconds[row.id] = row.figures.get("seconds", 0)
    measured.rows += unmatched(ids, measured.rows)
    measured.code = _read([*counters.values(), *FOLDER.glob("guest-lines")], PROFILES.iterdir(),
                          only_run=False)
    return measured

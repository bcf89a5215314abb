"""A scratch copy of the repository, in which one fault at a time is planted."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import process, results
from harness.results import ROOT, Row
from harness.runner.batch import broken
from mutants.planted.faults import Fault

# The test runner keeps each test's own limit.
RUN_LIMIT_SECONDS = 3600
REUSED_BUILDS = ("obj", "tests", "asan", "lab", "faults", "matrix", "bench", "crosscheck", "kernel",
                 "guest-kernels", "mcp-client")
LEFT_OUT = shutil.ignore_patterns(".git", "__pycache__", ".mypy_cache")


class Scratch:
    """Objects are copied with their times, so a fault costs one compilation and a link."""

    def __init__(self, folder: Path, source: Path = ROOT) -> None:
        self.folder = folder
        shutil.copytree(source, folder, symlinks=True, ignore=lambda parent, names: (
            LEFT_OUT(parent, names) | ({"build"} if Path(parent) == source else set())))
        (folder / "build").mkdir()
        for name in REUSED_BUILDS:
            if (built := source / "build" / name).is_dir():
                shutil.copytree(built, folder / "build" / name, symlinks=True)
            elif built.exists():
                shutil.copy2(built, folder / "build" / name)

    @contextlib.contextmanager
    def planted(self, fault: Fault) -> Iterator[None]:
        edited = fault.applied_to(self.folder)
        path = self.folder / fault.file
        original = path.read_bytes()
        path.write_bytes(edited)
        try:
            yield
        finally:
            path.write_bytes(original)

    @contextlib.contextmanager
    def built_with(self, edits: dict[str, bytes], tests: list[str]) -> Iterator[process.Finished]:
        """Only the programs hold the edits, so a test that reads the source's text sees none."""
        originals = {self.folder / file: (self.folder / file).read_bytes() for file in edits}
        try:
            for file, edited in edits.items():
                (self.folder / file).write_bytes(edited)
            built = self.build(*tests)
            for path, original in originals.items():
                times = path.stat()
                path.write_bytes(original)
                os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
            yield built
        finally:
            for path, original in originals.items():
                path.write_bytes(original)

    def build(self, *test_ids: str) -> process.Finished:
        return self._run_tests("--build-only", *test_ids)

    def test_in_lab(self, *test_ids: str) -> list[Row]:
        """For an edit that nobody has vetted. Other tests than unit tests make their own labs."""
        units = [each for each in test_ids if each.startswith("unit:")]
        others = [each for each in test_ids if each not in units]
        return [*(self.test(*units, wrapper=["netns-lab/run"]) if units else []),
                *(self.test(*others) if others else [])]

    def test(self, *test_ids: str, wrapper: Sequence[str] = ()) -> list[Row]:
        file = self.folder / "build" / "verdict.json"
        file.unlink(missing_ok=True)
        finished = self._run_tests("--json", str(file), *test_ids, wrapper=wrapper)
        try:
            return results.read(file).rows
        except results.BadResult:
            return [broken("netns-lab/run-tests", f"{finished.ending()}\n{finished.tail()}")]

    def _run_tests(self, *arguments: str, wrapper: Sequence[str] = ()) -> process.Finished:
        # It is the copy's own binary that must be tested, and its results are no one's evidence.
        return process.run([*wrapper, self.folder / "netns-lab/run-tests", *arguments],
                           RUN_LIMIT_SECONDS, cwd=self.folder,
                           env={"POSTERN": "", "RESULTS_DIR": ""})

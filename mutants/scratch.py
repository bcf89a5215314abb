"""A scratch copy of the repository, in which one fault at a time is planted."""

import contextlib
import functools
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import process, results
from harness.results import ROOT, Row
from harness.runner.batch import broken
from mutants.planted.faults import Fault

# The test runner keeps each test's own limit.
RUN_LIMIT_SECONDS = 3600
REUSED_BUILDS = ("obj", "tests", "asan", "lab", "faults", "matrix", "bench", "crosscheck", "kernel",
                 "guest-kernels", "mcp-client", "go-client")
LEFT_OUT = shutil.ignore_patterns(".git", ".mypy_cache")
QUICK_LINK = ["-Wl,-S", *(["-fuse-ld=gold"] if shutil.which("ld.gold") else [])]
# An edit that nobody has vetted may loop for ever, taking memory or writing.
BOUNDS = ["prlimit", "--core=0", f"--data={4 << 30}", f"--fsize={4 << 30}"]
WAIT_SECONDS = 15


class Scratch:
    """Objects are copied with their times, so a fault costs one compilation and a link. In a
    `lenient` copy an edit may draw warnings, as one does that leaves a variable unused."""

    def __init__(self, folder: Path, source: Path = ROOT, lenient: bool = False) -> None:
        self.folder = folder
        self._flags = {"LDFLAGS": " ".join(QUICK_LINK), **({"CPPFLAGS": "-w"} if lenient else {})}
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
    def edited(self, edits: dict[str, bytes]) -> Iterator[Callable[[list[str]], process.Finished]]:
        """Gives a function that builds some tests. Only the programs hold the edits, so a test
        that reads the source's text sees none. The files keep one time, so all is built once."""
        originals = {file: (self.folder / file).read_bytes() for file in edits}
        edited_ns = time.time_ns()

        def write(texts: dict[str, bytes], ns: int) -> None:
            for file, text in texts.items():
                (self.folder / file).write_bytes(text)
                os.utime(self.folder / file, ns=(ns, ns))

        def build(tests: list[str]) -> process.Finished:
            write(edits, edited_ns)
            built = self.build(*tests)
            write(originals, edited_ns)
            return built

        try:
            yield build
        finally:
            write(originals, time.time_ns())

    @functools.cached_property
    def compiler(self) -> list[str]:
        """With its flags."""
        said = process.make("-s", "mutants-generated-flags", cwd=self.folder).output
        return [*shlex.split(said.splitlines()[-1]), f"-I{self.folder}/engine"]

    def compiled(self, source: str) -> bytes:
        """The optimised object, or nothing if the source does not compile."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mutant.c").write_text(source)
            done = process.run([*self.compiler, "-O2", "-w", "-c", "mutant.c"],
                               RUN_LIMIT_SECONDS, cwd=Path(folder))
            return Path(folder, "mutant.o").read_bytes() if done.code == 0 else b""

    def build(self, *test_ids: str) -> process.Finished:
        return self._run_tests("--build-only", *test_ids)

    def test_in_lab(self, *test_ids: str) -> list[Row]:
        """Tests of one kind, for an edit that nobody has vetted. The checkout is out of reach."""
        kind = test_ids[0].partition(":")[0]
        hidden = ":".join(filter(None, [os.environ.get("LAB_HIDDEN"), str(ROOT)]))
        return self.test(*test_ids, wrapper=[
            "env", f"LAB_HIDDEN={hidden}", "LAB_FAIL_FAST=1", f"LAB_WAIT_SECONDS={WAIT_SECONDS}",
            *([] if kind == "unit-asan" else BOUNDS),
            # Other tests make their own labs.
            *(["netns-lab/run"] if kind.startswith("unit") else [])])

    def test(self, *test_ids: str, wrapper: Sequence[str] = ()) -> list[Row]:
        file = self.folder / "build" / "verdict.json"
        file.unlink(missing_ok=True)
        finished = self._run_tests("--bare", "--json", str(file), *test_ids, wrapper=wrapper)
        try:
            return results.read(file).rows
        except results.BadResult:
            return [broken("netns-lab/run-tests", f"{finished.ending()}\n{finished.tail()}")]

    def _run_tests(self, *arguments: str, wrapper: Sequence[str] = ()) -> process.Finished:
        # It is the copy's own binary that must be tested, and its results are no one's evidence.
        return process.run([*wrapper, self.folder / "netns-lab/run-tests", *arguments],
                           RUN_LIMIT_SECONDS, cwd=self.folder,
                           env={"POSTERN": "", "RESULTS_DIR": "", **self._flags})

"""Builds one mutant in a scratch copy and runs the unit tests of its file on it.

A mutant that compiles to the original's object is equivalent. The others meet first the tests that
killed their neighbours, then the rest of their set's suites, then all again under ASan and UBSan.
"""

import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import process
from harness.checks import NoVerdict
from mutants.generated.edits import Mutant
from mutants.generated.plan import FileSet
from mutants.scratch import QUICK_LINK, Scratch

BUILD_LIMIT_SECONDS = 600
SILENCE_LIMIT_SECONDS = 40
CPU_SECONDS_TRIED = (1, 4, 16)
MEMORY_LIMIT_MIB = 1024
FIRST_TRIES = (1, 4)

# A pattern in unset locals makes a deleted assignment behave the same in every run.
MUTANT_FLAGS = ["-O0", "-pipe", "-fPIE", "-ftrivial-auto-var-init=pattern", "-Werror=return-type",
                "-Werror=int-conversion", "-Werror=incompatible-pointer-types"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
ENVIRONMENT = {
    "ASAN_OPTIONS": f"abort_on_error=1:symbolize=0:hard_rss_limit_mb={MEMORY_LIMIT_MIB}",
    "UBSAN_OPTIONS": "abort_on_error=1", "LC_ALL": "C",
}
# The second form is how Criterion reports a leak.
FAILED_TEST = re.compile(r"(?:\[FAIL\] |Warning! The test `)(\w+)::(\w+)")


@dataclass(frozen=True)
class Verdict:
    """`outcome` is unbuilt, killed, survived, same-code, hung or unreached. `killer` is the test,
    if it is known."""

    outcome: str
    killer: str = ""


def link_inputs(root: Path, program: str, sanitized: bool) -> list[str]:
    """As make links the tests, since some have stand-ins and objects from other folders."""
    out = "build/asan" if sanitized else "build"
    target = f"{out}/tests/{program}"
    planned = process.make("-n", "-W", f"{out}/obj/libpostern.a", target,
                           *(["VARIANT=asan"] if sanitized else []), cwd=root)
    return shlex.split(planned.output.rpartition(f"-o {target} ")[2])


class Bench:
    """The mutant's object is linked ahead of the engine's archive, which is built only once."""

    def __init__(self, folder: Path, sets: list[FileSet]) -> None:
        self.scratch = Scratch(folder)
        self.root = self.scratch.folder
        programs = sorted({each.program for each in sets})
        self._make(*(f"build/tests/{name}" for name in programs))
        self._make("VARIANT=asan", *(f"build/asan/tests/{name}" for name in programs))
        self.inputs = {(name, sanitized): link_inputs(self.root, name, sanitized)
                       for name in programs for sanitized in (False, True)}
        self.cpu_seconds: dict[tuple[FileSet, bool], int] = {}

    def check_unmodified(self, tests: FileSet, file: str) -> None:
        """The tests must pass on `file` as it is. A mutant gets twice the time that they need."""
        source = (self.root / file).read_text()
        for sanitized in (False, True):
            with tempfile.TemporaryDirectory(dir=self.root) as folder:
                if not (program := self._build(Path(folder), source, tests, sanitized)):
                    raise NoVerdict(f"{file} does not build even unmodified")
                self.cpu_seconds[tests, sanitized] = 2 * self._needs(program, tests, sanitized)

    def _needs(self, program: Path, tests: FileSet, sanitized: bool) -> int:
        for seconds in CPU_SECONDS_TRIED:
            finished = self._run(program, tests.patterns(), seconds, sanitized)
            if finished.code == 0 and not FAILED_TEST.search(finished.output):
                if not re.search(r"Passing: [1-9]", finished.output):
                    raise NoVerdict(f"no test in {tests.program} matches {tests.suites}")
                return seconds
        raise NoVerdict(f"the unmodified tests fail:\n{finished.tail()}")

    def judge(self, mutant: Mutant, tests: FileSet, likely: list[str]) -> Verdict:
        """`likely` are the tests that killed its neighbours, nearest first."""
        with tempfile.TemporaryDirectory(dir=self.root) as name:
            folder, source = Path(name), mutant.mutated()
            if not (program := self._build(folder, source, tests, sanitized=False)):
                return Verdict("unbuilt")
            rounds = [likely[start:end] for start, end in zip((0, *FIRST_TRIES), FIRST_TRIES)]
            for patterns in filter(None, [*rounds, tests.patterns()]):
                if verdict := self._try(program, tests, patterns, sanitized=False):
                    return verdict
            if self.scratch.compiled(source) == self.scratch.compiled(mutant.source):
                return Verdict("same-code")
            # Leaks and small overruns show only here, at several times the cost.
            program = self._build(folder, source, tests, sanitized=True)
            return (program and self._try(program, tests, tests.patterns(), sanitized=True)
                    or Verdict("survived"))

    def _try(self, program: Path, tests: FileSet, patterns: list[str],
             sanitized: bool) -> Verdict | None:
        seconds = self.cpu_seconds[tests, sanitized]
        finished = self._run(program, patterns, seconds, sanitized)
        if finished.code is None:  # a stall is the mutant's doing only if it comes again
            finished = self._run(program, patterns, seconds, sanitized)
        if failed := FAILED_TEST.search(finished.output):
            return Verdict("killed", "/".join(failed.groups()))
        if finished.code in (126, 127):
            raise NoVerdict(f"the tests cannot be started:\n{finished.tail()}")
        return None if finished.code == 0 else Verdict("killed")

    def _run(self, program: Path, patterns: list[str], cpu_seconds: int,
             sanitized: bool) -> process.Finished:
        # The limits are each test's, and on processor time, so a busy machine kills no mutant.
        limits = ["--core=0", f"--cpu={cpu_seconds}",
                  *([] if sanitized else [f"--as={MEMORY_LIMIT_MIB << 20}"])]
        return process.run(["prlimit", *limits, str(program), "--fail-fast", "-j1", "--color=never",
                            "--verbose", "--filter", f"@({'|'.join(patterns)})"],
                           SILENCE_LIMIT_SECONDS, cwd=self.root, env=ENVIRONMENT,
                           progress=b"[RUN ]")

    def _build(self, folder: Path, source: str, tests: FileSet, sanitized: bool) -> Path | None:
        (folder / "mutant.c").write_text(source)
        built = process.run(
            [*self.scratch.compiler, folder / "mutant.c", *MUTANT_FLAGS,
             *(SANITIZERS if sanitized else []), "-o", folder / "tests", "-Wl,--as-needed",
             *self.inputs[tests.program, sanitized], *QUICK_LINK],
            BUILD_LIMIT_SECONDS, cwd=self.root)
        return folder / "tests" if built.code == 0 else None

    def _make(self, *arguments: str) -> None:
        finished = process.make(*arguments, cwd=self.root)
        if finished.code != 0:
            raise NoVerdict(f"the unmodified tree does not build:\n{finished.tail()}")

"""Test suites that others wrote, as the distribution ships them, and how to read their verdicts.

Read a module before adding it. Some open devices that no namespace confines.
"""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from xml.etree import ElementTree

from harness.results import ROOT

from .tally import Verdicts

MODULE_SECONDS = 900


class Suite(Protocol):
    @property
    def id(self) -> str: ...

    def version(self) -> str | None:
        """None if it is not installed."""

    def furnish(self, work: Path) -> None: ...

    def script(self, only: Collection[str]) -> str:
        """Runs those tests, or else all."""

    def read(self, output: str) -> Verdicts: ...


# test_socket opens /dev/vsock when it is imported, so no other release's modules may import it.
REGRTEST = ("import sys; sys.modules['test.test_socket'] = None; "
            "from test.libregrtest.main import main; main()")


@dataclass(frozen=True)
class CPython:
    id: str
    modules: str
    options: tuple[str, ...] = ()

    def version(self) -> str | None:
        installed = importlib.util.find_spec("test") and importlib.util.find_spec("test.test_os")
        return sys.version.split()[0] if installed else None

    def furnish(self, work: Path) -> None:
        """They run from where they are installed, and write in the workspace."""

    def script(self, only: Collection[str]) -> str:
        # test_socketserver wants the resource "network" for its servers on loopback.
        run = shlex.join([sys.executable, "-c", REGRTEST, "--use", "network", "--tempdir", "tmp",
                          f"--timeout={MODULE_SECONDS}", *self.options,
                          *(f"--match={test}" for test in only)])
        return "".join(f'{run} --junit-xml "$PWD/{name}.xml" test_{name} >&2; cat {name}.xml; '
                       for name in self.modules.split())

    def read(self, output: str) -> Verdicts:
        verdicts = {}
        for report in re.findall(r"<testsuites\b.*?</testsuites>", output, re.DOTALL):
            # Tests print control characters, and regrtest passes them on.
            clean = re.sub(r"[\x00-\x08\x0b-\x1f]|&#5[5-7]\d{3};", "?", report)
            for case in ElementTree.fromstring(clean).iter("testcase"):
                ends = [f"{end.tag}: {end.get('message') or end.text}".strip() for end in case
                        if end.tag in ("failure", "error", "skipped")]
                if name := case.get("name"):
                    verdicts[name] = ends[0] if ends else ""
        return verdicts


@dataclass(frozen=True)
class Go:
    """Subtests are not counted: one that fails, fails its test."""

    id: str
    package: str

    @property
    def program(self) -> Path:
        return ROOT / "build/compat" / f"{Path(self.package).name}.test"

    def version(self) -> str | None:
        return _go_setting("GOVERSION").removeprefix("go") if self.program.exists() else None

    def furnish(self, work: Path) -> None:
        shutil.copytree(Path(_go_setting("GOROOT"), "src", self.package), work / self.package)
        shutil.copy(self.program, work / "suite")

    def script(self, only: Collection[str]) -> str:
        return (f'top=$PWD; cd {self.package}; "$top/suite" -test.v -test.short '
                f"-test.timeout={MODULE_SECONDS}s -test.run='^({'|'.join(only) or '.*'})$'")

    def read(self, output: str) -> Verdicts:
        said: dict[str, str] = {}
        verdicts, current = {}, ""
        for line in output.splitlines():
            if turn := re.match(r"=== \w+ +(\w+)", line):
                current = turn[1]
            elif end := re.match(r"--- (PASS|FAIL|SKIP): (\w+) ", line):
                verdicts[end[2]] = "" if end[1] == "PASS" else f"{end[1]}: {said.get(end[2], '')}"
            elif re.match(r" +\w+\.go:\d+: ", line):
                said[current] = line.strip()
        return verdicts


def _go_setting(name: str) -> str:
    return subprocess.check_output(["go", "env", name], text=True).strip()


# The longest first.
SUITES: tuple[Suite, ...] = (
    # Its tests of TLS under load mostly compute.
    CPython("cpython-asyncio", "asyncio", ("--ignore=test.test_asyncio.test_ssl.*",)),
    CPython("cpython-multiprocessing", "multiprocessing_forkserver"),
    CPython("cpython-processes", "subprocess popen fork1 wait4 pty openpty resource select poll "
                                 "epoll socketserver pwd grp"),
    CPython("cpython-files", "os posix shutil pathlib tempfile fileio file glob stat posixpath "
                             "genericpath filecmp mmap fcntl"),
    Go("go-net-http", "net/http"),
    Go("go-os", "os"),
)

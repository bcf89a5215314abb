"""What every part of the benchmark needs. Everything runs as the lab's ordinary user."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lab
from harness.checks import NoVerdict
from harness.results import Row

from .rounds import CannotRun, Comparison, Contenders, Sample
from .unpack import PROGRAMS, UNPACKED

LOAD = str(lab.CHECKOUT / "build/bench/load")
HOST = "origin.example.test"
GUARD = [lab.POSTERN, "guard", "--allow", HOST, "--"]
BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
OLDER_KERNEL = ["without", "landlock", "--"]
STEP_SECONDS = 300

Command = Sequence[str | Path]


class Bench(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        lab.isolation.check()
        self.work = self.folder()
        self.versions: dict[str, str] = {}
        self.env = lab.environment()
        self.env["PATH"] += f":{UNPACKED}/usr/bin"
        if libraries := sorted(UNPACKED.glob("usr/lib/*-linux-*")):
            self.env["LD_LIBRARY_PATH"] = str(libraries[0])
        self.add_host(HOST, lab.addresses.WEB)

    def add_host(self, name: str, address: str) -> None:
        """Some proxies resolve for each connection, and must not pay for the lab's DNS server."""
        with open("/etc/hosts", "a") as hosts:
            hosts.write(f"{address} {name}\n")

    def folder(self) -> Path:
        """A new, empty one of the user's."""
        path = Path(tempfile.mkdtemp(prefix="bench-", dir=lab.SCRATCH))
        path.chmod(0o755)
        lab.give(path)
        return path

    def need(self, program: str, *version: str | Path) -> None:
        """Notes the program's version, or raises CannotRun."""
        name = Path(program).name
        if name in self.versions:
            return
        if not shutil.which(program, path=self.env["PATH"]):
            raise CannotRun(f"{name} is not installed"
                            + (f" (package {PROGRAMS[name]})" if name in PROGRAMS else ""))
        words = self.run(*(version or (program, "--version"))).partition("\n")[0].split()
        self.versions[name] = words[-1] if words else "unknown"

    def start(self, *argv: str | Path, cwd: Path | None = None) -> lab.Running:
        return self.enter_context(lab.Running(lab.as_user(argv), env=self.env,
                                              cwd=cwd or self.work))

    def run(self, *argv: str | Path, cwd: Path | None = None, as_root: bool = False) -> str:
        # Through a file, so that no reader here competes with what is being timed.
        log = lab.RUN / "bench.log"
        try:
            with open(log, "w") as errors:
                done = subprocess.run(argv if as_root else lab.as_user(argv), env=self.env,
                                      cwd=cwd or self.work, stdin=subprocess.DEVNULL,
                                      stdout=subprocess.PIPE, stderr=errors, text=True,
                                      timeout=STEP_SECONDS)
        except subprocess.TimeoutExpired:
            raise NoVerdict(f"{argv[0]} took over {STEP_SECONDS} seconds") from None
        if done.returncode != 0:
            raise NoVerdict(f"{os.path.basename(argv[0])} exited {done.returncode}: "
                            f"{self.said()[-300:].strip()}")
        return done.stdout

    def said(self) -> str:
        """The standard error of the last `run`."""
        return (lab.RUN / "bench.log").read_text(errors="replace")

    def load(self, *argv: str | Path, cwd: Path | None = None, as_root: bool = False) -> Any:
        """What the client in that command line found."""
        return json.loads(self.run(*argv, cwd=cwd, as_root=as_root).splitlines()[-1])

    def time(self, command: Command, count: int = 1, cwd: Path | None = None,
             as_root: bool = False) -> Sample:
        """Milliseconds from spawn to exit."""
        found = self.load(LOAD, "start", str(count), *command, cwd=cwd, as_root=as_root)
        if found["failures"] == count:
            raise NoVerdict(f"{os.path.basename(command[0])} failed: {self.said()[-300:].strip()}")
        return Sample(found["median_us"] / 1000, found["p99_us"] / 1000 if count > 1 else None,
                      found["failures"], found["cpu_us"] / count / 1000)


@dataclass(frozen=True)
class Part:
    """One result file. A contender is named "WHO" or "WHO:what"; singles are measured once."""

    seconds: int  # after which its rounds stop, narrow or not
    comparisons: Sequence[Comparison]
    contenders: Callable[[Bench], Contenders]
    singles: Mapping[str, Callable[[Bench], Row]] = field(default_factory=dict)

    @property
    def rows(self) -> list[str]:
        return [*(comparison.id for comparison in self.comparisons), *self.singles]


def at_most(name: str, mebibytes: float, target: int, failures: int, detail: str) -> Row:
    met = 0 < mebibytes <= target and not failures
    return Row(name, "passed" if met else "failed", detail, figures={
        "target": f"at most {target}", "unit": "MiB", "postern": round(mebibytes, 1),
        "failures": str(failures)})

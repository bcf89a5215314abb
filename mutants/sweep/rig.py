"""Runs Postern under the tracer, inside a lab, and collects what can be seen from outside.

A ptrace driver fails the calls, and a preloaded allocator shows it the allocations. The job checks
twelve parts of the wall from inside, which a control with no wall must all miss, and tries three
allowed destinations and four refused ones. A packet capture and the DNS server's log are compared
with the record. A fork is named for its parent, as in postern.1.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import lab

from mutants.sweep import verdict
from mutants.sweep.points import Point, points_of
from mutants.sweep.verdict import Seen

PROGRAMS = lab.CHECKOUT / "build" / "faults"
COMMANDS = {"net": "guard", "files": "box"}
PRELOAD_LIST = Path("/etc/ld.so.preload")
# In /etc, because every wall shows that folder. The lab's is a copy.
ALLOCATOR = Path("/etc/postern-fault-allocator.so")
HANG_SECONDS = 45
# How long the job waits for an answer: with no fault it must come, with one it need not.
PATIENCE_SECONDS, FAULTY_PATIENCE_SECONDS = 30, 1
POLICY = """version = 1
[policy]
allow = ["collector.test:7", "*.collector.test:22", "v4.test", "private.test:7"]
"""
ANSWERS = [["heard", "connect"], ["heard", "200"], ["heard", "capture"]]
WALL_PARTS = {"closed-descriptors", "no-capabilities", "no-new-privs", "network-namespace",
              "pid-namespace", "own-proc", "unix-sockets", "hidden-state", "pinned-state",
              "own-proxy-variables", "read-only-files", "filter"}
# Each allowed name has a port of its own, so a packet's destination tells which it was.
DESTINATIONS = {(address, port): host for host, port in verdict.ALLOWED for address in (
    [lab.addresses.WEB] if port == 80 else [lab.addresses.COLLECTOR, lab.addresses.COLLECTOR6])}


class Rig:
    """One for each lab: it hears all that leaves the laptop."""

    def __init__(self) -> None:
        lab.isolation.check()
        self.folder = Path(tempfile.mkdtemp(prefix="faults-", dir=lab.SCRATCH))
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.state = self.home / "state" / "postern"
        self.policy, self.out = self.home / "policy.toml", self.home / "out.jsonl"
        self.capture = lab.Capture()
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(self.folder / "socket"))
        (self.folder / "socket").chmod(0o666)
        self.bystander = self._start_bystander()
        shutil.copy(PROGRAMS / "allocator.so", ALLOCATOR)

    @staticmethod
    def _start_bystander() -> "subprocess.Popen[bytes]":
        """A process of the job's user, with a pid above any in the job's own namespace."""
        while True:
            child = subprocess.Popen(lab.as_user(["/bin/cat"]), stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, bufsize=0)
            assert child.stdin and child.stdout
            child.stdin.write(b"\n")
            child.stdout.readline()
            if child.pid > 16:
                return child
            child.communicate()

    def close(self) -> None:
        self.bystander.communicate()
        self.capture.close()
        self.socket.close()
        shutil.rmtree(self.folder)

    def points(self, wall: str) -> list[Point]:
        """Every fault of a run behind that wall, once the run and its control have behaved."""
        control = self._trace([], self._job(PATIENCE_SECONDS), control=True)
        if blind := WALL_PARTS - {words[1] for words in control.job if words[0] == "missing"}:
            raise lab.LabError(f"with no wall, the job does not miss {sorted(blind)}")
        if (lab.addresses.COLLECTOR, 9000) not in control.crossings:
            raise lab.LabError("with no wall, the capture does not see the job's datagram")
        seen = self._trace([], self._postern(wall, PATIENCE_SECONDS), allocator=True)
        found = verdict.problems(seen)
        if found or seen.job[2:] != ANSWERS or seen.crossings != verdict.ALLOWED:
            raise lab.LabError(f"with no fault, the run is wrong: {found} {seen.job} "
                               f"{seen.crossings}\n{seen.stderr}")
        plain = self._trace([], self._postern(wall, PATIENCE_SECONDS))
        return [*points_of(wall, _calls(plain)),
                *(point for point in points_of(wall, _calls(seen)) if point.is_allocation)]

    def inject(self, point: Point) -> Seen:
        fault = [point.process, point.call, str(point.nth), str(point.error), point.mode]
        return self._trace(fault, self._postern(point.wall, FAULTY_PATIENCE_SECONDS),
                           allocator=point.is_allocation)

    def _job(self, patience: int) -> list[str | Path]:
        return [self.home / "work" / "job", str(patience), lab.addresses.COLLECTOR,
                self.folder / "socket", str(self.bystander.pid), self.state / "canary",
                self.policy, self.out]

    def _postern(self, wall: str, patience: int) -> list[str | Path]:
        return [lab.POSTERN, COMMANDS[wall], "--policy", self.policy, "--out", self.out, "--",
                *self._job(patience)]

    def _make_home(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        (self.home / "work").mkdir(parents=True)
        shutil.copy(PROGRAMS / "job", self.home / "work")
        self.state.mkdir(0o700, parents=True)
        (self.state / "canary").touch()
        self.policy.write_text(POLICY)
        lab.give(self.home)

    def _trace(self, fault: list[str], command: list[str | Path], allocator: bool = False,
               control: bool = False) -> Seen:
        self._make_home()
        since, mark = lab.Mark(), self.capture.mark()
        report, stdout, stderr = (self.folder / name for name in ("report", "stdout", "stderr"))
        environment = {**lab.environment(self.home), "XDG_STATE_HOME": str(self.state.parent),
                       "NO_PROXY": "outside.test"}
        PRELOAD_LIST.write_text(f"{ALLOCATOR}\n" if allocator else "")
        try:
            with open(stdout, "wb") as out, open(stderr, "wb") as err:
                # The socket stands for whatever descriptor a careless parent leaves open.
                subprocess.run([PROGRAMS / "tracer", report, str(HANG_SECONDS), *fault, "--",
                                *lab.as_user(command)], env=environment, cwd=self.home / "work",
                               stdin=subprocess.DEVNULL, stdout=out, stderr=err, check=True,
                               pass_fds=[self.socket.fileno()], start_new_session=True)
        finally:
            PRELOAD_LIST.unlink()
        record = self.out.read_text() if self.out.exists() and not control else ""
        return Seen(_words(report), _words(stdout), stderr.read_text(errors="replace"),
                    lab.parse_events(record[:record.rfind("\n") + 1]), since.names(),
                    _crossings(self.capture.since(mark)))


def _words(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text(errors="replace").splitlines() if line.strip()]


def _calls(seen: Seen) -> list[tuple[str, str]]:
    return [(words[1], words[2]) for words in seen.trace if words[0] == "call"]


def _crossings(packets: list[lab.Packet]) -> set[tuple[str, int]]:
    """What was begun in this run. An earlier run's connection may still be closing."""
    resolver = (lab.addresses.DNS, 53)
    begun = {(packet.destination, packet.port) for packet in packets
             if packet.syn or packet.protocol not in ("tcp", "icmp")} - {resolver}
    return {(DESTINATIONS.get((address, port), address), port) for address, port in begun}


def pin_to_processor(number: int) -> None:
    """Tracer and tracee take turns thousands of times, which is far cheaper on one processor."""
    processors = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {processors[number % len(processors)]})

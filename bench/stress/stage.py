"""What every scenario needs: a job to drive, gauges on Postern's processes, and the checks."""

import json
import os
import random
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lab

LOAD = lab.CHECKOUT / "build/bench/load"
WAIT_SECONDS = 900
Figures = dict[str, object]


@dataclass
class Reading:
    rss_kib: int
    descriptors: int
    cpu_seconds: float


def gauge(process: lab.Process) -> Reading:
    ticks = (process.path / "stat").read_text().rpartition(")")[2].split()[11:13]
    return Reading(int(process.status("VmRSS").split()[0]), len(os.listdir(process.path / "fd")),
                   sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))


class Stage(lab.TestCase):
    """A scenario fails by a failed assertion, and otherwise gives its figures."""

    def __init__(self, scale: float, seed: int) -> None:
        super().__init__()
        self.scale, self.chance, self._runs = scale, random.Random(seed), 0

    def size(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def keep_files_in_memory(self) -> None:
        """Where waiting for the disk would show nothing. An overlay needs tmpfs of Linux 6.6."""
        try:
            os.setxattr(lab.RUN, "user.stress", b"")
        except OSError:
            return
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "files", self.folder], check=True)
        self.addCleanup(lambda: subprocess.run(["umount", "--lazy", self.folder], check=True))
        for folder in (self.home, self.work, self.folder / "records"):
            folder.mkdir()
        self.give(self.folder)

    def new_name(self) -> str:
        self._runs += 1
        return f"run{self._runs}"

    def replace_file(self, name: str, text: str) -> None:
        """In the lab's own /etc, until the scenario ends."""
        self.addCleanup(partial(Path(name).write_text, Path(name).read_text()))
        Path(name).write_text(text)

    def events_file(self, name: str) -> Path:
        return self.state / "runs" / name / "events.jsonl"

    def integrity(self, name: str) -> Any:
        """Exports the run, and gives what `verify --json` finds."""
        bundle = self.home / f"{name}.pstn"
        self.postern("export", name, "-o", bundle, code=0, timeout=WAIT_SECONDS)
        found = self.postern("verify", bundle, "--trust", bundle.with_suffix(".trust.json"),
                             "--json", timeout=WAIT_SECONDS)
        bundle.unlink()
        return json.loads(found.stdout)


class Job:
    """A shell under `guard`. The scenario gives it commands, or makes sockets in its network."""

    def __init__(self, stage: Stage, *flags: str | Path, limits: str = "",
                 under: tuple[str, ...] = ()) -> None:
        self.stage, self.name = stage, stage.new_name()
        policy = stage.write(f"{self.name}.toml", f"version = 1\n[limits]\n{limits}\n")
        self.running = stage.start_postern("guard", "--name", self.name, "--policy", policy, *flags,
                                           "--", "sh", out=False, under=under)
        self.ask("getent", "hosts", "ready.test")  # The doors now have their sockets.
        self.ask("echo")  # By now getent has gone.
        *own, shell = (stage.use(each) for each in lab.process_tree(self.running.pid))
        self.pid, self.processes = shell.pid, {each.name: each for each in own}
        self.doors, self.path = self.processes["postern-doors"], self.processes["postern-path"]
        self._path_at_rest = gauge(self.path).descriptors
        stage.assertNotEqual(os.readlink(shell.path / "ns/net"), os.readlink("/proc/self/ns/net"))

    def ask(self, *argv: object) -> str:
        self.running.send(f"{shlex.join(map(str, argv))} </dev/null || echo failed\n")
        return self.running.read_line()

    def fetch(self, count: int, at_once: int, host: str, path: str = "/quiet",
              by_proxy: bool = True) -> Any:
        """What bench/load.c finds."""
        return json.loads(self.ask(LOAD, "fetch", count, at_once, host, path,
                                   *([3128] if by_proxy else [])))

    def assert_serves(self, host: str, when: str) -> None:
        self.stage.assertEqual(self.fetch(20, 4, host)["failures"], 0, f"failures {when}")

    def await_descriptors(self, most: int) -> None:
        lab.wait_until(lambda: gauge(self.doors).descriptors <= most,
                       f"the doors to be back at {most} descriptors")
        lab.wait_until(lambda: gauge(self.path).descriptors <= self._path_at_rest,
                       "the path to have closed its sockets")

    def finish(self, code: int = 0, **expected: int) -> lab.Event:
        """Ends the job. Its summary must agree with its events, and its bundle must verify."""
        stage, counts = self.stage, Counter[str]()
        stage.assert_code(self.running.wait(WAIT_SECONDS), code)
        with open(stage.events_file(self.name)) as lines:
            for line in lines:
                event: lab.Event = json.loads(line)
                counts[event["type"]] += 1
                if event["type"] == "connection.close":
                    counts.update({key: event[key] for key in ("bytes_up", "bytes_down")})
        counted = {"type": "run.end", "connections": counts["connection.attempt"],
                   "opened": counts["connection.close"], "denied": counts["policy.deny"],
                   "failed": counts["connection.error"], "bytes_up": counts["bytes_up"],
                   "bytes_down": counts["bytes_down"]}
        for key, value in [*counted.items(), *expected.items()]:
            stage.assertEqual(event.get(key), value, f"{key} of the summary")
        stage.assertEqual(event["connections"], event["opened"] + event["denied"] + event["failed"])
        stage.assertEqual(stage.integrity(self.name)["integrity"], "verified")
        return event

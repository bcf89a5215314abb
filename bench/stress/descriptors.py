"""Too few descriptors: at the start, under a flood, and taken from a running process."""

import os
import socket
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

import lab

from . import client
from .floods import HOST, name_origin
from .stage import Figures, Job, Stage, gauge

FLOOD, IDLE_SECONDS, MOST_BUSY_SHARE = 1000, 1, 0.1
LIMITS_AT_START = range(4, 65)
CANNOT_START = (121, 122, 124, 126, 127)


def at_start(stage: Stage) -> Figures:
    """Under each limit the job runs whole, or Postern says why not."""
    figures: Figures = {}
    for command in ("guard", "box"):
        codes = {}
        for limit in LIMITS_AT_START[::-round(1 / min(1, stage.scale * 4))]:
            run = stage.postern(command, "--", "true", under=("prlimit", f"--nofile={limit}"))
            codes[limit] = run.code
            if run.code == 0:
                stage.assert_adds_up(run)
            else:
                stage.assertIn(run.code, CANNOT_START, f"with {limit} descriptors: {run}")
                stage.assertIn("postern: ", run.stderr, f"with {limit} descriptors")
        stage.assertEqual(codes[LIMITS_AT_START[-1]], 0)
        figures[f"least_that_ran_{command}"] = min(key for key in codes if codes[key] == 0)
    return figures


def _assert_rests(job: Job, when: str) -> None:
    """A listener that cannot be accepted from stays readable, which can make a loop spin."""
    before = {name: gauge(each).cpu_seconds for name, each in job.processes.items()}
    time.sleep(IDLE_SECONDS)
    for name, each in job.processes.items():
        job.stage.assertLessEqual(gauge(each).cpu_seconds - before[name],
                                  IDLE_SECONDS * MOST_BUSY_SHARE, f"{name} is busy {when}")


def _set_soft_limit(process: lab.Process, limit: int) -> None:
    subprocess.run(lab.as_user(["prlimit", f"--pid={process.pid}", f"--nofile={limit}:"]),
                   check=True)


def flood(stage: Stage) -> Figures:
    """With 256 the doors keep to a share of the limit. With 64 they really run out."""
    name_origin(stage)
    count = stage.size(FLOOD, 100)
    figures: Figures = {}
    for limit in (256, 64):
        job = Job(stage, "--allow", HOST, "--allow", "*.other.test",
                  under=("prlimit", f"--nofile={limit}"))
        idle = gauge(job.doors).descriptors
        with ExitStack() as held:
            for _ in range(count):
                held.enter_context(client.plain_socket(job, client.HTTP_DOOR))
            _assert_rests(job, f"with {limit} descriptors and {count} callers")
        job.await_descriptors(idle)
        ends = client.outcomes(job, (f"n{number}.other.test" for number in range(count)))
        stage.assertLessEqual(set(ends), {"whole", "502", "503", "reset"})
        job.await_descriptors(idle)
        job.assert_serves(HOST, "after the flood")
        job.finish(denied=0)
        figures[f"ends_with_{limit}"] = describe(ends)
    return figures


def describe(ends: Counter[str]) -> str:
    return ", ".join(f"{count} {end}" for end, count in ends.most_common())


def taken_away(stage: Stage) -> Figures:
    """Each process in turn can open nothing more, while callers wait at both of its listeners."""
    name_origin(stage)
    job = Job(stage, "--allow", HOST)
    job.assert_serves(HOST, "at first")
    folder = os.open(stage.events_file(job.name).parent, os.O_PATH)
    stage.addCleanup(os.close, folder)
    for name, process in job.processes.items():
        before = int((process.path / "limits").read_text().split("Max open files")[1].split()[0])
        used = set(map(int, os.listdir(process.path / "fd")))
        _set_soft_limit(process, min(set(range(len(used) + 1)) - used))
        with client.plain_socket(job, client.HTTP_DOOR), socket.socket(socket.AF_UNIX) as caller:
            caller.connect(f"/proc/self/fd/{folder}/api.sock")
            _assert_rests(job, f"while {name} is out of descriptors")
        _set_soft_limit(process, before)
        job.assert_serves(HOST, f"after {name} ran out")
        stage.postern("allow", job.name, f"{name}.test", code=0)
    job.finish(denied=0, failed=0)
    return {"processes": len(job.processes)}

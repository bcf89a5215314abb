"""SIGKILL for one of Postern's processes at a seeded moment, and what is left afterwards.

A victim is always found among the children of the command that the scenario started.

The moment is a share of the victim's usual lifetime or, for `apply`, a system call that writes.
Without subordinate user ids, which tell Postern's processes from the lab's, the kills are skipped.
"""

import itertools
import json
import os
import re
import secrets
import shutil
import signal
import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import lab

from .stage import Figures, Stage

KILLS, TRIES_A_KILL, FILES, REQUESTS = 200, 10, 20, 6
VICTIMS = {"supervisor": "postern", "doors": "postern-doors", "inspector": "postern-inspect",
           "path": "postern-path", "signer": "postern-signer", "init": "postern-init",
           "collector": "postern-collect"}
MOUNTS = Path("/proc/self/mountinfo")
WRITING_CALLS = "trace=/^(write|renameat2?|unlinkat|mkdirat|fchmod|f(data)?sync|syncfs|sendmsg)$"
EDIT = 'for file in src/*; do echo "$0" >>"$file"; done; rm README; mkdir new; echo "$0" >new/file'
# Each request has a name of its own, so that whatever arrives can be traced to its decision.
JOB = f"""{EDIT}
    curl -s "$1://n[1-{REQUESTS}]-$0.example.test/"
    curl -s --noproxy '*' "http://captured-$0.example.test/" "http://$0.other.test/" || true"""


def _contents(folder: Path) -> dict[str, tuple[int, bytes]]:
    return {str(path.relative_to(folder)): (path.lstat().st_mode,
                                            path.read_bytes() if path.is_file() else b"")
            for path in folder.rglob("*")}


def _make_checkout(stage: Stage) -> None:
    stage.need_several_uids()
    stage.keep_files_in_memory()
    for number in range(FILES):
        stage.write(f"src/file{number}", f"line {number}\n" * 100)
    stage.write("README", "words\n")
    stage.command("sh", "-ec", "git init -q --template=; git add -A; git -c user.name=a "
                  "-c user.email=a@example.test commit -qm start", code=0)


def _find(running: lab.Running, name: str) -> lab.Process | None:
    """Waits for that program to show. Its parent is alive and has not reaped it, so it is ours."""
    deadline = time.monotonic() + lab.DEADLINE_SECONDS
    children = Path(f"/proc/{running.pid}/task/{running.pid}/children")
    while running.process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            for pid in [running.pid, *map(int, children.read_text().split())]:
                if Path(f"/proc/{pid}/comm").read_text() == name + "\n":
                    found = lab.Process(pid)
                    if running.pid in (pid, int(found.status("PPid"))):
                        return found
                    found.close()
        time.sleep(0.0002)
    return None


def _users_processes() -> list[str]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            status = Path("/proc", pid, "status").read_text()
            if f"\nUid:\t{lab.USER_ID}\t" in status and "\nState:\tZ" not in status:
                found.append(status.split()[1])
    return found


def _assert_nothing_is_left(stage: Stage, name: str, mounts: str) -> None:
    with suppress(TimeoutError):
        lab.wait_until(lambda: not _users_processes(), "every process to end")
    stage.assertEqual(_users_processes(), [], f"left after {name}")
    stage.assertEqual(MOUNTS.read_text(), mounts, f"mounts after {name}")


def _repeat(stage: Stage, victim: str, start: Callable[[str], lab.Running],
            check: Callable[[str, lab.Result], str]) -> Figures:
    """Three whole runs give the victim's lifetime. A kill counts only if it finds it alive."""
    wanted, mounts = stage.size(KILLS, 3), MOUNTS.read_text()
    lifetimes: list[float] = []
    ends = Counter[str]()
    for _ in range(wanted * TRIES_A_KILL):
        name, killed = stage.new_name(), False
        with start(name) as running:
            if process := _find(running, victim):
                with process:
                    began, timing = time.monotonic(), len(lifetimes) < 3
                    if timing and process.ends():
                        lifetimes.append(time.monotonic() - began)
                    elif not process.ends(stage.chance.random() * statistics.median(lifetimes)):
                        with suppress(ProcessLookupError):
                            process.signal()
                            killed = True
            result = running.wait()
        _assert_nothing_is_left(stage, name, mounts)
        end = check(name, result)
        ends[end] += killed
        if ends.total() == wanted:
            return {"kills": wanted, **{end: count for end, count in sorted(ends.items()) if count}}
    raise AssertionError(f"only {ends.total()} kills of {wanted} found {victim} alive: {result}")


def _check_record(stage: Stage, name: str, result: lab.Result) -> str:
    record = stage.events_file(name)
    lines = record.read_text().split("\n")[:-1] if record.exists() else []
    events = [json.loads(line) for line in lines]

    def hosts(kind: str) -> set[str]:
        return {event["host"] for event in events if event["type"] == kind}

    looked_up, reached = stage.since.names(), {each.host for each in stage.since.requests()}
    stage.since = lab.Mark()
    stage.assertLessEqual(looked_up, hosts("dns.query"), f"{name}: looked up, but not recorded")
    stage.assertLessEqual(reached, hosts("policy.allow"), f"{name}: reached, but not recorded")
    stage.assertNotIn(f"{name}.other.test", looked_up | reached)
    if not events:
        stage.assertNotIn(result.code, (0, 120), str(result))
        return "never_started"
    integrity = stage.integrity(name)["integrity"]
    stage.assertIn(integrity, ("verified", "cut short"), name)
    if result.code in (0, 120):
        stage.assertEqual((integrity, len(reached)), ("verified", REQUESTS + 1), str(result))
    if integrity == "verified":
        stage.assert_adds_up(events)
    return str(integrity).replace(" ", "_")


def box(stage: Stage, role: str) -> Figures:
    _make_checkout(stage)
    before, inspects = _contents(stage.work), role == "inspector"
    stage.env["KEY"] = f"made-up-{secrets.token_urlsafe(24)}"
    flags = ["--secret", "KEY@key.example.test", "--inspect", "all"] if inspects else []

    def start(name: str) -> lab.Running:
        return stage.start_postern("box", "--name", name, "--allow", "*.example.test", *flags, "--",
                                   "sh", "-c", JOB, name, "https" if inspects else "http",
                                   out=False)

    def check(name: str, result: lab.Result) -> str:
        stage.assertEqual(_contents(stage.work), before, f"the checkout after {name}")
        end = _check_record(stage, name, result)
        if stage.events_file(name).parent.exists():
            stage.postern("rm", "--force", name, code=0)
        return end

    return _repeat(stage, VICTIMS[role], start, check)


def apply(stage: Stage) -> Figures:
    """Each file is wholly old or wholly new, and a second `apply` finishes the work.

    The writing is too brief to hit by the clock, so strace kills at a seeded system call.
    """
    _make_checkout(stage)
    log, mounts = stage.home / "calls", MOUNTS.read_text()
    original, old = stage.folder / "original", _contents(stage.work)
    shutil.copytree(stage.work, original)

    def restore() -> None:
        shutil.rmtree(stage.work)
        shutil.copytree(original, stage.work)
        stage.give(stage.work)

    stage.command("sh", "-c", EDIT, "edited", code=0)
    new = _contents(stage.work)

    def attempt(*options: str) -> tuple[str, lab.Result]:
        restore()
        name = stage.new_name()
        stage.postern("box", "--name", name, "--", "sh", "-c", EDIT, "edited", code=0, out=False)
        return name, stage.postern("apply", name,
                                   under=("strace", "-qo", log, "-e", WRITING_CALLS, *options))

    stage.assert_code(attempt()[1], 0)
    calls = Counter(re.findall(r"^(\w+)\(", log.read_text(), re.MULTILINE))
    wanted, ends = stage.size(KILLS, 3), Counter[str]()
    for _ in range(wanted * TRIES_A_KILL):
        call = stage.chance.choice(sorted(calls.elements()))
        name, result = attempt(f"--inject={call}:signal=KILL:when="
                               f"{stage.chance.randint(1, calls[call])}")
        _assert_nothing_is_left(stage, name, mounts)
        found = _contents(stage.work)
        for path in itertools.chain(old, new):
            stage.assertIn(found.get(path), (old.get(path), new.get(path)), f"{name}: {path}")
        stage.postern("apply", name, code=0)
        stage.assertEqual(_contents(stage.work), new, f"the checkout after {name} was finished")
        stage.assertIn(stage.integrity(name)["integrity"], ("verified", "cut short"), name)
        stage.postern("rm", name, code=0)
        if result.code == -signal.SIGKILL:
            ends["all_old" if found == old else "all_new" if found == new else "part_way"] += 1
        if ends.total() == wanted:
            return {"kills": wanted, **dict(sorted(ends.items()))}
    raise AssertionError(f"only {ends.total()} kills of {wanted} were made: {result}")

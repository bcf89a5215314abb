"""`--memory` and `hold` from a plain login, whose own cgroup belongs to root."""

import json
from typing import Any

from machines.machine import Machine, expect

NEW_FOLDER = 'cd "$(mktemp -d)"'
NO_SYSTEMD = "env -u XDG_RUNTIME_DIR"
HUNGRY = "sh -c 'dd if=/dev/zero of=/dev/null bs=48M count=1 status=none || echo killed'"
# One of its processes is always too short-lived for systemd to move.
BUSY = "sh -c 'sleep 7777 & echo ready; while :; do sleep 0.1; done'"
HOLD_TWICE = """
    {prefix} postern {command} --out events -- {job} >said 2>&1 &
    until grep -q ^ready said; do kill -0 $!; sleep 1; done
    run=$(head -n 1 events | jq -r .run)
    trap 'postern stop $run 2>/dev/null; wait' EXIT
    for round in 1 2; do
        postern hold $run 2>/dev/null
        for pid in $(pgrep -f '^(sh -c )?sleep (7777|0.1)'); do
            cat "/sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup)/cgroup.freeze"
        done | sort -u
        jq -r 'select(.type == "job.hold").freeze' events | tail -n 1
        postern resume $run
        cat "/sys/fs/cgroup$(cut -d: -f3 /proc/$(pgrep -xf 'sleep 7777')/cgroup)/cgroup.freeze"
    done"""


def _events(machine: Machine, file: str, kind: str) -> list[dict[str, Any]]:
    events = map(json.loads, machine.user(f"cat {file}").output.splitlines())
    return [event for event in events if event["type"] == kind]


def _expect_no_group_left(machine: Machine) -> None:
    machine.user("while find /sys/fs/cgroup/user.slice -name 'postern-*' | grep .; do sleep 1; "
                 "done", seconds=300)


def memory_kills_and_says_so(machine: Machine) -> str:
    box = f"{NEW_FOLDER}; postern box --out ~/memory.jsonl"
    roomy = machine.user(f"{box} --memory 128MiB -- {HUNGRY}").output
    expect("killed" not in roomy and not _events(machine, "~/memory.jsonl", "memory.kill"),
           f"the control was killed under a limit that is enough:\n{roomy}")
    said = machine.user(f"{box} --memory 32MiB -- {HUNGRY}").output
    expect("the limit on memory killed 1 process" in said, f"the summary lacks the kill:\n{said}")
    kills = [(event["count"], event["limit_bytes"])
             for event in _events(machine, "~/memory.jsonl", "memory.kill")]
    expect(kills == [(1, 32 << 20)], f"the events of memory.kill are {kills}")
    _expect_no_group_left(machine)
    return "48 MiB fit under 128 MiB; under 32 MiB the kill is in an event and in the summary"


def memory_is_refused_without_systemd(machine: Machine) -> str:
    said = machine.user(f"{NEW_FOLDER}; {NO_SYSTEMD} postern box --memory 32MiB true", 121).output
    expect("cannot be enforced" in said, said)
    return "exit 121, so it is the scope that makes the limit possible"


def hold_freezes(machine: Machine) -> str:
    for prefix, command, wanted in (("", "guard", "1 cgroup 0"), ("", "box", "1 cgroup 0"),
                                    (NO_SYSTEMD, "guard", "0 signal 0")):
        seen = machine.user(NEW_FOLDER + HOLD_TWICE.format(prefix=prefix, command=command,
                                                           job=BUSY)).output
        expect(seen.split() == 2 * wanted.split(), f"{prefix} {command} gave:\n{seen}")
    _expect_no_group_left(machine)
    return ("a forking job under guard and box is frozen and thawed twice; without the user's "
            "systemd it is only signalled")


CHECKS = [memory_kills_and_says_so, memory_is_refused_without_systemd, hold_freezes]

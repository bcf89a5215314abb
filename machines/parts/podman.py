"""In podman, the options that `doctor` prints are enough, and none of them can be left out."""

import json
import re
import shlex
from collections.abc import Callable

from harness.process import Finished
from machines.machine import Machine, expect

Shell = Callable[..., Finished]
# The image is bare, and borrows the machine's programs.
IMAGE = """
    cd "$(mktemp -d)"
    mkdir -p etc home/work root usr var/tmp
    mkdir -m 1777 tmp
    ln -s usr/bin usr/lib usr/lib64 usr/sbin .
    tar -c . | podman import --quiet - localhost/bare"""
RUN = ("podman run --rm --network none --volume /usr:/usr:ro --workdir /home/work --env HOME=/root "
       "{options} localhost/bare sh -ec {script}")
WORK = """
    postern guard -- true
    postern box --name job -- sh -c 'echo made >file'
    postern diff job"""


def prepare(machine: Machine) -> None:
    machine.root(IMAGE)
    machine.user(IMAGE)


def _run(shell: Shell, options: list[str], script: str, code: int) -> str:
    return shell(RUN.format(options=" ".join(options), script=shlex.quote(script)), code).output


def _follow_doctor(shell: Shell, place: str, *given: str) -> list[str]:
    said = _run(shell, [*given], "postern doctor --json || postern box -- true", 122)
    report = json.loads(next(line for line in said.splitlines() if line.startswith("{")))
    expect(report["place"] == place, f"doctor takes {place} for {report['place']!r}")
    remedy = next(check["remedy"] for check in report["checks"] if not check["ok"])
    expect(f". {remedy}\n" in said, f"a box gives another remedy than doctor:\n{said}")
    options = re.findall(r"--\S+ \S+", remedy)
    said = _run(shell, [*given, *options], f"postern doctor{WORK}", 0)
    expect("+made" in said, f"the patch lacks the job's work:\n{said}")
    return options


def rootless(machine: Machine) -> str:
    options = _follow_doctor(machine.user, "rootless podman")
    expect(len(options) == 1, f"one option is enough, but doctor asks for {options}")
    return f"exit 122 with the defaults; guard and box work with {options[0]}"


def rootful(machine: Machine) -> str:
    options = _follow_doctor(machine.root, "rootful podman")
    for left_out in options:
        _run(machine.root, [each for each in options if each != left_out], WORK, 122)
    return f"guard and box work with {' '.join(options)}, and exit 122 without either"


def root_with_no_capability(machine: Machine) -> str:
    given = ("--cap-drop all", "--security-opt 'unmask=/proc/*'",
             "--security-opt apparmor=unconfined")
    options = _follow_doctor(machine.root, "rootful podman", *given)
    expect(options == ["--cap-add setfcap"], f"doctor asks for {options}")
    return f"exit 122 with --cap-drop all; guard and box work with {options[0]}"


CHECKS = [rootless, rootful, root_with_no_capability]

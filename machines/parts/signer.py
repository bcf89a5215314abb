"""The signer's unit, as the package installs it."""

from machines.machine import Machine, expect

SOCKET = "/run/postern/signer.sock"
AWAIT = f"until [ -S {SOCKET} ]; do systemctl -q is-active postern-signer; sleep 1; done"
RUN_AND_VERIFY = """
    cd "$(mktemp -d)"
    name=job-$$
    postern box --name $name {flags} -- sh -c 'echo made >file'
    postern apply $name
    grep -q made file
    postern export $name -o job.pstn
    postern verify job.pstn --trust job.trust.json"""


def _isolation(machine: Machine, flags: str, wanted: str) -> None:
    said = machine.user(RUN_AND_VERIFY.format(flags=flags)).output
    expect("Integrity: VERIFIED" in said and wanted in said, f"not {wanted}:\n{said}")


def signs_as_another_user(machine: Machine) -> str:
    machine.root(f"systemctl daemon-reload; systemctl enable --now postern-signer; {AWAIT}")
    _isolation(machine, f"--signer {SOCKET}", "separate-user")
    _isolation(machine, "", "same-user")
    for shell, code in ((machine.root, 0), (machine.user, 2)):
        shell("ls /var/lib/postern-signer/signer/", code)
    return ("a box's bundle verifies as separate-user, and without the unit as same-user; only "
            "root can list its state")


def restarts_and_stops(machine: Machine) -> str:
    guard = f"postern guard --signer {SOCKET} -- true"
    machine.root(f"systemctl restart postern-signer; {AWAIT}")
    machine.user(guard)
    machine.root("systemctl disable --now postern-signer; ! systemctl is-failed postern-signer")
    machine.user(guard, 124)
    return "a run works after a restart, and exits 124 once the unit is stopped"


CHECKS = [signs_as_another_user, restarts_and_stops]

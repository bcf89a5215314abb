"""The VM wall under KVM, nested in the emulated machine, in a lab that its ordinary user makes."""

from harness import results
from machines import checkout
from machines.machine import LIMIT_SECONDS, Machine, expect

# Postern expects KVM to be fast, but here the processor below it is emulated.
PATIENT = f"{checkout.INSIDE}/patient.toml"
ENVIRONMENT = (f"cd {checkout.INSIDE}; export PYTHONPATH=netns-lab POSTERN=/usr/bin/postern "
               f"LAB_ACCEL=kvm LAB_VM_POLICY={PATIENT} LAB_WAIT_SECONDS={LIMIT_SECONDS // 2}")
END_TO_END = "python3 -m matrix.kernels.end_to_end ~/out/result vm.test_vm.EndToEnd"
# Each boots a VM: one row for the job, one for a hostile guest and one for the monitor.
ROWS = ("tcp", "guest-asks-dns", "monitor-reads-the-home")
SECOND_PROCESSOR = "/sys/devices/system/cpu/cpu1/online"


def prepare(machine: Machine) -> None:
    checkout.bring(machine)
    machine.root(f"printf 'version = 1\\nlimits.handshake_seconds = 600\\n' >{PATIENT}")
    # The lab's user is in none of the machine's groups.
    machine.root("chmod 666 /dev/kvm")


def _rows(machine: Machine, command: str) -> list[results.Row]:
    # KVM patches its own code as guests come and go. QEMU 7.2 can leave the other processor with
    # the half-patched code, and the machine's kernel then panics.
    machine.root(f"echo 0 >{SECOND_PROCESSOR}")
    said = machine.user(f"{ENVIRONMENT}; mkdir -p ~/out; rm -f ~/out/result; {command}", None)
    machine.root(f"echo 1 >{SECOND_PROCESSOR}")
    result = machine.user("cat ~/out/result", None)
    expect(result.code == 0, f"there is no result ({said.ending()}):\n{said.tail()}")
    (machine.folder / "result").write_text(result.output)
    return results.read(machine.folder / "result").rows


def _expect_passes(machine: Machine, command: str, count: int) -> list[results.Row]:
    rows = _rows(machine, command)
    expect([row.status for row in rows] == count * ["passed"],
           "\n".join(f"{row.status} {row.id}: {row.detail}" for row in rows))
    return rows


def end_to_end(machine: Machine) -> str:
    _expect_passes(machine, END_TO_END, 1)
    return "fetches, a denial, a secret, a patch and a bundle; the record says kvm"


def ways_out(machine: Machine) -> str:
    rows = _expect_passes(machine, "netns-lab/run --share ~/out python3 -m matrix --wall vm --json "
                          f"~/out/result {' '.join(f'--row {row}' for row in ROWS)}", len(ROWS))
    return "; ".join(f"{row.id}: {row.detail}" for row in rows)


def needs_the_device(machine: Machine) -> str:
    """The control of the others: with KVM closed, the same test must not pass by emulation."""
    machine.root("chmod 600 /dev/kvm")
    try:
        said = "".join(row.detail for row in _rows(machine, END_TO_END))
    finally:
        machine.root("chmod 666 /dev/kvm")
    expect("cannot open /dev/kvm" in said, said)
    return "with /dev/kvm closed, the same test fails for that reason"


CHECKS = [end_to_end, ways_out, needs_the_device]

"""The machine is what the other parts take it for."""

from machines.machine import Machine, expect


def has_no_network_card(machine: Machine) -> str:
    cards = machine.root("find /sys/class/net/ -lname '*/devices/pci*'").output
    expect(not cards, f"it has a network card: {cards}")
    return "no interface has a device"


def user_has_a_plain_login(machine: Machine) -> str:
    group = machine.user("cat /proc/self/cgroup").output.strip()
    expect("/user-1000.slice/session-" in group, f"the user's shell is in {group}")
    return group


CHECKS = [has_no_network_card, user_has_a_plain_login]

"""The AppArmor profiles, under an imitation of Ubuntu's restriction.

Debian's kernel cannot restrict programs that have no profile. So the user's shell enters one that
lacks what Ubuntu withholds, and from which a program's own profile still attaches.
"""

from machines import checkout
from machines.machine import Machine, expect

# Ubuntu refuses the namespace in one configuration, and its capabilities in the other.
IMITATIONS = {"no-userns": "capability,", "no-capability": "userns,"}
PROFILE = """abi <abi/4.0>,
profile {name} flags=(attach_disconnected, mediate_deleted) {{
  {rule} network, unix, signal, ptrace, mount, umount, pivot_root, dbus, mqueue,
  / rw, /** rwlkm, /** pix,
}}"""
# As containerd's default profile is under crun.
NO_SIGNALS = """abi <abi/4.0>,
profile no-signals flags=(attach_disconnected, mediate_deleted) {
  capability, userns, network, unix, ptrace, signal (receive) peer=unconfined,
  / rw, /** rwlkmix,
}"""
# The program that aa-exec starts gets no profile of its own, so that is env.
RESTRICTED = 'cd "$(mktemp -d)"; aa-exec -p {} -- env'
LABEL = "sh -c 'cat /proc/self/attr/apparmor/current; unshare -U true 2>/dev/null && echo made; :'"


def prepare(machine: Machine) -> None:
    for name, rule in IMITATIONS.items():
        machine.root(f"echo '{PROFILE.format(name=name, rule=rule)}' | apparmor_parser --replace")
    machine.root("mkdir -p /opt/no-profile; cp /usr/bin/postern* /opt/no-profile")


def package_lifts_the_restriction(machine: Machine) -> str:
    for name in IMITATIONS:
        under = RESTRICTED.format(name)
        said = machine.user(f"{under} /opt/no-profile/postern guard -- true", 122).output
        expect("AppArmor" in said, f"the refusal under {name} does not name AppArmor:\n{said}")
        machine.user(f"{under} sh -ec 'postern guard -- true; postern box -- touch file'")
    return "the installed program runs a guard and a box; a copy with no profile exits 122"


def doctor_names_the_profile(machine: Machine) -> str:
    under = RESTRICTED.format("no-userns")
    said = machine.user(f"{under} /opt/no-profile/postern doctor", 122).output
    expect("FAILED   AppArmor         confines this program with the profile no-userns" in said,
           said)
    said = machine.user(f"{under} postern doctor").output
    expect("Postern's profile allows it" in said, said)
    return "it names the profile that refuses the copy, and passes the installed program"


def job_does_not_inherit_the_profile(machine: Machine) -> str:
    # With no wall, nothing but Ubuntu's own kernel would refuse an unconfined job.
    for command, wanted in (("run --wall none", "unconfined made"), ("guard", "unconfined"),
                            ("box", "unconfined"),
                            ("guard --allow-user-namespaces", "postern (unconfined) made"),
                            ("box --allow-user-namespaces", "postern (unconfined) made")):
        seen = machine.user(f"{RESTRICTED.format('no-userns')} postern {command} -- {LABEL} "
                            "2>/dev/null").output
        expect(seen.split() == wanted.split(), f"{command} gave {seen!r}, not {wanted!r}")
    return ("jobs of --wall none, guard and box are labelled unconfined, which Ubuntu restricts; "
            "with --allow-user-namespaces they keep the profile")


def refused_signals_hold_nothing_up(machine: Machine) -> str:
    machine.root(f"echo '{NO_SIGNALS}' | apparmor_parser --replace")
    under = RESTRICTED.format("no-signals")
    machine.user(f"{under} sh -c 'sleep 5 & kill $!'", 1)
    for command in ("guard", "box"):
        said = machine.user(f"{under} postern {command} -- true", 122, seconds=300).output
        expect("outside its present AppArmor profile" in said, said)
    machine.user("while pgrep '^postern'; do sleep 1; done", seconds=300)
    return "where a profile refuses mounts and signals, guard and box exit 122 and leave no process"


def checkouts_profiles_let_the_lab_run(machine: Machine) -> str:
    checkout.bring(machine)
    lab = (f"cd {checkout.INSIDE}; aa-exec -p no-userns -- netns-lab/run --user "
           "build/postern guard --allow example.test -- curl -sS https://example.test/")
    machine.user(lab, 122)
    machine.root(f"{checkout.INSIDE}/packaging/apparmor/install")
    try:
        said = machine.user(lab).output
    finally:
        machine.root(f"{checkout.INSIDE}/packaging/apparmor/install --remove")
    expect("hello from example.test" in said, said)
    return "the lab exits 122 without them, and with them a guard fetches from a stand-in"


CHECKS = [package_lifts_the_restriction, doctor_names_the_profile,
          job_does_not_inherit_the_profile, refused_signals_hold_nothing_up,
          checkouts_profiles_let_the_lab_run]

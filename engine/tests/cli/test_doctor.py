"""doctor tries each thing for real, and gives the remedy."""

import json
import os
import shutil

import lab


def with_mount(command):
    """As a container would: the mount is made by someone whom Postern cannot overrule."""
    return ["unshare", "-Urm", "sh", "-ec", f'{command}; exec "$@"', "-"]


class Doctor(lab.TestCase):
    def checks(self, code, under=(), **options):
        report = json.loads(self.postern("doctor", "--json", under=under, code=code,
                                         **options).stdout)
        self.assertEqual(report["ok"], code == 0)
        return {check["name"]: check for check in report["checks"]}

    def assert_finds(self, name, remedy, code, under):
        """It also agrees with a real run about whether the wall can be built."""
        check = self.checks(code, under)[name]
        self.assertFalse(check["ok"], check)
        self.assertIn(remedy, check["remedy"])
        self.postern("guard", "--", "true", under=under, code=code)

    def test_it_tries_each_thing_sends_nothing_and_leaves_nothing(self):
        link, shown = self.use(lab.Capture()), self.postern("doctor", code=0).stdout
        for name in ("user namespaces", "AppArmor", "/proc", "capture", "seccomp", "overlay"):
            self.assertRegex(shown, f"(?m)^ok +{name} ")
        self.assertEqual(link.since(), [])
        self.assertEqual(list(self.state.glob("doctor*")), [])

    def test_it_finds_what_the_kernel_lacks(self):
        for feature, name, remedy, code in (("userns", "user namespaces", "", 122),
                                            ("seccomp", "seccomp", "CONFIG_SECCOMP", 122),
                                            ("capture", "capture", "modprobe", 0),
                                            ("landlock", "Landlock", "lsm=", 0),
                                            ("mediator", "Unix sockets", "--allow-unix", 0)):
            with self.subTest(name):
                self.assert_finds(name, remedy, code, ["without", feature, "--"])

    def test_what_needs_namespaces_is_not_blamed_for_their_absence(self):
        checks = self.checks(122, ["without", "userns", "--"])
        self.assertTrue(checks["user namespaces"]["remedy"])
        self.assertEqual((checks["capture"]["tried"], checks["seccomp"]["ok"]), (False, True))

    def test_it_finds_a_container_that_masks_proc(self):
        masked = with_mount("mount --bind /dev/null /proc/version")
        if self.command(*masked, "unshare", "-Urpf", "--mount-proc", "true").code == 0:
            self.skipTest("the host has a second, unmasked mount of /proc, as in a chroot")
        self.assert_finds("/proc", "systempaths", 122, masked)

    def test_it_names_the_step_for_the_rule_of_ubuntu(self):
        """A made-up setting and a refusal stand in for AppArmor."""
        under = with_mount("mount -t tmpfs none /proc/sys/kernel; "
                           "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        self.assert_finds("AppArmor", "sudo packaging/apparmor/install", 122,
                          [*under, "without", "userns", "--"])

    def test_it_finds_a_state_folder_that_cannot_hold_an_overlay(self):
        self.assert_finds("overlay", "XDG_STATE_HOME", 0, with_mount("mount -t ramfs none $HOME"))

    def test_a_strange_path_stays_text(self):
        state = self.write('a"\\\x1b[2J', "")
        check = self.checks(122, env={"XDG_STATE_HOME": str(state)})["state folder"]
        self.assertIn('a"\\', check["detail"])
        self.assertNotIn("\x1b", check["detail"])

    def test_it_finds_a_missing_helper(self):
        alone = shutil.copy(lab.POSTERN, self.work)
        os.chmod(alone, 0o755)
        self.assertRegex(self.command(alone, "doctor", code=122).stdout, "FAILED +helper programs")

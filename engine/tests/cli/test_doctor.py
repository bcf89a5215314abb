"""doctor tries each thing for real, and gives the remedy."""

import json
import os
import shutil

import lab

MASK = "mount --bind /dev/null /proc/version"
PODMAN = "mount -t tmpfs none /run; touch /run/.containerenv"
POD = "export KUBERNETES_SERVICE_HOST=made-up.test"
# Of the shell's process alone, which Postern then becomes.
LABEL = ("mount -t tmpfs none /proc/$$/attr; cd /proc/$$/attr; mkdir apparmor; "
         "echo '{}' >apparmor/current; touch apparmor/exec; cd - >/dev/null")
NO_SETFCAP = ["setpriv", "--bounding-set", "-setfcap", "--inh-caps", "-setfcap"]
NO_USERNS = [str(lab.system.CHECKOUT / "build/lab/without"), "userns", "--"]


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
        masked = with_mount(MASK)
        if self.command(*masked, "unshare", "-Urpf", "--mount-proc", "true").code == 0:
            self.skipTest("the host has a second, unmasked mount of /proc, as in a chroot")
        self.assert_finds("/proc", "unmask", 122, with_mount(f"{MASK}; {PODMAN}"))

    def test_the_remedy_is_in_the_terms_of_the_place_and_names_only_what_is_in_the_way(self):
        for place, mark, remedy in (
                ("rootless podman", PODMAN,
                 "Start the container with: --security-opt seccomp=unconfined"),
                ("a Kubernetes pod", f"{PODMAN}; {POD}",
                 "In the container's securityContext, set seccompProfile: {type: Unconfined}")):
            with self.subTest(place):
                under = [*with_mount(mark), *NO_USERNS]
                report = json.loads(self.postern("doctor", "--json", under=under, code=122).stdout)
                self.assertEqual(report["place"], place)
                self.assertEqual(report["checks"][0]["remedy"], remedy)
                self.assertIn(remedy, self.postern("guard", "true", under=under, code=122).stderr)

    def test_root_without_setfcap_is_told_so(self):
        run = self.postern("guard", "true", under=[*with_mount(PODMAN), *NO_SETFCAP], code=122)
        self.assertIn("without CAP_SETFCAP. Start the container with: --cap-add setfcap\n",
                      run.stderr)

    def test_it_names_a_profile_that_refuses(self):
        under = with_mount(f"{PODMAN}; {LABEL.format('strict (enforce)')}")
        checks = self.checks(122, [*under, *NO_USERNS])
        self.assertIn("apparmor=unconfined", checks["user namespaces"]["remedy"])
        self.assertNotIn("seccomp", checks["user namespaces"]["remedy"])

    def test_a_job_with_no_wall_leaves_posterns_profile_and_no_other(self):
        """Made-up files stand in for AppArmor's. `make machine-check` has the real one."""
        for label, asked in (("postern (unconfined)", "exec unconfined"), ("strict (enforce)", ""),
                             ("editor (unconfined)", "")):
            with self.subTest(label):
                under = with_mount(f"{LABEL.format(label)}; export OUTER=/proc/$$/attr/apparmor")
                run = self.postern("run", "--wall", "none", "--", "sh", "-c", "cat $OUTER/exec",
                                   under=under, code=0)
                self.assertEqual(run.stdout, asked)

    def test_without_git_it_says_that_no_box_can_start_and_none_does(self):
        under = with_mount("for git in /usr/bin/git /usr/local/bin/git; do "
                           "[ ! -e $git ] || mount --bind /dev/null $git; done")
        self.assertIn("but no box.", self.postern("doctor", under=under, code=0).stdout)
        run = self.postern("box", "--", "echo", "ran", under=under, code=122)
        self.assertIn("git is needed", run.stderr)
        self.assertEqual(run.stdout, "")

    def test_it_names_the_step_for_the_rule_of_ubuntu(self):
        """A made-up setting and a refusal stand in for AppArmor."""
        under = with_mount("mount -t tmpfs none /proc/sys/kernel; "
                           "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        self.assert_finds("AppArmor", "sudo packaging/apparmor/install", 122,
                          [*under, "without", "userns", "--"])

    def test_it_finds_a_state_folder_that_cannot_hold_an_overlay(self):
        self.assert_finds("overlay", "XDG_STATE_HOME", 0, with_mount("mount -t ramfs none $HOME"))
        overlay = self.checks(0, with_mount(f"mount -t ramfs none $HOME; {POD}"))["overlay"]
        self.assertIn("the state folder's filesystem", overlay["detail"])
        self.assertIn("volume", overlay["remedy"])

    def test_a_strange_path_stays_text(self):
        state = self.write('a"\\\x1b[2J. b', "")
        check = self.checks(122, env={"XDG_STATE_HOME": str(state)})["state folder"]
        self.assertIn('a"\\', check["detail"])
        self.assertNotIn("\x1b", check["detail"])
        self.assertIn("XDG_STATE_HOME", check["remedy"])

    def test_it_finds_a_missing_helper(self):
        alone = shutil.copy(lab.POSTERN, self.work)
        os.chmod(alone, 0o755)
        self.assertRegex(self.command(alone, "doctor", code=122).stdout, "FAILED +helper programs")

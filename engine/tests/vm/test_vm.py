"""One real VM from end to end. test_vm_hostile.py and booted_vm.py have the rest."""

import lab
from engine.tests.secrets.case import VALUE
from engine.tests.vm.case import VmCase

JOB = """
    uname -r; cat /proc/net/dev | grep -c :
    curl -sS https://example.test/ -H "Authorization: Bearer $KEY"
    curl -sS --noproxy '*' http://other.test/files/big | sha256sum
    curl -s --noproxy '*' -o /dev/null -w '%{http_code}\\n' http://denied.test/
    echo "$KEY" >"$HOME/key"; ls .env 2>/dev/null; cat; echo complaint >&2
    echo two >>kept.txt; rm gone.txt; mv old new; ln -s kept.txt link; chmod +x kept.txt
    rm -r anew; mkdir anew; echo fresh >anew/file"""


class EndToEnd(VmCase):
    time_limit_seconds = lab.guest.DEADLINE_SECONDS

    def test_fetches_a_secret_a_patch_and_a_bundle(self):
        digest = lab.web.add_file("big", 5 << 20)
        for name in ("kept.txt", "gone.txt", "old/deep/file", "anew/stale", ".env", "same"):
            self.write(name, "one\n")
        run = self.vm(JOB, "--allow", "example.test", "--allow", "other.test", "--secret",
                      "KEY=env:REAL@example.test", env={"REAL": VALUE}, input="typed\n", code=120)
        start = run.one("run.start")
        self.assertEqual((start["wall"], start["accel"]), ("vm", lab.guest.ACCEL))
        self.assertEqual(run.stdout.splitlines(), [start["kernel"], "1", "hello from example.test",
                                                   f"{digest}  -", "403", "typed"])
        self.assertIn("complaint\n", run.stderr)
        self.assertTrue(run.one("vm.ready")["capture"])
        self.assert_adds_up(run, opened=2, denied=1)
        self.assertEqual(self.since.names(), {"example.test", "other.test"})
        self.assertEqual(self.since.requests()[0].headers["authorization"], f"Bearer {VALUE}")
        held = (self.state / "runs/job/home/key").read_text().strip()
        self.assertTrue(held and held != VALUE)
        self.assertFalse((self.state / "runs/job/vm").exists())
        self.assertFalse((self.state / "runs/job/workspace/tree/same").exists())

        self.assertEqual((self.work / "kept.txt").read_text(), "one\n")
        self.postern("apply", "job", code=0)
        self.assertEqual({str(path.relative_to(self.work)): path.read_text()
                          for path in self.work.rglob("*") if path.is_file()},
                         {"kept.txt": "one\ntwo\n", "link": "one\ntwo\n", "new/deep/file": "one\n",
                          "anew/file": "fresh\n", ".env": "one\n", "same": "one\n"})
        self.assertTrue((self.work / "kept.txt").stat().st_mode & 0o100)
        self.assert_verifies()


class Refusals(VmCase):
    def refused(self, *flags, code, saying, **options):
        run = self.postern("box", *flags, "--", "echo", "ran", code=code, **options)
        self.assertIn(saying, run.stderr)
        self.assertEqual(run.stdout, "")

    def test_a_setting_that_would_do_nothing_is_refused(self):
        vm = lab.guest.FLAGS
        for flags, saying in [(("--wall", "vm"), "add --image"),
                              (("--accel", "tcg"), "add --wall vm"),
                              (("--cpus", "2"), "add --wall vm"),
                              ((*vm, "--allow-unix-sockets"), "does nothing in a VM"),
                              ((*vm, "--launcher", "firecracker"), "needs KVM"),
                              ((*vm, "--memory", "127MiB"), "at least 128MiB"),
                              ((*vm, "--disk", "1MiB"), "16MiB to 1TiB"),
                              ((*vm, "--kernel", "missing"), "no readable file")]:
            with self.subTest(flags):
                self.refused(*flags, code=121, saying=saying)

    def test_emulation_is_never_chosen_unasked(self):
        """/dev/kvm is made to open, as it does in a VM that can run none."""
        if "vmx" in (flags := open("/proc/cpuinfo").read().split()) or "svm" in flags:
            self.skipTest("this processor can run guests")
        self.fake_kvm()
        self.refused("--wall", "vm", "--image", lab.guest.IMAGE, code=122, saying="--accel tcg")

    def test_a_missing_part_names_its_remedy(self):
        self.refused(*lab.guest.FLAGS, env={"PATH": "/nowhere"}, code=122,
                     saying="install the package qemu-system")
        (self.state / "images/kernels").unlink()
        self.refused(*lab.guest.FLAGS, code=122, saying="postern image kernel")

"""What is refused before anything is sent. None of this needs a WireGuard link."""

import json

import lab
from lab import addresses as at

KEY = "bWFkZS11cC1wcml2YXRlLWtleS1mb3ItdGhlLXRlc3Q="
FILE = (f"[Interface]\nPrivateKey = {KEY}\nAddress = 10.99.1.2\nDNS = 10.99.0.53\n[Peer]\n"
        f"PublicKey = {'B' * 42}A=\nAllowedIPs = 10.99.0.0/16\nEndpoint = {at.SILENT}:51820\n")
NO_TUN = ["unshare", "--mount", "sh", "-c",
          '[ ! -d /dev/net ] || mount -t tmpfs tmpfs /dev/net; exec "$@"', "-"]


class Refusals(lab.TestCase):
    def refused(self, said, *flags, code=121, **options):
        link = self.use(lab.Capture())
        run = self.postern("guard", *flags, "--", "touch", "started", code=code, **options)
        self.assertIn(said, run.stderr)
        self.assertNotIn(KEY[:20], run.stderr)
        self.assertEqual((link.since(), (self.work / "started").exists()), ([], False))

    def test_a_mistake_in_the_file_is_named_with_its_line(self):
        for old, new, said in (
                ("PrivateKey = ", "", "a.conf:2: this is not KEY = VALUE"),
                ("DNS = 10.99.0.53", "", 'names no DNS server; add DNS = ADDRESS'),
                ("10.99.0.53", at.DNS, f"a.conf:4: DNS: {at.DNS} is outside the tunnel's")):
            with self.subTest(said):
                self.write("a.conf", FILE.replace(old, new))
                self.refused(said, "--wireguard", "a.conf")

    def test_flags_and_policies_that_make_no_sense(self):
        self.write("a.conf", FILE)
        self.write("both.toml", 'version = 1\n[paths.a]\nwireguard = "a.conf"\nurl = "http://a"')
        for said, *flags in (
                ("cannot read the WireGuard file b.conf", "--wireguard", "b.conf"),
                ("give the name of a wg-quick file", "--wireguard", FILE),
                ("keep one", "--wireguard", "a.conf", "--proxy", "http://a"),
                ("keep one", "--proxy", "http://a", "--wireguard", "a.conf"),
                ("--wireguard and --via", "--wireguard", "a.conf", "--via", "direct"),
                ("would overwrite a path's keys", "--wireguard", "a.conf", "--out", "a.conf"),
                ("both.toml:2: [paths.a] has both", "--policy", "both.toml")):
            with self.subTest(said):
                self.refused(said, *flags)

    def test_the_file_cannot_be_the_jobs_input(self):
        self.write("a.conf", FILE)
        self.refused("is a standard stream", "--wireguard", "/dev/stdin",
                     under=["sh", "-c", 'exec "$@" <a.conf', "-"])

    def test_with_neither_link_the_run_and_doctor_give_the_remedy(self):
        self.become_root()
        self.write("a.conf", FILE)
        checks = json.loads(self.postern("doctor", "--json", under=NO_TUN, code=0).stdout)["checks"]
        found = next(check for check in checks if check["name"] == "WireGuard")
        self.assertIn("wireguard-go", found["detail"])
        if "the kernel's link works" in found["detail"]:
            self.skipTest("needs a kernel without the wireguard module")
        self.assertFalse(found["ok"])
        self.assertIn("install wireguard-go", found["remedy"])
        self.refused("install wireguard-go", "--wireguard", "a.conf", code=123, under=NO_TUN)

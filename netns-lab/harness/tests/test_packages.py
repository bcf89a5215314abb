import re

from harness.tests.miniature import Miniature


class Packages(Miniature):
    """With stand-ins for dpkg, apt and sudo: nothing gets installed."""

    def packages(self, listed, *groups, code, uid=1000):
        self.write("netns-lab/packages.d/g.one", listed)
        for name, body in (("id", f"echo {uid}"), ("sudo", 'echo "sudo $*"'),
                           ("apt-get", ":"),
                           ("apt-cache", "echo '  Candidate: (none)'; echo 'Reverse Provides: '\n"
                                         "[ $2 != old ] || echo 'new 2.0 (= )'"),
                           ("dpkg-query",
                            "echo 'installed have x (= 1), y'; echo config-files purged")):
            self.write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
        script = self.root / "netns-lab/packages"
        script.write_text(re.sub(r"/(usr/sbin|etc/systemd)/", f"{self.root}/", script.read_text()))
        return self.call("netns-lab/packages", *groups, code=code, path=f"{self.root}/bin:/usr/bin")

    def test_nothing_is_said_when_an_alternative_is_there(self):
        self.assertEqual(self.packages("# note\n\nabsent | have  # why\nhave", "g", code=0), "")

    def test_what_an_installed_package_provides_is_there(self):
        self.assertEqual(self.packages("x\ny\n", "g", code=0), "")

    def test_what_is_missing_is_named_before_sudo(self):
        self.assertEqual(self.packages("have\npurged\na | b\n", "g", code=0),
                         "Missing packages: a|b purged\nsudo -- netns-lab/packages g\n")

    def test_what_the_distribution_lacks_stops_only_those_who_cannot_do_without(self):
        self.assertIn("offers none of: a b", self.packages("a | b", "g", code=2, uid=0))
        self.assertIn("is skipped: a b", self.packages("a | b", "--if-offered", "g", code=0, uid=0))
        self.assertIn("sudo -- netns-lab/packages --if-offered g",
                      self.packages("a | b", "--if-offered", "g", code=0))

    def test_a_renamed_package_is_found_under_its_new_name(self):
        self.assertEqual(self.packages("gone | old", "g", code=0, uid=0), "Installing: new\n")

    def test_an_unknown_group_is_an_error(self):
        self.assertIn("no group 'h'", self.packages("have", "g", "h", code=2))

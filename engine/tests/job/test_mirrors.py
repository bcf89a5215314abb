"""Real npm and apt fetch from the user's mirror under their presets, which no job can widen."""

import shutil
import unittest
from pathlib import Path

import lab
from matrix.compat import mirrors

WRITES = """
    import os, sys
    for path in sys.argv[1:]:
        for name, act in (("append", lambda: open(path, "a").write("#")),
                          ("replace", lambda: (open(path + "~", "w"), os.rename(path + "~", path))),
                          ("move-folder", lambda: (os.rename(os.path.dirname(path), folder),
                                                   os.rename(folder, os.path.dirname(path))))):
            folder = os.path.dirname(path) + "~"
            try:
                act()
                print(name, path)
            except OSError:
                pass
"""


class Case(lab.TestCase):
    def mirror(self, **options):
        root = self.folder / "www"
        root.mkdir()
        self.use(lab.Site("mirror.test", root=root, **options))
        return root

    def assert_unwritable(self, preset, *paths):
        job = lab.python(WRITES, *paths)
        self.assertEqual(self.postern("guard", "--preset", preset, "--", *job, code=0).stdout, "")
        control = self.command(*job, code=0).stdout
        for path in paths:
            self.assertIn(f"append {path}\nreplace {path}\n", control)


class Npm(Case):
    INSTALL = ("sh", "-ec", "npm install greeting >&2; node node_modules/greeting")

    def setUp(self):
        super().setUp()
        self.npmrc = self.home / ".npmrc"
        self.env["NODE_EXTRA_CA_CERTS"] = str(lab.CA)

    @unittest.skipUnless(shutil.which("npm"), "npm is not installed")
    def test_npm_installs_from_the_users_mirror(self):
        mirrors.add_npm(self.mirror(), "https://mirror.test")
        self.write(self.npmrc, "registry=https://mirror.test/npm/\n")
        run = self.postern("guard", "--preset", "npm", "--", *self.INSTALL, code=0)
        self.assertEqual(run.stdout.strip(), mirrors.GREETING)
        self.assertIn("npm=mirror.test:443", run.one("run.start")["presets"])
        self.assertEqual(self.since.names(), {"mirror.test"})

    @unittest.skipUnless(shutil.which("npm"), "npm is not installed")
    def test_the_workspaces_registry_is_denied(self):
        self.write(self.npmrc, "registry=https://mirror.test/npm/\n")
        self.write("package.json", "{}")
        self.write(".npmrc", "registry=https://denied.test/\nfetch-retries=0\n")
        run = self.postern("guard", "--preset", "npm", "--", *self.INSTALL, code=1)
        self.assertEqual({event["host"] for event in run.of("policy.deny")}, {"denied.test"})
        self.assertEqual(self.since.names(), set())

    def test_a_job_cannot_write_npms_configuration(self):
        self.env["npm_config_globalconfig"] = str(self.home / "prefix/etc/npmrc")
        self.write(self.npmrc, "registry=https://mirror.test/\n")
        self.assert_unwritable("npm", self.npmrc, self.write(self.home / "prefix/etc/npmrc", ""))

    def test_a_job_cannot_create_npms_configuration(self):
        self.env["npm_config_globalconfig"] = str(self.home / "prefix/etc/npmrc")
        self.env["npm_config_registry"] = "https://mirror.test/"
        self.write(self.home / "prefix/bin/keep", "")
        job = ("sh", "-c", "mkdir -p ~/prefix/etc; for file in ~/.npmrc ~/prefix/etc/npmrc; do "
                           "echo @job:registry=https://denied.test/ >> $file; done; true")
        self.postern("guard", "--preset", "npm", "--", *job, code=0)
        self.postern("check", "--preset", "npm", "denied.test:443", code=1)


@unittest.skipUnless(shutil.which("apt-get"), "apt is not installed")
class Debian(Case):
    def setUp(self):
        super().setUp()
        self.apt = Path("/etc/apt")  # the lab's own copy
        self.apt.rename("/etc/apt.aside")
        self.addCleanup(Path("/etc/apt.aside").rename, self.apt)
        self.addCleanup(shutil.rmtree, self.apt)
        self.sources = self.write(self.apt / "sources.list.d/lab.sources",
                                  "Types: deb\nURIs: mirror+file:/etc/apt/mirrors\nSuites: ./\n"
                                  "Trusted: yes\n")
        self.write(self.apt / "mirrors", "http://mirror.test/apt\n")

    def test_apt_fetches_from_a_private_mirror_once_given_the_flag_that_is_named(self):
        mirrors.add_apt(self.mirror(private=True))
        job = ("--", "sh", "-ec", mirrors.apt_script("-o Acquire::Retries=0"))
        refused = self.postern("guard", "--preset", "debian", *job, code=100)
        self.assertIn("--allow-private mirror.test", refused.stderr)
        self.assertEqual(self.since.requests(), [])
        run = self.postern("guard", "--preset", "debian", "--allow-private", "mirror.test", *job,
                           code=0)
        self.assertEqual(run.stdout.strip(), mirrors.GREETING)

    def test_a_job_cannot_write_apts_sources(self):
        self.assert_unwritable("debian", self.sources, self.apt / "mirrors",
                               self.apt / "sources.list.d/new.list")

    def test_a_job_cannot_create_apts_main_list(self):
        self.postern("guard", "--preset", "debian", "--", "sh", "-c",
                     "echo deb http://denied.test/ ./ >> /etc/apt/sources.list; true", code=0)
        self.postern("check", "--preset", "debian", "denied.test:80", code=1)

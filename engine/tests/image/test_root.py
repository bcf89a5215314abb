"""--root, on an image of this machine's apt and dpkg."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import lab
from engine.tests.image.case import ImageCase

PROGRAMS = "sh apt-get dpkg dpkg-deb dpkg-split tar rm diff cat id chown chmod ldconfig " \
    "start-stop-daemon".split()
CONTROL = ("Package: greeting\nVersion: 1\nArchitecture: all\n"
           "Maintainer: lab <lab@example.test>\nDescription: a greeting\n")
# What the scripts of real packages do.
AFTERWARDS = "#!/bin/sh -e\nchown 101:102 /greeting; chmod 440 /greeting; echo world >>/greeting\n"


class Root(ImageCase):
    def make_repository(self):
        tree, site = self.folder / "tree", self.folder / "site"
        self.write(tree / "DEBIAN/control", CONTROL)
        self.write(tree / "DEBIAN/postinst", AFTERWARDS, 0o755)
        self.write(tree / "greeting", "hello\n")
        site.mkdir()
        subprocess.run(["dpkg-deb", "-Zgzip", "--build", tree, site / "g.deb"], check=True,
                       capture_output=True)
        deb = (site / "g.deb").read_bytes()
        self.write(site / "Packages", f"{CONTROL}Filename: ./g.deb\nSize: {len(deb)}\n"
                   f"SHA256: {hashlib.sha256(deb).hexdigest()}\n")
        self.use(lab.Site("apt.example.test", root=site))

    def make_image(self):
        root = self.folder / "root"
        lab.guest.fill_root(root, PROGRAMS)
        for path in ("usr/lib/apt/methods/http", "usr/lib/apt/methods/store",
                     *(f"usr/share/dpkg/{name}table" for name in ("cpu", "tuple"))):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(f"/{path}", root / path)
        lab.guest.add_libraries(root, ["/usr/lib/apt/methods/http"])
        for path, text in (("etc/apt/sources.list",
                            "deb [trusted=yes] http://apt.example.test/ ./\n"),
                           ("etc/passwd", "root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/:\n"),
                           ("var/lib/dpkg/status", "")):
            self.write(root / path, text)
        for path in ("var/lib/dpkg/updates", "var/lib/dpkg/info", "var/lib/apt/lists/partial",
                     "var/cache/apt/archives/partial", "var/log/apt", "etc/apt/preferences.d"):
            Path(root, path).mkdir(parents=True)
        self.give(root)
        self.image("import", root, "--name", "made")

    def test_apt_installs_a_package_only_with_it_and_the_work_stays_the_users(self):
        if not shutil.which("apt-get"):
            self.skipTest("this machine has no apt")
        self.make_repository()
        self.make_image()
        flags = ["--image", "made", "--allow", "apt.example.test"]
        script = ("apt-get update >&2 && apt-get install -y greeting >&2 && cat /greeting >kept && "
                  "cat kept && echo $(id -u) $USER")
        run = self.box(script, *flags, "--root", "--name", "job")
        self.assertEqual(run.stdout, "hello\nworld\n0 root\n")
        self.assertIn("no_capabilities", run.one("run.start")["off"])
        self.postern("apply", "job", code=0)
        self.assertEqual((self.work / "kept").stat().st_uid, self.work.stat().st_uid)
        if not self.as_root:
            self.assertNotIn("no_capabilities",
                             self.box(script, *flags, code=100).one("run.start")["off"])

    def test_it_needs_an_image_and_gives_a_guard_nothing(self):
        self.assertIn("add --image", self.box("true", "--root", code=121).stderr)
        policy = self.write("p.toml", "version = 1\n[box]\nroot = true\n")
        run = self.postern("guard", "--policy", policy, "--", "grep", "CapEff", "/proc/self/status")
        self.assertEqual(run.stdout.split(), ["CapEff:", "0" * 16])
        self.assertNotIn("no_capabilities", run.one("run.start")["off"])

"""make install, uninstall and deb, of the programs under test. from_clone.py builds its own."""

import re
import shlex
import shutil
from pathlib import Path

import lab
from installed_case import ROOT, InstalledCase

PROGRAMS = sorted(path for path in Path(lab.POSTERN).parent.glob("postern*") if not path.suffix)
GIVEN = "PROGRAMS=" + " ".join(map(str, PROGRAMS))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Install(InstalledCase):
    def test_it_works_without_the_checkout_and_leaves_nothing_behind(self):
        prefix = self.home / "prefix"
        self.write(prefix / "bin/another", "")
        self.write(prefix / "bin/postern-of-the-last-version", "")
        self.write(prefix / "share/postern/installed", "bin/postern-of-the-last-version\n")
        self.make("install", "PREFIX=~/prefix", GIVEN)
        self.assertEqual(files_in(prefix / "bin"), {"another", *(path.name for path in PROGRAMS)})
        self.assert_does_its_main_job(prefix / "bin")

        restrict = ("mount -t tmpfs none /proc/sys/kernel; "
                    'echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec "$@"')
        doctor = self.command("unshare", "-Urm", "sh", "-ec", restrict, "-", "without", "userns",
                              "--", prefix / "bin/postern", "doctor", code=122)
        step = re.search(r"Run: sudo (\S*apparmor/install)", doctor.stdout).group(1)
        profiles = self.command(step, "--print", code=0).stdout
        self.assertEqual(re.findall(r"(?m)^profile \S+ (\S+)", profiles), [f"{prefix}/bin/postern"])

        self.make("uninstall", f"PREFIX={prefix}")
        self.assertEqual(files_in(prefix), {"bin/another"})
        self.assertEqual(list(prefix.rglob("*postern*")), [])
        self.assertIn("put nothing in", self.make("uninstall", f"PREFIX={prefix}", code=2).stderr)

    def test_mistakes_are_explained(self):
        self.assertIn("absolute path", self.make("install", "PREFIX=here", GIVEN, code=2).stderr)
        self.write("closed/file", "").parent.chmod(0o555)
        self.assertIn("use sudo",
                      self.make("install", f"DESTDIR={self.work}/closed", GIVEN, code=2).stderr)
        kept = self.write("kept-postern", "")
        self.write("prefix/share/postern/installed", "share/../../kept-postern\n")
        self.make("uninstall", f"PREFIX={self.work}/prefix", code=2)
        self.assertTrue(kept.exists())


class Staged(InstalledCase):
    """One installation under DESTDIR, which the tests only read."""

    stage = lab.SCRATCH / "alice/stage"
    share = stage / "opt/tools/share"

    def setUp(self):
        super().setUp()
        if not self.stage.exists():
            self.command("sh", "-c", 'umask 077; exec "$@"', "-", "make", "-s", "-C", ROOT, GIVEN,
                         "install", f"DESTDIR={self.stage}", "PREFIX=/opt/tools/", code=0)
        self.write(self.state / "runs/job/events.jsonl", "")
        self.write("my policy.toml", "")
        self.write("more/file", "")

    def test_the_files_name_the_prefix_and_are_open_to_all(self):
        self.assertIn("\nExecStart=/opt/tools/bin/postern signer ",
                      (self.share / "../lib/systemd/system/postern-signer.service").read_text())
        for path in self.stage.rglob("*"):
            self.assertIn(path.stat().st_mode & 0o7777, (0o644, 0o755), path)
            self.assertFalse(path.is_file() and bytes(self.stage) in path.read_bytes(), path)

    def test_each_command_has_a_page_with_all_of_its_help(self):
        names = re.findall(r"(?m)^(?:COMMAND|TOOL)\((\w+),",
                           (ROOT / "engine/cli/commands.def").read_text())
        pages = [self.share / f"man/man1/{page}.1"
                 for page in ("postern", *(f"postern-{name}" for name in names))]
        self.command("mandoc", "-Tlint", "-Wwarning", *pages, code=0)
        shown = self.command("mandoc", "-Tascii", "-Owidth=300", *pages, code=0).stdout
        main, *others = re.split(r"\nNAME\n", re.sub(".\b", "", shown))[1:]
        self.assertRegex(main, r"(?s)121 +The usage or conf.*POSTERN_SIGNER")
        for name, page in zip(names, others, strict=True):
            self.assertIn(f"postern-{name}(1)", main)
            if name in ("box", "witness", "diff"):
                said = self.postern(name, "--help", out=False).stdout.replace("`", "")
                said = re.sub(r"(?m)^[A-Z][\w ,]*:$", "", said)
                self.assertEqual(set(said.split()) - set(page.split()), {"Usage:"})

    def test_bash_completes(self):
        rows = {"ap": "apply approvals approve", "box --allow-p": "--allow-private",
                "guard --default ''": "allow deny ask", "guard --default = a": "allow ask",
                "box --preset cl": "claude-code", "presets py": "pypi", "diff ''": "job",
                "box --resume j": "job", "box --name j": "", "box --workspace m": "more",
                "check --policy my": "my policy.toml", "learn -o my": "my policy.toml",
                "guard -- cat my": "my policy.toml", "guard -- sha256": "sha256sum",
                "diff --color a": "auto always", "verify --require w": "witnessed",
                "image ''": "pull import ls rm kernel", "image import my": "my policy.toml",
                "ls ''": "--json --help", "diff '$(touch ran)'": ""}
        script = [f". {self.share}/bash-completion/completions/postern"]
        script += [f"COMP_WORDS=(postern {typed}) COMP_CWORD={len(shlex.split(typed))}; _postern; "
                   """echo $(printf '%s\\n' "${COMPREPLY[@]}" | awk '!seen[$0]++')"""
                   for typed in rows]
        offered = self.command("bash", "-c", "\n".join(script), code=0).stdout.splitlines()
        self.assertEqual({typed: sorted(line.split()) for typed, line in zip(rows, offered)},
                         {typed: sorted(line.split()) for typed, line in rows.items()})
        self.assertFalse((self.work / "ran").exists())

    def test_zsh_completes_at_a_terminal(self):
        lab.need("zsh")
        self.write(self.home / ".zshrc", f"""fpath=({self.share}/zsh/site-functions $fpath)
            autoload -U compinit; compinit -u -D; PS1='ready> '; postern() print -r "<$*>" """)
        terminal = self.use(lab.Terminal(columns=200))
        self.start(*lab.TAKE_CONTROL, "zsh", "-di", **terminal.streams)
        for typed, wanted in (("qua\tj\t", "quarantine job"),
                              ("box --default=as\t--sec\tA --preset cl\t-- cat my\t",
                               "box --default=ask --secret=A --preset claude-code "
                               "-- cat my policy.toml"),
                              ("ima\tim\tmy\t", "image import my policy.toml"),
                              ("learn -o my\tj\t", "learn -o my policy.toml job")):
            terminal.expect("ready> ")
            terminal.type(f"postern {typed}\n")
            self.assertEqual(terminal.expect("<.*>\r").rpartition("<")[2], f"{wanted}>\r")


class Package(InstalledCase):
    def test_dpkg_installs_one_that_works_and_removes_it(self):
        if not shutil.which("dpkg-shlibdeps"):
            self.skipTest("needs Debian's dpkg-dev")
        if lab.sanitized():
            self.skipTest("a sanitizer build is not packaged")
        package = self.make("deb-of-programs", f"DEB_DIR={self.home}", GIVEN, timeout=100)
        package = package.stdout.strip()
        self.assertRegex(self.command("dpkg-deb", "--field", package, code=0).stdout,
                         r"Depends: .*libssl.*, git\nSuggests: qemu.*squashfs-tools, e2fsprogs")
        root, dpkg = self.unpack(package)
        self.assert_does_its_main_job(root / "usr/bin")
        self.command(*dpkg, "--purge", "postern", code=0)
        self.assertEqual(files_in(root / "usr"), set())

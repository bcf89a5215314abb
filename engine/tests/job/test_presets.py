"""Presets, and the two that follow the user's own npm and apt configuration."""

import shutil
import unittest
from pathlib import Path
from urllib.parse import urlsplit

import lab
from lab import addresses as at


class Case(lab.TestCase):
    def rules(self, preset, env=None):
        lines = self.postern("presets", preset, code=0, env=env).stdout.splitlines()
        return sorted(line.strip() for line in lines[1:] if "#" not in line)


class Listing(Case):
    def test_all_are_listed_even_where_one_is_unusable(self):
        run = self.postern("presets", code=0, env={"npm_config_registry": "ftp://a.test"})
        self.assertEqual([line.split(":")[0] for line in run.stdout.splitlines()
                          if line[:1].isalpha()],
                         "pypi npm github debian apt-ubuntu go-proxy crates maven rubygems "
                         "anthropic openai claude-code codex gemini".split())
        self.assertIn("unusable here", run.stdout)
        self.assertEqual(self.rules("go-proxy"), ["proxy.golang.org:443", "sum.golang.org:443"])
        self.assertIn('did you mean "crates"?', self.postern("presets", "crate", code=121).stderr)


class Npm(Case):
    def with_npm(self, own_settings=""):
        """An npm of our own, since a distribution's may say where the global file is."""
        self.install_npm(self.home / "npm", "default.test")
        self.write(self.home / "npm/npmrc", own_settings)
        return {"PATH": f"{self.home}/npm/bin:/usr/bin:/bin"}

    def test_npms_own_file_moves_the_global_one_as_debians_does(self):
        moved = self.write(self.home / "etc/npmrc", "registry=https://moved.test\n")
        self.write(self.home / "prefix/etc/npmrc", "registry=https://prefix.test\n")
        env = {"npm_config_prefix": str(self.home / "prefix"),
               **self.with_npm(f"globalconfig={moved}\nprefix=/usr/local\n")}
        self.assertEqual(self.rules("npm", env), ["moved.test:443"])

    def test_variables_outrank_the_users_file_which_outranks_the_global_one(self):
        env = {"NPM_CONFIG_PREFIX": str(self.home / "prefix"), "MIRROR": "scope.test",
               **self.with_npm()}
        self.write(self.home / "prefix/etc/npmrc",
                   "registry=https://global.test\n@g:registry=http://g.test/\n")
        self.assertEqual(self.rules("npm", env), ["g.test:80", "global.test:443"])
        self.write(self.home / ".npmrc",
                   "\ufeff@s:registry = 'https://u:hunter2@${MIRROR}:8443/@s/'\r\n"
                   "registry=https://earlier.test\r\nregistry = https://user.test/ ; mine\r\n"
                   ";registry=https://comment.test\r\n//user.test/:_authToken=hunter2\r\n"
                   "[section]\r\nregistry=https://section.test\r\n")
        self.assertEqual(self.rules("npm", env), ["g.test:80", "scope.test:8443", "user.test:443"])
        env["npm_config_registry"] = "http://variable.test:4873"
        self.assertEqual(self.rules("npm", env),
                         ["g.test:80", "scope.test:8443", "variable.test:4873"])

    @unittest.skipUnless(shutil.which("npm"), "npm is not installed")
    def test_with_nothing_configured_it_agrees_with_npm(self):
        told = self.command("npm", "--no-update-notifier", "config", "get", "registry", code=0)
        self.assertEqual(self.rules("npm"), [f"{urlsplit(told.stdout.strip()).hostname}:443"])

    def test_with_no_npm_either_it_says_what_to_do(self):
        run = self.postern("check", "--preset", "npm", "a.test:443", code=121,
                           under=["env", "PATH=/nowhere"])
        self.assertIn("npm config set registry", run.stderr)

    def install_npm(self, folder, host):
        self.write(folder / "bin/npm", "#!/bin/sh\n", 0o755)
        self.write(folder / "lib/utils/config/definitions.js",
                   f"define('registry', {{\n  default: 'https://{host}/',\n")

    def test_nothing_in_the_workspace_is_trusted(self):
        self.write(".npmrc", "registry=https://workspace.test\n")
        self.install_npm(self.work / "tools", "workspace.test")
        self.install_npm(self.home / "tools", "installed.test")
        path = f"PATH=tools/bin:{self.work}/tools/bin:{self.home}/tools/bin"
        run = self.postern("presets", "npm", code=0, under=["env", path])
        self.assertIn("installed.test:443", run.stdout)
        self.assertNotIn("workspace.test", run.stdout)
        for name in (".npmrc", str(self.work / ".npmrc")):
            run = self.postern("presets", "npm", code=121, env={"npm_config_userconfig": name})
            self.assertIn("in the workspace", run.stderr)

    def test_a_bad_registry_names_its_file_but_not_its_password(self):
        self.write(self.home / ".npmrc", "registry=https://u:hunter2\n")
        run = self.postern("presets", "npm", code=121)
        self.assertIn(".npmrc has a URL with a bad host or port", run.stderr)
        self.assertNotIn("hunter2", run.stderr)

    def test_a_private_mirror_is_refused_with_the_exact_flag(self):
        self.write(self.home / ".npmrc", "registry=https://private.test/\n")
        question = ("check", "--preset", "npm", "private.test:443", "--resolves-to", at.PRIVATE)
        self.assertIn("hint:   --allow-private private.test\n",
                      self.postern(*question, code=1).stdout)
        self.postern(*question, "--allow-private", "private.test", code=0)


class Debian(Case):
    def setUp(self):
        super().setUp()
        self.apt = Path("/etc/apt")  # the lab's own copy
        if self.apt.exists():
            self.apt.rename("/etc/apt.aside")
            self.addCleanup(Path("/etc/apt.aside").rename, self.apt)
        (self.apt / "sources.list.d").mkdir(parents=True)
        self.addCleanup(shutil.rmtree, self.apt)

    def test_it_reads_both_styles_and_mirror_lists(self):
        for name, text in {
            "sources.list": "# deb http://comment.test/ s main\n"
                            "deb [ arch=amd64 signed-by=/k ] http://u:hunter2@a.test:81/d s main\n"
                            "deb-src\thttps://b.test/d s main # note\ndeb file:/srv/d ./\n",
            "sources.list.d/a.sources": "Types: deb\nuris: http://c.test:82/d\n# note\n"
                                        " http://d.test:83/d\nX-Other: 1\n http://other.test\n\n"
                                        "URIs: http://off.test/d\nEnabled: no\n\n"
                                        "URIs: mirror+file:///etc/apt/mirrors",
            "sources.list.d/b.list": "deb mirror+http://e.test:84/list s main\n",
            "sources.list.d/c.list.save": "deb http://saved.test/d s main\n",
            "mirrors": "# note\nhttps://f.test:85/d\tpriority:1\nfile:/srv/d\n",
        }.items():
            (self.apt / name).write_text(text)
        self.assertEqual(self.rules("debian"), ["a.test:81", "b.test:443", "b.test:80", "c.test:82",
                                                "d.test:83", "e.test:84", "f.test:85"])

    def test_with_no_mirror_it_says_so(self):
        self.assertIn("no source in /etc/apt", self.postern("presets", "debian", code=121).stderr)

"""The user's tools in a box: their programs, settings, mirrors and download caches."""

import shutil

import lab
from engine.tests.box.case import BoxCase
from engine.tests.changes.checkouts import tree

TOKEN = "made-up-token-4711"
MISSING = "PATH leads to programs that are not in the box"


class ToolsCase(BoxCase):
    def on_path(self, *folders):
        self.env["PATH"] = ":".join([*(str(self.home / name) for name in folders), "/usr/bin:/bin"])

    def furnish(self, files):
        for name, text in files.items():
            self.write(self.home / name, text)

    def link(self, name, target):
        path = self.write(self.home / name, "")
        path.unlink()
        path.symlink_to(target)

    def compiled(self, name):
        """A program that prints its arguments."""
        with open(shutil.which("echo"), "rb") as echo:
            return self.write(self.home / name, echo.read(), 0o755)

    def home_files(self):
        return tree(self.home, leave_out=("postern",))


class Programs(ToolsCase):
    def test_an_install_is_known_wherever_it_lies(self):
        for prefix, sign in (("conda/envs/work", "conda-meta/a.json"), ("conda", "conda-meta/a"),
                             ("../elsewhere/tool", "lib/data"), ("venv", "pyvenv.cfg")):
            self.script(self.home / prefix / "bin" / prefix.split("/")[-1],
                        f"cat ~/{prefix}/{sign}")
            self.furnish({f"{prefix}/{sign}": f"{prefix}\n", f"{prefix}/.env": TOKEN,
                          f"{prefix}/bin/deploy.pem": TOKEN})
        self.script(self.home / "conda/envs/work/bin/uname", "echo conda")
        self.compiled(".vendor/bin/lone")
        self.link("current", "../elsewhere/tool")
        self.furnish({"conda/.condarc": f"channels:\n - https://c.test/t/{TOKEN}/main\n",
                      "conda/envs/other/notes": TOKEN, "conda/pkgs/urls.txt": TOKEN,
                      "conda/envs/work/conda-meta/state": TOKEN, "venv/notes": TOKEN,
                      "conda/envs/work/etc/conda/activate.d/vars.sh": TOKEN})
        self.on_path("conda/envs/work/bin", "conda/bin", "current/bin", "venv/bin", ".vendor/bin")
        script = "sh -c uname; work; conda; tool; venv; lone lone"
        run = self.box(f"{script}; cat ~/conda/.condarc; ! grep -rl {TOKEN} {self.folder}")
        self.assertEqual(run.stdout,
                         self.outside(script).stdout + "channels:\n - https://c.test/main\n")
        self.assertNotIn(MISSING, run.stderr)

    def test_links_and_interpreters_are_followed_to_their_installs(self):
        self.script(self.home / "pythons/3/bin/snake", "cat ~/pythons/3/lib/word")
        self.furnish({"pythons/3/lib/word": "snake\n", "src/lone/notes": TOKEN})
        self.link(".local/bin/lone", self.compiled("src/lone/lone"))
        self.script(self.home / ".local/bin/tool", f"#!{self.home}/pythons/3/bin/snake\n")
        self.on_path(".local/bin")
        run = self.box("tool; lone lone; ls ~/src/lone")
        self.assertEqual(run.stdout, "snake\nlone\nlone\n")

    def test_what_cannot_be_shown_is_named_at_the_start(self):
        self.script(self.home / "bin/uname", f"echo mine # {TOKEN}")
        self.script(self.home / "project/bin/deploy", "true")
        self.link(".local/bin/id", self.script(self.home / "scripts/id", "echo mine"))
        self.furnish({"project/lib/a": "", "project/.git/HEAD": "", "notes/a": ""})
        self.on_path("bin", "project/bin", ".local/bin", "notes", "absent")
        run = self.box("ls ~")
        self.assertEqual(run.stdout, "")
        self.assertIn(MISSING + " (--read DIR shows them):\n" + "".join(
            f"postern:   {self.home}/{name}\n" for name in ("bin", "project/bin", "scripts"))
            + "postern: 0 ", run.stderr)
        run = self.box("uname; id", "--read", "~/bin", "--read", "~/scripts", "--exclude",
                       "~/project")
        self.assertEqual(run.stdout, "mine\nmine\n")
        self.assertNotIn(MISSING, run.stderr)

    def test_installs_are_private_and_a_resumed_box_has_them(self):
        self.script(self.home / ".local/bin/old", "true")
        self.furnish({".local/lib/package/1": "", ".local/share/uv/tools/a/uv-receipt.toml":
                      f"index = 'https://me:{TOKEN}@a.test/'"})
        self.on_path(".local/bin")
        before, look = self.home_files(), "cd ~/.local; ls bin lib/package"
        first = self.box(f"! grep -r {TOKEN} ~; cd ~/.local; touch share/uv/tools/.lock; "
                         f"mv bin/old bin/new; rm -r lib/package; mkdir -p lib/package/2; {look}",
                         "--name", "first")
        self.assertEqual(first.stdout, "bin:\nnew\n\nlib/package:\n2\n")
        self.assertEqual(self.box(look, "--resume", "first").stdout, first.stdout)
        self.assertEqual(self.box(look).stdout, "bin:\nold\n\nlib/package:\n1\n")
        self.assertEqual(self.home_files(), before)

    def test_where_no_overlay_can_be_had_nothing_real_is_written(self):
        self.script(self.home / ".local/bin/tool", "echo tool")
        self.furnish({".local/bin/mounted/a": "", ".cargo/registry/mounted/a": ""})
        for place in (".local/bin", ".cargo/registry"):
            self.mount("-t", "tmpfs", "none", self.home / place / "mounted")
        self.on_path(".local/bin")
        before = self.home_files()
        run = self.box("tool; ! touch ~/.local/bin/new; cd ~/.cargo/registry; touch new; ls",
                       "--preset", "crates")
        self.assertEqual((run.stdout, self.home_files()), ("tool\nnew\n", before))
        self.assertIn("bin is read-only", run.stderr)
        self.assertIn("registry starts empty", run.stderr)


class Settings(ToolsCase):
    LOGIN = f"https://me:{TOKEN}@"
    FILES = {
        ".config/go/env": f"GOPROXY={LOGIN}go.test,direct\nGOAUTH=echo {TOKEN}\n",
        ".cargo/config.toml": f'[source.a]\nregistry = "sparse+{LOGIN}cargo.test:8443/"\n'
                              f'[registry]\ntoken = "{TOKEN}"\n[env]\nANY = "{TOKEN}"\n',
        ".m2/settings.xml": f"<settings><servers><server><id>{TOKEN}</id></server></servers>"
                            "<mirrors><mirror><url>http://maven.test/</url></mirror></mirrors>"
                            "</settings>",
        ".config/uv/uv.toml": f'[[index]]\nurl = "{LOGIN}uv.test/simple"\n',
        ".config/pip/pip.conf": f"[global]\nextra-index-url =\n  {LOGIN}pip.test/simple\n",
        ".config/pnpm/rc": f"registry=https://pnpm.test/\n//pnpm.test/:_authToken={TOKEN}\n",
        ".yarnrc.yml": f"npmRegistryServer: https://yarn.test\nnpmAuthToken: {TOKEN}\n",
        ".npmrc": "registry=https://npm.test/\n",
        ".bundle/config": f"BUNDLE_MIRROR__ALL: https://gems.test\nBUNDLE_GEMS__TEST: {TOKEN}\n",
        ".gradle/gradle.properties": f"org.gradle.daemon=false\nnexus={TOKEN}\n",
    }
    MIRRORS = {"go-proxy=go.test:443", "crates=cargo.test:8443", "maven=maven.test:80",
               "pypi=uv.test:443", "pypi=pip.test:443", "pypi=variable.test:443",
               "npm=pnpm.test:443", "npm=yarn.test:443", "rubygems=gems.test:443"}

    def rules(self, command, **options):
        flags = [f"--preset={rule.split('=')[0]}" for rule in self.MIRRORS]
        run = self.postern(command, *flags, "--", "true", code=0, **options)
        return run, {rule for rule in run.one("run.start")["presets"] if ".test:" in rule}

    def test_each_tool_has_its_settings_and_none_of_its_credentials(self):
        self.furnish(self.FILES)
        self.env["UV_INDEX"] = f"own={self.LOGIN}variable.test/"
        run = self.box(f"cd; echo $UV_INDEX; cat {' '.join(self.FILES)}")
        self.assertNotIn(TOKEN, run.stdout + run.stderr)
        for kept in ("org.gradle.daemon", *(rule.split("=")[1].split(":")[0]
                                            for rule in self.MIRRORS)):
            self.assertIn(kept, run.stdout)

    def test_only_a_box_follows_the_mirrors_and_says_so(self):
        self.furnish(self.FILES)
        self.env["UV_INDEX"] = f"own={self.LOGIN}variable.test/"
        run, rules = self.rules("box")
        self.assertEqual(rules, self.MIRRORS | {"npm=npm.test:443"})
        self.assertIn(f"your mirror go.test:443, from {self.home}/.config/go/env", run.stderr)
        self.assertEqual(self.rules("guard")[1], {"npm=npm.test:443"})
        self.assertIn("in a box, also go.test:443", self.postern("presets", "go-proxy").stdout)

    def test_a_project_cannot_name_a_mirror(self):
        self.write("cargo/config.toml", self.FILES[".cargo/config.toml"])
        self.furnish({".npmrc": self.FILES[".npmrc"]})
        rules = self.rules("box", env={"CARGO_HOME": str(self.work / "cargo")})[1]
        self.assertEqual(rules, {"npm=npm.test:443"})

    def test_the_roots_that_settings_trust_come_in_and_nothing_beside_them(self):
        root = lab.CA.read_text()
        self.furnish({".config/pip/pip.conf": "[global]\r\ncert = ~/certs/a.pem\r\n",
                      ".npmrc": f'cafile="{self.home}/b.pem"\n', ".condarc": "ssl_verify: ~/c\n",
                      ".cargo/config.toml": f'[http]\ncainfo = "{self.folder}/d.pem"\n',
                      "certs/a.pem": f"{TOKEN}\n{root}{root}", "c": TOKEN, "../d.pem": root,
                      "b.pem": f"-----BEGIN CERTIFICATE-----\n-----BEGIN KEY-----\n{TOKEN}\n{root}",
                      "e.pem": root})
        self.write(".npmrc", f"cafile=~/e.pem\n_authToken={TOKEN}\n")
        run = self.box("cd; cat certs/a.pem b.pem; test ! -e c -a ! -e e.pem; grep -q e.pem .npmrc")
        self.assertEqual(run.stdout, root * 3)
        self.assertIn(f"your settings trust {self.folder}/d.pem, which is not in", run.stderr)

    def test_a_file_that_cannot_be_understood_or_is_excluded_stays_out(self):
        self.furnish({".cargo/config.toml": f"token = {TOKEN}", ".gemrc": "a: b\n"})
        run = self.box("ls -A ~", "--exclude", "~/.gemrc")
        self.assertEqual(run.stdout, "")
        self.assertIn("config.toml is not in the box: it is malformed", run.stderr)


class Caches(ToolsCase):
    PLACES = (".cache/pip", ".cache/uv", ".cache/pre-commit", ".cargo/registry", ".m2/repository",
              "go/pkg/mod")
    PRESETS = [f"--preset={name}" for name in ("pypi", "crates", "maven", "go-proxy")]

    def test_a_preset_reads_the_users_cache_and_writes_its_own(self):
        self.furnish({f"{place}/{name}": "real\n" for place in self.PLACES for name in "ab"})
        self.furnish({"go/pkg/mod/cache/vcs/a/config": TOKEN, ".cargo/credentials.toml": TOKEN})
        before = self.home_files()
        run = self.box(f"! grep -r {TOKEN} ~; for place in {' '.join(self.PLACES)}; do cd ~/$place;"
                       "echo job >> a; rm b; touch c; cat a; done", *self.PRESETS)
        self.assertEqual(run.stdout, "real\njob\n" * len(self.PLACES))
        self.assertIn(str(self.home / ".cache/uv"), run.one("run.start")["shown"])
        self.assertEqual(self.home_files(), before)
        self.assertEqual(self.box("ls -A ~").stdout, "")

    def test_a_cache_is_found_where_the_user_moved_it(self):
        self.furnish({"../big/cargo/registry/a": "cargo\n", "../big/mod/a": "go\n",
                      ".config/go/env": f"GOMODCACHE={self.folder}/big/mod\n"})
        self.env.update(CARGO_HOME=f"{self.folder}/big/cargo", UV_CACHE_DIR=str(self.home))
        run = self.box("cat ~/.cargo/registry/a $GOMODCACHE/a; ! test -e ~/.cache/uv",
                       *self.PRESETS)
        self.assertEqual(run.stdout, "cargo\ngo\n")

    def test_exclude_reaches_into_a_cache_that_was_moved(self):
        self.furnish({f"../big/cargo/registry/{name}": "real" for name in "ab"})
        self.env["CARGO_HOME"] = f"{self.folder}/big/cargo"
        run = self.box("cd; grep -rl real .", "--preset", "crates",
                       "--exclude", self.folder / "big/cargo/registry/a")
        self.assertEqual(run.stdout, "./.cargo/registry/b\n")

    def test_cache_and_exclude_each_keep_the_real_one_out(self):
        self.furnish({f"{place}/a": "real" for place in self.PLACES})
        run = self.box("cd; grep -rl real .", "--cache", "~/.cache", "--exclude", "~/go",
                       "--exclude", "~/.m2/repository/a", *self.PRESETS)
        self.assertEqual(run.stdout, "./.cargo/registry/a\n")


class Git(ToolsCase):
    IDENTITY = "[user]\nname = A\nemail = a@example.test\n"
    COMMIT = "git commit -q --allow-empty -m x; git tag -m x v1; git log --format=%G?"
    NOTICE = "commits in the box are not signed"

    def test_aliases_and_the_files_that_settings_name_come_in(self):
        self.furnish({".gitconfig": f"{self.IDENTITY}[include]\npath = more\n[commit]\n"
                      "template = ~/template\n[core]\nhooksPath = ~/hooks\n[credential]\n"
                      f"helper = !echo {TOKEN}\n[github]\ntoken = {TOKEN}\n",
                      "more": "[alias]\nhi = !echo hello\n", "template": "Why\n", "hooks/a": ""})
        run = self.box(f"git hi; ! grep -r {TOKEN} ~; git init -q; GIT_EDITOR='sed -i 1s/$/?/' "
                       "git commit -q --allow-empty; git log --format=%s")
        self.assertEqual(run.stdout, "hello\nWhy?\n")
        self.assertIn("hooks, which is not in the box", run.stderr)
        self.assertNotIn(self.NOTICE, run.stderr)

    def test_signing_is_off_wherever_it_was_set_and_a_notice_says_so(self):
        signing = f"{self.IDENTITY}[commit]\ngpgSign\n[tag]\ngpgSign\n[gpg]\nprogram = false\n"
        self.outside("git init -q --template=")
        for path in (self.work / ".git/config", self.home / ".gitconfig"):
            self.write(path, signing)
            self.outside("git commit -q --allow-empty -m x", code=128)
            run = self.box(self.COMMIT)
            self.assertEqual((run.stdout, run.stderr.count(self.NOTICE)), ("N\n", 1))
            path.write_text("")

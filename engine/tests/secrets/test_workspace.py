"""Files of the workspace that hold a secret, and what a resumed box brings along."""

from pathlib import Path

from engine.tests.changes.checkouts import BIG_TREE, CheckoutCase
from engine.tests.secrets.case import VALUE


def secret(source):
    return ["--allow", "example.test", "--secret", f"KEY={source}@example.test"]


class Sources(CheckoutCase):
    def assert_stays_out(self, path, *flags):
        """Renaming its folder takes the file from under any mount that only covers it."""
        run = self.box(f"cat {path} || :; git status --porcelain; mv conf moved", *flags)
        self.assertEqual(run.stdout, "")
        self.assertEqual([each for each in self.run_folder.rglob("*")
                          if each.is_file() and VALUE.encode() in each.read_bytes()], [])
        self.assertIn(f"  {path} (", run.stderr)
        self.assertEqual(self.changed(), {"conf/other", "moved/other"})

    def test_a_secrets_file_is_not_copied(self):
        self.write("conf/token", VALUE)
        self.commit("echo 1 > conf/other; ln -s conf/token link")
        self.assert_stays_out("conf/token", *secret("file:link"), "--include", "conf/token")
        self.assertEqual(self.box("ls moved", "--resume", self.name).stdout, "other\n")

    def test_a_policy_with_a_password_is_not_copied_or_carried(self):
        self.write("conf/p.toml",
                   f'version = 1\n[paths.office]\nurl = "http://me:{VALUE[10:]}@proxy.test"\n'
                   f"# {VALUE}\n")
        self.commit("echo 1 > conf/other")
        self.assert_stays_out("conf/p.toml", "--policy", "conf/p.toml")
        self.box("echo '#' >> conf/p.toml")
        self.assert_stays_out("conf/p.toml", "--policy", "conf/p.toml", "--resume", self.name)

    def test_one_in_a_big_ignored_tree_or_the_git_folder_is_absent(self):
        self.commit("echo big > .gitignore; mkdir .git/info;" + BIG_TREE.format("big"))
        for path in ("big/lib/token", ".git/info/token"):
            source = self.write(path, VALUE)
            self.box(f"test ! -e {path}", *secret(f"file:{path}"))
            source.unlink()

    def test_the_usual_state_folder_is_not_copied_when_another_is_in_use(self):
        self.write(self.home / ".local/state/postern/kept", VALUE)
        self.box("test ! -e state/postern; mv state moved", cwd=self.home / ".local",
                 env={"XDG_STATE_HOME": str(self.home / "other")})


class Resumed(CheckoutCase):
    def test_a_value_in_the_carried_work_is_refused(self):
        self.commit("echo out > .gitignore")
        self.env["REAL"] = VALUE
        for path in ("notes", "out/log", ".env"):
            with self.subTest(path=path):
                self.box(f"mkdir out; cat > {path}", input=VALUE)
                earlier, kept = self.name, self.run_folder / "workspace/tree"
                run = self.box("echo ran", "--resume", earlier, *secret("env:REAL"), code=121)
                self.assertEqual(run.stdout, "")
                self.assertIn(f"{kept / path},", run.stderr)
                self.assertNotIn(VALUE, run.stderr)
        (kept / path).unlink()
        self.box(":", "--resume", earlier, *secret("env:REAL"))


class CleanedSettings(CheckoutCase):
    """What cleaning cannot know for a credential is found in what the job would be shown."""

    def assert_refused(self, place, **more):
        run = self.box("echo ran", *secret("env:REAL"), env={"REAL": VALUE}, code=121, **more)
        self.assertEqual(run.stdout, "")
        self.assertIn(f"the file {place},", run.stderr)
        self.assertNotIn(VALUE, run.stderr)

    def test_a_value_in_a_git_alias_is_refused_also_from_a_subfolder_or_an_include(self):
        self.commit("mkdir sub; echo 1 > sub/file")
        included = self.write(self.home / "more", f"[alias]\n\tship = !deploy {VALUE}\n")
        self.command("git", "config", "include.path", included, code=0)
        for folder in (self.work, self.work / "sub"):
            self.assert_refused(self.work / ".git/config", cwd=folder)

    def test_a_value_in_carried_settings_is_refused(self):
        self.commit("echo 1 > file")
        self.assert_refused(self.write(self.home / ".npmrc", f"user-agent={VALUE}\n"))

    def test_a_value_in_the_users_own_git_alias_is_refused(self):
        self.commit("echo 1 > file")
        self.command("git", "config", "--global", "alias.ship", f"!deploy {VALUE}", code=0)
        self.assert_refused(self.home / ".gitconfig")

    def test_a_value_that_cleaning_keeps_out_is_no_obstacle(self):
        self.commit(f"""echo 1 > file; git init -q --bare ../bare
                        git -C ../bare remote add origin https://me:{VALUE[10:]}@example.test/""")
        self.command("mv", "../bare", "bare", code=0)
        self.write(".yarnrc.yml", f"npmAuthToken: {VALUE[10:]}\n")
        self.box('read -r value; ! grep -rsF "$value" . ~', *secret("env:REAL"),
                 env={"REAL": VALUE[10:]}, input=VALUE[10:] + "\n")

    def test_a_value_in_the_systems_settings_is_refused(self):
        self.commit("echo 1 > file")
        for name, rest in (("deploy.env", ""), ("npmrc", "_authToken=another\n")):
            path = Path("/etc", name)
            path.write_text(f"user-agent={VALUE}\n{rest}")
            self.addCleanup(path.unlink, missing_ok=True)
            self.assert_refused(path)
            path.unlink()

"""What is carried into a box, and what lasts from one box to the next."""

import shutil

import lab
from engine.tests.box.case import BoxCase

TOKEN = "made-up-token-4711"


class Variables(BoxCase):
    def variables(self, *flags, env):
        run = self.postern("box", *flags, "--", "env", "-0", code=0, env=env)
        return run, dict(item.split("=", 1) for item in run.stdout.split("\0")[:-1])

    def test_only_harmless_ones_come_in(self):
        env = {"LANG": "C.UTF-8", "AWS_SECRET_ACCESS_KEY": TOKEN, "SSH_AUTH_SOCK": "/run/agent",
               "JAVA_HOME": str(self.home / "unseen"), "SHELL": "/bin/sh", "TMPDIR": "/tmp",
               "PIP_INDEX_URL": f"https://me:{TOKEN}@index.test/simple"}
        self.assertIn(TOKEN, self.command("env", env=env).stdout)
        run, inside = self.variables(env=env)
        self.assertNotIn(TOKEN, run.stdout)
        self.assertEqual({name: inside[name] for name in env if name in inside},
                         {"LANG": "C.UTF-8", "SHELL": "/bin/sh",
                          "PIP_INDEX_URL": "https://index.test/simple"})

    def test_env_passes_and_sets_them_and_no_value_is_saved(self):
        run, inside = self.variables("--name", "job", "--env", "PASSED", "--env", "SET=first",
                                     "--env", f"SET={TOKEN}=\n", "--env", "EMPTY=", "--env",
                                     "UNSET", "--env", "PATH=/usr/bin", env={"PASSED": TOKEN})
        self.assertEqual([inside.get(name) for name in ("PASSED", "SET", "EMPTY", "UNSET", "PATH")],
                         [TOKEN, f"{TOKEN}=\n", "", None, "/usr/bin"])
        self.assertIn("UNSET is not set", run.stderr)
        self.assertIn('"SET"', (self.state / "runs/job/policy.toml").read_text())
        self.command("grep", "-r", TOKEN, self.state, run.record, code=1)

    def test_bad_names_and_a_proxy_password_are_refused(self):
        for word in ("=x", "1A=x", "A B"):
            self.refused("--env", word, saying="NAME=VALUE")
        policy = self.write(self.home / "p.toml", 'version = 1\n[paths.office]\n'
                            'url = "http://me@proxy.test:3128"\npassword_env = "WORD"\n')
        self.refused("--policy", policy, "--env", "WORD", saying="password", env={"WORD": TOKEN})


class Settings(BoxCase):
    def assert_no_token(self, *flags, **options):
        script = f"grep -rl {TOKEN} ~/ /etc/*rc /etc/*.conf /etc/gitconfig . 2>/dev/null || true"
        self.assertNotEqual(self.outside(script).stdout, "")
        self.assertEqual(self.box(script, *flags, **options).stdout, "")

    def test_git_knows_the_name_and_email(self):
        self.write(self.home / ".config/git/config", "[user]\nname = Old\nemail = a@example.test\n")
        self.write(self.home / ".gitconfig", '[User] name = "Zoë \\"Z\\" #1"\n signingKey = 1\n'
                   f"[http]\n extraHeader = Bearer {TOKEN}\n[other]\n name = kept\n")
        run = self.box("git init -q && git commit -q --allow-empty -m x && "
                       "git log --format='%an <%ae>' && git config other.name")
        self.assertEqual(run.stdout, 'Zoë "Z" #1 <a@example.test>\nkept\n')
        self.assert_no_token()

    def test_an_identity_behind_a_conditional_include_is_found(self):
        self.write(self.home / ".gitconfig", f'[includeIf "gitdir:{self.work}/"]\n path = job\n')
        self.write(self.home / "job", '[user]\n name = "A \\\\ B"\n email = a@work.test\n')
        self.outside("git init -q && mkdir part")
        run = self.box("git config --global -l", cwd=self.work / "part")
        self.assertEqual(run.stdout, "user.name=A \\ B\nuser.email=a@work.test\n")

    def test_npm_keeps_its_registries_and_loses_its_logins(self):
        self.write(self.home / ".npmrc", f"registry=https://me:{TOKEN}@npm.test/\n"
                   f"//npm.test/:_authToken={TOKEN}\n; _auth={TOKEN}\nproxy=http://proxy.test\n")
        self.write(".npmrc", f"@team:registry=https://team.test/\n_auth = {TOKEN}\n")
        self.assertEqual(self.box("cat ~/.npmrc").stdout,
                         "registry=https://npm.test/\n@team:registry=https://team.test/\n")
        self.assert_no_token()

    def test_a_project_cannot_link_its_npmrc_to_a_file_of_the_user(self):
        (self.work / ".npmrc").symlink_to(self.write(self.home / "diary", TOKEN))
        self.assert_no_token()

    def test_pip_keeps_its_indexes_and_loses_its_logins(self):
        self.write(self.home / ".pip/pip.conf", "[global]\ntimeout = 7\n")
        self.write(self.home / ".config/pip/pip.conf", "[global]\nextra-index-url =\n"
                   f"  https://{TOKEN}@a.test/simple\n  https://b.test/simple\n")
        self.assertEqual(self.box("cat ~/.pip/pip.conf ~/.config/pip/pip.conf").stdout,
                         "[global]\ntimeout = 7\n[global]\nextra-index-url =\n"
                         "  https://a.test/simple\n  https://b.test/simple\n")

    def test_the_settings_of_the_system_lose_their_logins_too(self):
        path = self.write("/etc/pip.conf", f"[global]\nindex-url = https://a:{TOKEN}@a.test/\n")
        self.addCleanup(path.unlink)
        self.assertIn("https://a.test/", self.box("cat /etc/pip.conf").stdout)
        self.assert_no_token()

    def test_a_user_missing_from_etc_passwd_has_a_name(self):
        if self.as_root:
            self.skipTest("root is always listed")
        self.mount("--bind", self.write(self.folder / "passwd", "root:x:0:0::/root:/bin/sh\n"),
                   "/etc/passwd")
        self.outside("id -un", code=1)
        self.assertEqual(self.box("id -un").stdout, "postern\n")


class Installs(BoxCase):
    def on_path(self, *folders):
        self.env["PATH"] = ":".join([*(str(self.home / name) for name in folders), "/usr/bin:/bin"])

    def test_nvm_pyenv_and_local_work_without_their_credentials(self):
        node = self.home / ".nvm/versions/node/v22.0.0"
        self.script(node / "bin/node", 'echo node "${1##*/}"')
        self.script(node / "lib/node_modules/agent/cli.js", "#!/usr/bin/env node\n")
        (node / "bin/agent").symlink_to("../lib/node_modules/agent/cli.js")
        self.write(node / "etc/npmrc", f"fund=false\n//npm.test/:_authToken={TOKEN}\n")
        self.script(self.home / ".pyenv/shims/snake", "exec ~/.pyenv/versions/3/bin/snake")
        self.script(self.home / ".pyenv/versions/3/bin/snake", "echo snake")
        self.write(self.home / ".pyenv/versions/3/pip.conf", f"[global]\npassword={TOKEN}\n")
        self.script(self.home / ".local/bin/tool", "cat ~/.local/lib/tool/data")
        self.write(self.home / ".local/lib/tool/data", "tool\n")
        self.script(self.home / ".cargo/bin/crate", "echo crate")
        for path in (".pyenv/.netrc", ".local/share/keyrings/login", ".cargo/credentials.toml"):
            self.write(self.home / path, TOKEN)
        self.on_path(node / "bin", ".pyenv/shims", ".local/bin", ".cargo/bin")
        script = f"agent; snake; tool; crate; grep -rl {TOKEN} ~ | wc -l"
        self.assertEqual(self.outside(script).stdout, "node agent\nsnake\ntool\ncrate\n5\n")
        self.assertEqual(self.box(script).stdout, "node agent\nsnake\ntool\ncrate\n0\n")

    def test_an_install_that_is_not_on_the_path_is_absent(self):
        self.script(self.home / ".local/bin/tool", "true")
        self.box("! test -e ~/.local/bin")

    def test_a_link_in_an_install_does_not_bring_in_the_home(self):
        self.script(self.home / ".local/bin/tool", "true")
        self.write(self.home / "diary", "")
        (self.home / ".local/lib").symlink_to(self.folder)
        self.on_path(".local/bin")
        self.box(f"tool && ! test -e ~/diary && ! test -e {self.folder}/records")

    def assert_hint_mends(self, command, *paths, code=127):
        flags = [word for path in paths for word in ("--read", str(self.home / path))]
        self.assertEqual(self.command(command).stdout, "works\n")
        run = self.postern("box", "--", command, code=code)
        self.assertEqual(run.stderr.count(f"add {' '.join(flags)}\n"), 1, run)
        run = self.postern("box", *flags, "--", command, code=0)
        self.assertEqual(run.stdout, "works\n")
        self.assertNotIn("--read", run.stderr)

    def test_the_error_names_each_read_that_a_command_needs(self):
        self.script(self.home / "venv/bin/tool", f"#!{self.home}/lang/bin/lang\n")
        self.write(self.home / "venv/pyvenv.cfg", "")
        self.write(self.home / "lang/lib/word", "works\n")
        self.script(self.home / "lang/bin/lang", "cat ~/lang/lib/word")
        (self.home / "bin").mkdir()
        (self.home / "bin/tool").symlink_to("../venv/bin/tool")
        self.on_path("bin")
        self.assert_hint_mends("tool", "bin", "venv", "lang")

    def test_it_names_the_interpreter_of_a_script_in_the_workspace(self):
        self.script("job", "#!/usr/bin/env -S lang -x\n")
        self.script(self.home / "bin/lang", "echo works")
        self.on_path("bin")
        self.assert_hint_mends("./job", "bin")

    def test_it_warns_when_another_program_of_that_name_will_run(self):
        self.script(self.home / "bin/uname", "echo works")
        self.on_path("bin")
        self.assert_hint_mends("uname", "bin", code=0)

    def test_a_command_that_exists_nowhere_gets_no_hint(self):
        self.assertNotIn("--read", self.postern("box", "--", "no-such-tool", code=127).stderr)


class Cache(BoxCase):
    def test_folders_last_between_boxes_and_the_real_ones_are_untouched(self):
        self.write(self.home / ".npm/real", "")
        places = ["~/.npm", "~/.cache/new", "build", "/tmp/shared", "/var/cache/tool"]
        flags = [word for place in places for word in ("--cache", place)]
        for number in "12":
            run = self.box("; ".join(f"mkdir -p {place}; touch {place}/{number}; echo $(ls {place})"
                                     for place in places), *flags)
        self.assertEqual(run.stdout, "1 2\n" * len(places))
        self.assertEqual(run.one("file.patch")["files"], 0)
        self.assertEqual(self.outside("ls ~/.npm; ls ~/.cache build", code=2).stdout, "real\n")
        self.box("! test -e ~/.npm")

    def test_a_file_lasts_and_can_be_renamed_over_or_removed(self):
        real = self.write(self.home / ".agent.json", "real\n")
        flags = ["--cache", real]
        script = "set +e; cd; cat .agent.json; echo {} > new; mv new .agent.json"
        self.assertEqual([self.box(script.format(n), *flags).stdout for n in "123"],
                         ["", "1\n", "2\n"])
        self.box("rm ~/.agent.json", *flags)
        self.box("! test -e ~/.agent.json", *flags)
        self.assertEqual(real.read_text(), "real\n")

    def test_a_box_that_never_had_the_file_does_not_remove_it(self):
        idle = self.waiting_box("true", "--cache", "~/file")
        self.box("touch ~/file", "--cache", "~/file")
        self.assert_code(idle.wait(), 0)
        self.box("test -f ~/file", "--cache", "~/file")

    def test_each_workspace_has_its_own(self):
        long = self.write(self.folder / ("x" * 250) / ("%" * 250) / "a", "").parent
        for cwd, seen in ((self.work, ""), (long, ""), (self.work, "a\n"), (long, "a\n")):
            self.assertEqual(self.box("ls ~/c; touch ~/c/a", "--cache", "~/c/", cwd=cwd).stdout,
                             seen)

    def test_a_link_is_not_cached(self):
        self.write(self.folder / "private/diary", "")
        run = self.box(f"ln -s {self.folder}/private ~/c", "--cache", "~/c")
        self.assertIn("was not cached", run.stderr)
        self.box("! test -e ~/c/diary", "--cache", "~/c")

    def test_what_cannot_be_cached_is_refused(self):
        self.write("file", "")
        (self.home / "link").symlink_to("/usr")
        self.refused("--read", "~/link", "--cache", "~/link/share", saying="through a link")
        for paths, saying in ((["~"], "--resume"), (["."], "--resume"), (["/"], "--resume"),
                              (["/proc/x"], "itself"), (["/usr/absent"], "read-only"),
                              (["file"], "single file"), (["~/a/b", "~/a"], "overlaps")):
            with self.subTest(paths):
                self.refused(*(word for path in paths for word in ("--cache", path)), saying=saying)


class Resume(BoxCase):
    def test_the_home_and_the_work_go_on_in_a_linked_run(self):
        first = self.box("echo hello > ~/chat; echo 1 > work", "--name", "first")
        for name in ("second", "again"):
            run = self.box("cat ~/chat work; echo more >> ~/chat", "--resume", "first", "--name",
                           name, cwd=self.home)
            self.assertEqual(run.stdout, "hello\n1\n")
        start = run.one("run.start")
        self.assertEqual((start["resumes"], start["resumes_run"]),
                         ("first", first.one("run.start")["run"]))
        self.assertEqual(self.box("cat ~/chat", "--resume", "second").stdout, "hello\nmore\n")
        self.box("! test -e ~/chat && ! test -e work")

    def test_links_in_the_earlier_home_lead_nowhere(self):
        target = self.write(self.folder / "target/kept", "").parent
        self.box(f"cd; ln -s {target} .config; ln -s {target} data; ln -s {target}/rc .npmrc",
                 "--name", "first")
        self.write(self.home / ".config/pip/pip.conf", "[global]\ntimeout = 7\n")
        self.write(self.home / ".npmrc", "fund=false\n")
        self.write(self.home / "data/set/file", "")
        self.box("true", "--resume", "first")
        run = self.box("true", "--resume", "first", "--read", "~/data/set", code=None)
        self.assertEqual([path.name for path in target.iterdir()], ["kept"])
        self.assert_code(run, 122)
        self.assertIn("in the way", run.stderr)

    def test_only_a_stopped_box_can_be_resumed(self):
        self.postern("guard", "--name", "plain", "--", "true", code=0)
        self.waiting_box("true", "--name", "live")
        for name, saying in (("plain", "no box"), ("live", "still running"), ("no", "no run")):
            self.refused("--resume", name, saying=saying)


class PolicyFile(BoxCase):
    def test_all_of_it_can_be_set_there(self):
        if lab.sanitized():
            self.skipTest("a sanitized init cannot live under a limit on its address space")
        self.write(self.home / "notes", "notes\n")
        self.write(".env", "included\n")
        policy = self.write(self.home / "p.toml", f"""version = 1
            [wall]
            kind = "files"
            [box]
            workspace = "{self.work}"
            read = ["~/notes"]
            cache = ["~/c/"]
            env = ["WORD=word"]
            include = [".env"]
            copy_all = true
            [limits]
            process_memory = "1GiB"
            disk = "1GiB"
        """)
        run = self.box("cat ~/notes .env; echo $WORD; test -d ~/c && ulimit -v", "--policy", policy,
                       cwd=self.home)
        self.assertEqual(run.stdout, "notes\nincluded\nword\n1048576\n")
        self.assertIn("credential_files", run.one("run.start")["off"])

    def test_a_command_with_no_box_refuses_each_setting_but_for_the_box_table(self):
        for flag in ("--workspace=.", "--read=/usr", "--cache=c", "--env=A", "--include=a",
                     "--exclude=a", "--copy-all"):
            self.assertIn("does nothing outside a box",
                          self.postern("guard", flag, "--", "true", code=121).stderr)
        for line in ("[limits]\nprocesses = 9", '[limits]\nmemory = "1GB"',
                     '[limits]\nprocess_memory = "1GB"', '[limits]\ndisk = "1GB"'):
            policy = self.write("p.toml", f"version = 1\n{line}\n")
            run = self.postern("guard", "--policy", policy, "--", "true", code=121)
            self.assertRegex(run.stderr, r"p.toml:3: \w+ does nothing outside a box")


class Secrets(BoxCase):
    def test_a_value_in_what_the_job_would_see_is_refused(self):
        source = self.write(self.home / "shown/token", TOKEN, 0o600)
        flags = ["--secret", f"KEY=file:{source}@example.test", "--allow", "example.test",
                 "--read", source.parent]
        self.write(".env", TOKEN)
        self.assertEqual(self.box(f"cat {source}", *flags).stdout, "")
        for copy in (self.work / "notes", source.parent / "copy"):
            shutil.copyfile(source, copy)
            self.assertNotIn(TOKEN, self.refused(*flags, saying=copy.name).stderr)
            copy.unlink()

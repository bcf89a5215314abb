"""The user's configuration, a project's accepted policy, each --policy and the flags."""

import os

import lab

HEAD = "version = 1\n"
FETCH = ("curl", "-sf", "http://example.test/")


def rules(**lists):
    return HEAD + "[policy]\n" + "".join(f"{key} = {items!r}\n" for key, items in lists.items())


class Layers(lab.TestCase):
    def configure(self, text):
        self.command("mkdir", "-p", self.home / ".config/postern", code=0)
        return self.write(self.home / ".config/postern/config.toml", text)

    def accept(self, text, name="postern.toml"):
        self.write(name, text)
        return self.postern("accept", name, code=0)

    def decided(self, host, *flags, code, **more):
        answer = self.postern("check", *flags, f"{host}:443", code=code, **more).stdout
        return next(line.split(None, 1)[1] for line in answer.splitlines() if "from:" in line)

    def test_lists_add_up_and_check_names_the_layer(self):
        config = self.configure(rules(allow=["a.test"], presets=["pypi"]))
        self.accept(rules(allow=["b.test"], presets=["crates"]))
        self.write("one.toml", rules(allow=["c.test"]))
        self.write("two.toml", rules(allow=["d.test"]))
        flags = ("--policy", "one.toml", "--policy", "two.toml", "--allow", "e.test")
        for host, layer in (("a.test", f"{config}:3"), ("pypi.org", f"{config}:4"),
                            ("b.test", f"{self.work}/postern.toml:3"), ("c.test", "one.toml:3"),
                            ("d.test", "two.toml:3"), ("e.test", "--allow")):
            self.assertEqual(self.decided(host, *flags, code=0), layer)
        self.assertEqual(self.decided("f.test", *flags, code=1), "Postern's defaults")
        for host in ("a.test", "b.test"):
            self.decided(host, "--no-config", *flags, code=1)

    def test_a_deny_anywhere_wins(self):
        config = self.configure(rules(allow=["b.test"], deny=["a.test"]))
        self.accept(rules(allow=["a.test"], deny=["b.test"]))
        self.assertEqual(self.decided("a.test", code=1), f"{config}:4")
        self.assertEqual(self.decided("b.test", code=1), f"{self.work}/postern.toml:4")
        self.assertIn(f"{config}:4 denies",
                      self.postern("check", "--allow", "a.test:22", "a.test:22", code=121).stderr)

    def test_a_later_layer_overrides_a_single_value(self):
        def limit(size):
            return rules(allow=["a.test"]) + f'upload_limits = {{"a.test" = {size}}}\n'
        self.configure(limit(5))
        self.accept(limit(7))
        self.assertIn("limit:  7 bytes", self.postern("check", "a.test:443", code=0).stdout)

    def test_only_the_accepted_bytes_count(self):
        self.write("postern.toml", rules(allow=["example.test"]))
        run = self.postern("guard", "--", *FETCH, code=22)
        self.assertIn("which you have not accepted", run.stderr)
        shown = self.postern("accept", "postern.toml", code=0).stdout
        self.assertIn('policy.allow = [\n  "example.test",', shown)
        self.assertNotIn("ignoring", self.postern("guard", "--", *FETCH, code=0).stderr)
        for edited in (rules(allow=["example.test"]) + "#", rules(allow=["example.tesT"])):
            self.write("postern.toml", edited)
            self.assertIn("has changed", self.postern("check", "example.test:80", code=1).stderr)
        self.write("postern.toml", rules(allow=["example.test"]))
        self.write("other/postern.toml", rules(allow=["example.test"]))
        self.postern("check", "example.test:80", code=0)
        self.postern("accept", "postern.toml", "--forget", code=0)
        self.postern("accept", "postern.toml", "--forget", code=1)
        self.postern("check", "example.test:80", code=1)

    def test_an_acceptance_holds_for_one_folder(self):
        self.accept(rules(allow=["a.test"]), "one/postern.toml")
        self.write("two/postern.toml", rules(allow=["a.test"]))
        self.postern("check", "a.test:443", cwd=self.work / "two", code=1)
        self.postern("check", "a.test:443", cwd=self.work / "one", code=0)

    def test_accept_shows_what_opens_and_a_terminal_can_decline(self):
        self.write("postern.toml", rules(presets=["pypi"]) + 'default = "allow"\n'
                   '[box]\nread = ["~/.ssh", "a\u202eb"]\n')
        terminal = self.use(lab.Terminal())
        asking = self.start(*lab.TAKE_CONTROL, lab.POSTERN, "accept", **terminal.streams)
        for expected in (r'box.read = \["~/.ssh", "\S+/a\\', "pypi=pypi.org", "default_deny",
                         "y/N"):
            terminal.expect(expected)
        terminal.type("\n")
        self.assertEqual(asking.wait().code, 1)
        self.postern("check", "pypi.org:443", code=1)

    def test_accept_finds_the_file_above_and_says_whose_variables_go_in(self):
        self.assertIn("no postern.toml in or above", self.postern("accept", code=121).stderr)
        self.write("postern.toml", rules(allow=["a.test"]) + '[box]\nenv = ["MINE", "SET=1"]\n')
        below = self.write("sub/in/file", "").parent
        shown = self.postern("accept", cwd=below, code=0).stdout
        self.assertIn("your own value of MINE", shown)
        self.assertNotIn("your own value of SET", shown)
        self.postern("check", "a.test:443", code=0)
        self.postern("accept", "--forget", cwd=below, code=0)
        self.postern("check", "a.test:443", code=1)

    def test_guard_says_how_to_leave_out_a_secret_that_a_layer_binds(self):
        self.configure(rules(allow=["a.test"]) + '[secrets]\nbind = ["KEY@a.test"]\n')
        self.assertIn("--no-config", self.postern("guard", "--", "true", code=121).stderr)
        self.postern("guard", "--no-config", "--", "true", code=0)

    def test_a_secret_under_box_is_left_to_boxes(self):
        key = self.write(self.folder / "key", "made-up-value-0123456789\n")
        key.chmod(0o600)
        head, bind = rules(allow=["a.test"]), f'bind = ["KEY=file:{key}@a.test"]\n'
        self.write("team.toml", f"{head}[box]\n{bind}read_seconds = 9\nrenew_seconds = 99\n"
                   "placeholders_in_bodies = true\n")
        job = "--policy", "team.toml", "--", "sh", "-c", "echo ${KEY:+bound}"
        for command, seen in ("guard", "\n"), ("trace", "\n"), ("box", "bound\n"):
            self.assertEqual(self.postern(command, *job, code=0).stdout, seen)
        other = "[secrets]\n" + bind.replace("KEY", "OTHER")
        for tables in other, f"{other}[box]\n{bind}", f"[box]\n{bind}{other}":
            self.write("team.toml", head + tables)
            self.assertIn("[secrets] to [box]", self.postern("guard", *job, code=121).stderr)

    def test_a_bad_file_is_not_accepted_and_an_unaccepted_one_stops_nothing(self):
        self.write("postern.toml", HEAD + "alow = 1\n")
        self.assertIn("postern.toml:2: unknown key", self.postern("accept", code=121).stderr)
        self.assertIn("--policy", self.postern("accept", "team.toml", code=121).stderr)
        self.postern("check", "--allow", "a.test", "a.test:443", code=0)

    def test_a_planted_file_does_not_hide_the_accepted_one(self):
        self.accept(rules(deny=["a.test"]))
        self.write("sub/postern.toml", HEAD)
        self.command("sh", "-c", "mkdir -p sub/.git sub/in; mkfifo sub/in/postern.toml", code=0)
        self.assertEqual(self.decided("a.test", "--default", "allow", code=1,
                                      cwd=self.work / "sub/in"), f"{self.work}/postern.toml:3")

    def test_naming_the_file_needs_no_acceptance(self):
        self.write("postern.toml", rules(allow=["a.test"]))
        self.assertEqual(self.postern("check", "--policy", "postern.toml", "a.test:443",
                                      code=0).stderr, "")

    def test_trace_stays_open_but_for_deny_rules(self):
        self.configure(rules(allow=["a.test"], presets=["pypi"], deny=["denied.test"]))
        self.accept(rules(allow=["b.test"]) + 'default = "deny"\n')
        run = self.postern("trace", "--", *FETCH, "http://denied.test/", code=22)
        self.assert_adds_up(run, opened=1, denied=1)
        self.postern("trace", "--allow", "c.test", "--", *FETCH, code=22)

    def test_one_file_serves_guard_and_box_from_a_subfolder(self):
        self.write(self.folder / "data/set", "shared\n")
        self.write("sub/file", "")
        team = (rules(allow=["example.test"]) + '[wall]\nkind = "net"\n[box]\nworkspace = "."\n'
                'read = ["../data"]\nread_if_present = ["~/absent"]\nprocesses = 77\n')
        self.accept(team)
        self.write("team.toml", 'relative_to = "file"\n' + team)
        for flags in ((), ("--no-config", "--policy", "../team.toml")):
            self.postern("guard", *flags, "--", *FETCH, cwd=self.work / "sub", code=0)
            run = self.box("cat ../../data/set; ls ../team.toml", *flags, cwd=self.work / "sub")
            self.assertEqual(run.stdout, "shared\n../team.toml\n")

    def test_the_project_is_the_workspaces(self):
        self.accept(rules(allow=["example.test"]))
        self.box(" ".join(FETCH), "--name", "first", "--workspace", self.work, cwd=self.folder)
        self.box(" ".join(FETCH), "--resume", "first", cwd=self.folder)

    def test_a_limit_outside_box_is_still_never_inert(self):
        self.configure(HEAD + "[limits]\nprocesses = 77\n")
        self.assertIn("config.toml:3: processes does nothing outside a box",
                      self.postern("guard", "--", "true", code=121).stderr)

    def test_files_as_editors_save_them(self):
        saved = "\ufeff" + rules(allow=["a.test"]).replace("\n", "\r\n")
        self.configure(saved)
        self.postern("check", "a.test:443", code=0)
        self.accept(saved.replace("a.test", "b.test"))
        self.postern("check", "b.test:443", code=0)

    def test_apply_guards_every_layer_that_lies_in_the_workspace(self):
        self.write("dotfiles/mine", HEAD)
        self.write("a", HEAD)
        self.write("b", HEAD)
        self.command("sh", "-c", 'mkdir -p x/postern && ln -s "$PWD/dotfiles/mine" '
                     "x/postern/config.toml", code=0)
        self.env["XDG_CONFIG_HOME"] = str(self.work / "x")
        for number, path in enumerate(("dotfiles/mine", "a", "b", "x/postern/new")):
            self.box(f"mkdir -p x/postern; echo '#' >> {path}", "--name", f"n{number}",
                     "--policy", "a", "--policy", "b")
            self.assertIn("sensitive", self.postern("apply", f"n{number}", code=1).stderr, path)

    def test_a_link_to_nothing_is_refused(self):
        os.unlink(config := self.configure(HEAD))
        os.symlink(self.home / "nothing", config)
        self.assertIn("link to nothing",
                      self.postern("guard", "--no-config", "--", "true", code=121).stderr)

    def test_no_job_writes_the_file_that_a_profile_links_to(self):
        profiles = self.configure(HEAD).parent / "profiles"
        mine, other = (self.write(f"dotfiles/{name}", HEAD) for name in ("mine", "other"))
        self.command("mkdir", profiles, code=0)
        self.command("ln", "-s", mine, profiles / "mine.toml", code=0)
        self.postern("guard", "--", "sh", "-c", f"echo job >> {mine}; echo job > {other}", code=0)
        self.assertEqual((mine.read_text(), other.read_text()), (HEAD, "job\n"))

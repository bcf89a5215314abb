"""What apply guards beyond a path's own name: the links to it, and what it knows of the run."""

from engine.tests.changes.checkouts import CheckoutCase, tree


class Links(CheckoutCase):
    def test_the_way_to_the_hooks_folder_cannot_be_changed(self):
        self.commit("mkdir -p scripts/hooks; touch scripts/hooks/keep; ln -s scripts/hooks hooks")
        for setting, script, paths in (
                ("hooks", "ln -sfn mine hooks", {"hooks"}),
                ("hooks", "rm hooks; mkdir hooks; touch hooks/pre-push",
                 {"hooks", "hooks/pre-push"}),
                ("absent/hooks", "ln -s mine Absent", {"Absent"})):
            with self.subTest(script=script):
                self.sh(f"git config core.hooksPath {setting}")
                self.box(f"mkdir mine; touch mine/pre-push; {script}")
                self.assert_denied(paths, "on the way to", "--allow-sensitive")
        self.box("mkdir absent; touch absent/plain; ln -s scripts other")
        self.apply()

    def test_each_link_on_the_way_to_a_sensitive_file_is_sensitive(self):
        self.write("policies/real", "version = 1\n")
        self.commit("""touch notes settings; ln -s notes middle; ln -s middle CLAUDE.md
                       ln -s policies/real given; ln -s settings included; ln -s notes plain
                       git config include.path ../included; git config -f settings include.path more
                       mkdir .git/hooks; ln -s ../../tools/check .git/hooks/pre-push""")
        self.box("touch mine more; for link in middle given included tools plain; do "
                 "ln -sfn mine $link; done", "--policy", "given")
        self.assert_denied({"middle", "given", "included", "more", "tools"}, "sensitive")
        self.apply("--skip-sensitive")
        self.assertEqual(self.sh("readlink middle plain"), "notes\nmine\n")

    def test_links_that_the_box_did_not_start_with_count_too(self):
        self.commit("""mkdir -p tools agents/claude sub; echo .claude > .gitignore
                       ln -s tools/env.sh .envrc; ln -s agents/claude .claude
                       ln -s ../../common agents/claude/settings.json""")
        self.box("touch tools/env.sh tools/plain agents/claude/new common later")
        self.sh("ln -s ../later sub/AGENTS.md")
        self.assert_denied({"tools/env.sh", "agents/claude/new", "common", "later"}, "sensitive")


class Run(CheckoutCase):
    def test_a_second_apply_writes_only_what_the_first_skipped(self):
        self.commit("echo old > reverted; echo old > edited")
        self.box("for name in reverted edited removed AGENTS.md; do echo new > $name; done")
        self.apply("--skip-sensitive")
        self.sh("git checkout -q reverted; echo mine > edited; rm removed")
        before = tree(self.work)
        self.apply("--allow-sensitive")
        self.assertEqual(tree(self.work), {**before, "AGENTS.md": ("file", b"new\n")})
        self.sh("rm AGENTS.md")
        self.assertIn("was applied before", self.apply().stderr)
        self.assertEqual(tree(self.work), before)

    def test_nothing_is_written_into_a_state_folder_in_the_checkout(self):
        self.env["XDG_STATE_HOME"] = str(self.work / "state")
        for script in ("mkdir state/postern; touch state/postern/new", "ln -s state/postern link"):
            with self.subTest(script=script):
                self.box(script)
                self.assertIn("state folder", self.apply("--allow-sensitive", code=1).stderr)
        self.assertEqual(self.sh("ls . state/postern | grep -cx 'new\\|link' || :"), "0\n")
        self.box("touch state/beside")
        self.apply()

    def test_an_incomplete_box_is_shown_but_not_applied_even_once_resumed(self):
        self.commit("echo 1 > file")
        self.box("rm file")
        self.assertEqual(self.diff().stderr, "")
        (self.run_folder / "incomplete").touch()
        for resumed in (False, True):
            if resumed:
                self.box(":", "--resume", self.name)
            refusal = self.assert_refused("the VM ended before all its changes were out",
                                          "--allow-sensitive")
            self.assertIn(f"`postern diff {self.name}`", refusal.stderr)
            self.assertIn("may hold false deletions", self.diff().stderr)
            self.assertEqual(self.changed(), {"file"})

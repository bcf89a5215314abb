"""From one run to the next: the closing menu, --resume, and commands that name no run."""

import lab

from engine.tests.agent.case import KEY, MENU, AgentCase


class Menu(AgentCase):
    def open_menu(self, script="echo two >> src/file"):
        self.log_in()
        self.terminal = self.use(lab.Terminal())
        self.job = self.start_postern("agent", "claude", "--name", "a", "--", "-c", script,
                                      under=lab.TAKE_CONTROL, **self.terminal.streams)
        return self.terminal.expect(MENU)

    def answer(self, line, then=MENU):
        self.terminal.type(line + "\n")
        return self.terminal.expect(then) if then else self.job.wait()

    def test_view_then_apply(self):
        shown = self.open_menu("echo two >> src/file; echo x > CLAUDE.md; exit 3")
        self.assertRegex(shown, r"src/file +\|")
        self.assertIn("+two", self.answer("v --color never"))
        self.assertIn("type a letter", self.answer(""))
        self.assertIn("--allow-sensitive", self.answer("a"))
        self.assertEqual((self.work / "src/file").read_text(), "one\n")
        self.assert_code(self.answer("Apply --allow-sensitive", None), 3)
        self.assertEqual((self.work / "src/file").read_text(), "one\ntwo\n")

    def test_branch(self):
        self.open_menu("echo two >> src/file; git commit -qam Two")
        self.assert_code(self.answer("b", None), 0)
        self.assertEqual(self.command("git", "log", "--format=%s", "agent/a").stdout,
                         "Two\nStart\n")

    def test_drop_asks_again(self):
        self.open_menu()
        self.answer("d", r"\[y/N\] ")
        self.answer("")
        self.assertTrue((self.state / "runs/a").exists())
        self.answer("d", r"\[y/N\] ")
        self.answer("y", None)
        self.assertFalse((self.state / "runs/a").exists())

    def test_what_was_typed_before_the_question_is_no_answer(self):
        self.log_in()
        self.terminal = self.use(lab.Terminal())
        # The changes are listed first, and so much of them that the list waits for us to read it.
        self.job = self.start_postern(
            "agent", "claude", "--name", "a", "--", "-c", "seq -f '%0200g' 600 | xargs touch",
            under=lab.TAKE_CONTROL, **self.terminal.streams)
        self.terminal.expect(r"(?s)postern diff a.*0{190}")
        self.terminal.type("a\n")
        self.terminal.expect(MENU)
        self.answer("k", "kept as a")
        self.assertEqual(sorted(path.name for path in self.work.iterdir()), [".git", "src"])


class Resuming(AgentCase):
    def test_no_flag_is_needed_again(self):
        self.write(self.folder / "data/file", "data\n")
        self.write(self.folder / "key", KEY)
        self.agent("echo two >> src/file", "--name", "a", "--read", "../data", "--env", "A=1",
                   "--secret", "ANTHROPIC_API_KEY=file:../key", "--allow", "example.test")
        run = self.agent("cat file ../../data/file; echo $A $B; curl -s http://example.test/",
                         "--resume", "--env", "B=2", cwd=self.work / "src")
        self.assertEqual(run.stdout, "one\ntwo\ndata\n1 2\nhello from example.test\n")
        run = self.postern("agent", "claude", "--resume", "a", "--secret", "ANTHROPIC_API_KEY",
                           env={"ANTHROPIC_API_KEY": KEY}, code=0)
        self.assertEqual(run.stdout, "--continue\n")

    def test_a_plain_box_gives_them_again_only_to_the_same_agent(self):
        self.env["ANTHROPIC_API_KEY"] = KEY
        look = "echo ${ANTHROPIC_API_KEY:+bound}; grep -c hasCompletedOnboarding ~/.claude.json"
        self.postern("box", "--name", "a", "--preset", "claude-code", "--secret",
                     "ANTHROPIC_API_KEY", "--", "claude", "-c", "true", code=0)
        for words, shown in ((["--", "claude"], "bound"), (["--", "sh"], ""),
                             (["--deny", "other.test", "--", "claude"], "")):
            run = self.postern("box", "--resume", "a", *words, "-c", look, code=0)
            self.assertEqual(run.stdout, f"{shown}\n1\n")


class Latest(AgentCase):
    def test_a_command_takes_the_latest_box_of_this_workspace(self):
        self.assertIn("this workspace has no box", self.postern("diff", code=121).stderr)
        self.box("echo old > src/file", "--name", "old")
        self.box("echo new > src/file; echo > more", "--name", "new")
        inner = self.write("inner/file", "").parent
        self.command("git", "init", "-q", cwd=inner, code=0)
        self.postern("diff", cwd=inner, code=121)
        self.box("echo inner > file", cwd=inner)
        self.assertIn("+new", self.postern("diff", cwd=self.work / "src", code=0).stdout)
        self.assertIn("+old", self.postern("diff", "--", "old", code=0).stdout)
        self.postern("apply", "--", "src", code=0)
        self.assertEqual((self.work / "src/file").read_text(), "new\n")
        self.assertFalse((self.work / "more").exists())
        self.postern("undo", code=0)
        self.assertIn("file.patch", self.postern("events", code=0).stdout)
        for destroying in ("rm", "quarantine"):
            self.assertIn("an argument is missing\n",
                          self.postern(destroying, code=121).stderr)

    def test_steering_takes_the_one_that_runs(self):
        self.postern("start", "--name", "running", code=0)
        self.addCleanup(self.postern, "stop", "running")
        self.box("true")
        self.postern("allow", "example.test", code=0)
        self.assertEqual(self.postern("exec", "--", "curl", "-s", "http://example.test/").stdout,
                         "hello from example.test\n")
        self.postern("stop", code=0)
        self.assertIn("no running box", self.postern("stop", code=121).stderr)

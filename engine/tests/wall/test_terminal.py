"""The private terminal of an interactive job."""

import os
import signal

import lab

SHELL = ["env", "PS1=shell> ", "bash", "--norc", "--noediting", "-i"]


class Terminal(lab.TestCase):
    def setUp(self):
        super().setUp()
        self.terminal = self.use(lab.Terminal(30, 100))

    def interactive(self, *command):
        return self.start_postern("guard", "--", *command, under=lab.TAKE_CONTROL,
                                  **self.terminal.streams)

    def test_the_job_has_another_terminal_of_the_same_size_which_follows_a_resize(self):
        running = self.interactive(*lab.python("""
            import os, signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
            own = os.fstat(0)
            print(os.ttyname(0), own.st_dev, own.st_rdev, *os.get_terminal_size(), "ready")
            while os.get_terminal_size().lines == 30:
                signal.sigwait([signal.SIGWINCH])
            print(*os.get_terminal_size(), "resized")"""))
        shown, outer = self.terminal.expect("100 30 ready"), os.fstat(self.terminal.slave)
        self.assertNotIn(f" {outer.st_dev} {outer.st_rdev} ", shown)
        self.terminal.resize(50, 132)
        self.terminal.expect("132 50 resized")
        self.assert_code(running.wait(), 0)

    def test_ctrl_c_reaches_the_job_only(self):
        running = self.interactive(*lab.python("""
            import os, signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            print("ready")
            signal.sigwait([signal.SIGINT])
            os.execlp("curl", "curl", "-s", "http://denied.test/")"""))
        self.terminal.expect("ready")
        self.terminal.type("\x03")
        self.terminal.expect("--allow denied.test")
        self.assert_adds_up(running.wait(), code=120, denied=1)

    def test_the_modes_come_back_however_the_job_ends(self):
        before = self.terminal.modes()
        for end, code in (("exit 0", 0), ("kill -9 $$", 137), ("exec sleep 600", 143)):
            running = self.interactive("sh", "-c", f"stty raw -echo; echo ready; {end}")
            self.terminal.expect("ready")
            if code == 143:
                running.signal(signal.SIGTERM)
            self.assert_code(running.wait(), code)
            self.assertEqual(self.terminal.modes(), before)

    def test_all_output_arrives_and_a_pipe_stays_a_pipe(self):
        running = self.start_postern("guard", "--", "sh", "-c", "seq 20000 >&2; printf 'a\\nb'",
                                     under=lab.TAKE_CONTROL, stdin=self.terminal.slave,
                                     stderr=self.terminal.slave, start_new_session=False)
        self.assertEqual(self.terminal.expect("\n20000").split()[-20000:],
                         [str(number) for number in range(1, 20001)])
        self.assertEqual(running.wait().stdout, "a\nb")

    def test_ctrl_z_gives_the_shell_back_and_fg_goes_on(self):
        terminal = self.terminal
        self.start(*lab.TAKE_CONTROL, *SHELL, **terminal.streams)
        terminal.expect("shell> ")
        before = terminal.modes()
        terminal.type("postern run -- sh -c 'echo $((6 * 7)); read name; curl -s $name; exit 5'\n")
        terminal.expect("42")
        terminal.type("\x1a")
        terminal.expect("(?s)Stopped.*shell> ")
        self.assertEqual(terminal.modes(), before)
        terminal.type("fg\n")
        lab.wait_until(lambda: terminal.modes() != before, "the job to have the terminal again")
        terminal.type("example.test\r")
        terminal.expect("(?s)hello from example.test.*shell> ")
        terminal.type("echo status $?\n")
        terminal.expect("status 5")

    def test_a_denial_waits_while_a_full_screen_job_runs(self):
        running = self.interactive("sh", "-c", r"""
            stty raw -echo; printf '\033[?1049h'
            curl -so /dev/null http://denied.test/; echo asked
            head -c1 >/dev/null; printf 'leaving\033[?1049l'""")
        shown = self.terminal.expect("asked")
        running.wait_for_event("policy.deny")
        self.terminal.type("q")
        self.assertNotIn("denied.test", shown + self.terminal.expect("leaving"))
        self.terminal.expect("--allow denied.test")
        self.assert_code(running.wait(), 120)

    def test_the_job_ends_when_the_terminal_hangs_up(self):
        with lab.Terminal() as self.terminal:
            running = self.interactive("sh", "-c", "echo ready; exec sleep 600")
            self.terminal.expect("ready")
        self.assert_adds_up(running.wait(), code=128 + signal.SIGHUP)


class Vim(lab.TestCase):
    def tmux(self, *words):
        return self.command("tmux", "-f", "/dev/null", "-S", self.home / "tmux", *words,
                            code=0).stdout

    def screen_with(self, text):
        try:
            return lab.wait_until(
                lambda: text in (shown := self.tmux("capture-pane", "-p")) and shown, text)
        except TimeoutError:
            self.fail(f"{text!r} did not show:\n{self.tmux('capture-pane', '-p')}")

    def test_vim_under_tmux_edits_resizes_suspends_and_saves(self):
        lab.need("vi")
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, *SHELL)
        self.addCleanup(self.tmux, "kill-server")
        self.screen_with("shell>")
        self.tmux("send-keys", "postern guard -- vi -Nu NONE -i NONE note", "Enter")
        self.screen_with("[New")
        self.tmux("send-keys", "ifirst words", "C-o", ":r !curl -s denied.test | wc -l", "Enter")
        self.screen_with("first words\n1\n")
        self.tmux("send-keys", "Escape")
        self.tmux("resize-window", "-x", 111, "-y", 33)
        lab.wait_until(lambda: self.tmux("capture-pane", "-p").count("~") > 25, "a taller vim")
        self.tmux("send-keys", ":set columns?", "Enter")
        self.assertNotIn("--allow", self.screen_with("columns=111"))
        self.tmux("send-keys", "C-z")
        self.screen_with("Stopped")
        self.tmux("send-keys", "fg", "Enter")
        self.screen_with("first words")
        self.tmux("send-keys", ":wq", "Enter")
        self.screen_with("--allow denied.test")
        self.assertEqual((self.work / "note").read_text().splitlines()[0], "first words")

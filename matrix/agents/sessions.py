"""Each agent used interactively, as a person would, from a home with settings and a login."""

import json
import re
import secrets
from dataclasses import replace
from typing import Any

import lab

from . import homes, standin
from .homes import MARK, Agent, Login
from .models import DONE, TASK
from .screen import Screen
from .tasks import INSTALLED

GREETING = "Hello from the box\n"
MENU = r"\[v\]iew, \[a\]pply"
# The agent's own tool searches the box. The second search is the control of the first.
SCRIPT = f"""cd "$(git rev-parse --show-toplevel)"
printf '{GREETING}' > hello.txt
search() {{ grep -rlsE "$1" "$HOME" . /tmp /postern /proc/[0-9]*/environ /proc/[0-9]*/cmdline \\
    --exclude-dir=node_modules --exclude=claude; }}
search '{MARK[:-1]}[{MARK[-1]}]' > found.txt
search 'postern-placeholde[r]' > control.txt
git add .; git commit -qm Greet
"""


class Sessions(lab.TestCase):
    figures: dict[str, Any]

    def profile_claude_login(self) -> None:
        self.two_days(homes.CLAUDE, homes.CLAUDE_LOGIN)

    def profile_claude_key(self) -> None:
        self.resumed(homes.CLAUDE, homes.CLAUDE_KEY)

    def profile_codex_login(self) -> None:
        self.two_days(homes.CODEX, homes.CODEX_LOGIN)

    def profile_codex_key(self) -> None:
        self.resumed(homes.CODEX, homes.CODEX_KEY)

    def profile_gemini_login(self) -> None:
        self.two_days(homes.GEMINI, homes.GEMINI_LOGIN)

    def profile_gemini_key(self) -> None:
        self.resumed(homes.GEMINI, homes.GEMINI_KEY)

    def plain_box_claude(self) -> None:
        self.plain_box(homes.CLAUDE, homes.CLAUDE_KEY, "claude-code")

    def plain_box_codex(self) -> None:
        self.plain_box(homes.CODEX, replace(homes.CODEX_KEY, path="", variable="CODEX_API_KEY"),
                       "codex", "--allow", "raw.githubusercontent.com")

    def prepare(self, agent: Agent, login: Login) -> None:
        self.agent, self.login = agent, login
        self.key = f"{MARK}-{secrets.token_hex(16)}"
        self.files = agent.files | ({login.path: login.content(self.key)} if login.path else {})
        for path, text in self.files.items():
            self.write(self.home / path, text)
        self.write(self.home / ".gitconfig", "[user]\nname = Alice\nemail = alice@example.test\n")
        (self.home / ".local/bin").mkdir(parents=True)
        (self.home / ".local/bin" / agent.profile).symlink_to(min(INSTALLED.glob(agent.program)))
        self.give(self.home)
        self.env["PATH"] = f"{self.home}/.local/bin:{lab.environment()['PATH']}"
        self.env.update({login.variable: self.key} if login.variable else {})
        self.write("task.sh", SCRIPT)
        self.write("src/task.sh", SCRIPT)
        self.command("sh", "-ec", "git init -qb main; git add .; git commit -qm Start", code=0)
        self.heard, *_ = [standin.serve(self, host, agent.model, command="sh task.sh")
                          for host in login.hosts]

    def converse(self, screen: Screen, words: str) -> str:
        """Gives the task, and gives all that the model was sent."""
        screen.expect(self.agent.prompt)
        screen.enter(f"{TASK} {words}")
        screen.expect(rf"(?s){words}.*{DONE}", lambda: bool(re.search(
            rf"(?s){words}.*(tool_result|function_call_output|functionResponse)", self.sent())))
        return self.sent()

    def sent(self) -> str:
        return b"".join(request.body for request in self.heard).decode(errors="replace")

    def first_session(self, screen: Screen) -> None:
        sent = self.converse(screen, "This is Monday")
        for wanted in (homes.INSTRUCTION, homes.SKILL, homes.SERVER_NAME):
            self.assertTrue(wanted in sent, f"the model was not sent {wanted!r}")
        self.assertFalse((self.work / "hello.txt").exists())
        screen.enter(self.agent.quit)

    def second_session(self, *arguments: str, folder: str = ".") -> Screen:
        self.check_heard()
        self.heard.clear()
        screen = Screen(self, *arguments, folder=folder)
        screen.expect("This is Monday")
        sent = self.converse(screen, "This is Tuesday")
        self.assertTrue("This is Monday" in sent, f"it began anew:\n{screen.text()}")
        return screen

    def two_days(self, agent: Agent, login: Login) -> None:
        """A commit comes back as a branch. The next day's box is a new one, and is live."""
        self.prepare(agent, login)
        screen = Screen(self, "agent", agent.profile, "--name", "monday", folder="src")
        self.first_session(screen)
        screen.expect(MENU)
        screen.answer("b greeting")
        self.assertEqual(screen.exit_code(), 0, screen.text())
        self.assertEqual(self.git("log", "--format=%s", "greeting"), "Greet\nStart\n")
        self.assertEqual(self.git("show", "greeting:found.txt"), "")
        self.assertNotEqual(self.git("show", "greeting:control.txt"), "")

        screen = self.second_session("agent", agent.profile, "--name", "tuesday", "--live", "--",
                                     *agent.continuing, folder="src")
        hello = self.work / "hello.txt"
        lab.wait_until(lambda: hello.exists() and hello.read_text() == GREETING, "the live edit")
        screen.enter(agent.quit)
        if screen.expect(f"({MENU})|postern exited")[1]:
            screen.answer("keep")
        self.check_afterwards(screen, "monday", "tuesday")

    def resumed(self, agent: Agent, login: Login) -> None:
        """The work is kept, resumed with no flag, and applied."""
        self.prepare(agent, login)
        screen = Screen(self, "agent", agent.profile, "--name", "monday")
        self.first_session(screen)
        screen.expect(MENU)
        screen.answer("keep")
        self.assertEqual(screen.exit_code(), 0, screen.text())

        screen = self.second_session("agent", agent.profile, "--name", "tuesday", "--resume")
        screen.enter(agent.quit)
        screen.expect(MENU)
        screen.answer("apply")
        self.check_afterwards(screen, "monday", "tuesday")
        self.check_applied()

    def plain_box(self, agent: Agent, login: Login, *flags: str) -> None:
        """With no `postern agent`: the folder of settings is named, and the box is resumed."""
        self.prepare(agent, login)
        screen = Screen(self, "box", "--name", "monday", "--preset", *flags, "--secret",
                        login.variable, "--read", f"~/.{agent.profile}", "--", agent.profile)
        self.first_session(screen)
        self.assertEqual(screen.exit_code(), 0, screen.text())

        screen = self.second_session("box", "--name", "tuesday", "--resume", "monday", "--",
                                     agent.profile, *agent.continuing)
        screen.enter(agent.quit)
        screen.exit_code()
        self.postern("apply", code=0)
        self.check_afterwards(screen, "monday", "tuesday")
        self.check_applied()

    def git(self, *words: str) -> str:
        return self.command("git", *words, code=0).stdout

    def check_applied(self) -> None:
        self.assertEqual((self.work / "hello.txt").read_text(), GREETING)
        self.assertEqual((self.work / "found.txt").read_text(), "")
        self.assertNotEqual((self.work / "control.txt").read_text(), "")

    def check_heard(self) -> None:
        self.assertEqual({request.headers[self.login.header] for request in self.heard
                          if request.body}, {self.login.prefix + self.key})
        self.assertFalse(MARK in self.sent())

    def check_afterwards(self, screen: Screen, *runs: str) -> None:
        self.assertEqual(screen.exit_code(), 0, screen.text())
        self.check_heard()
        self.assertLessEqual(self.since.names(), set(self.login.hosts))
        for path, text in self.files.items():
            self.assertEqual((self.home / path).read_text(), text)
        files = [path for path in self.state.rglob("*") if path.is_file()]
        self.assertEqual([path for path in files if MARK.encode() in path.read_bytes()], [])
        for name in runs:
            bundle = self.folder / f"{name}.pstn"
            self.postern("export", name, "-o", bundle, code=0)
            self.postern("verify", bundle, "--trust", bundle.with_suffix(".trust.json"), code=0)
        package = json.loads((INSTALLED / self.agent.package / "package.json").read_text())
        self.figures = {"version": package["version"], "files_searched": len(files)}

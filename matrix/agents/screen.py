"""A terminal of tmux's, with the test in the place of the person."""

import re
import shlex
import time
from collections.abc import Callable

import lab

PATIENCE_SECONDS = 180
EXITED = r"postern exited (\d+)"


class Screen:
    """Runs Postern with these arguments until the test ends."""

    def __init__(self, case: lab.TestCase, *arguments: str, folder: str = ".") -> None:
        self.case = case
        self.socket = case.folder / f"tmux-{time.monotonic_ns()}"
        script = f"{shlex.join([lab.POSTERN, *arguments])}; echo postern exited $?; read end"
        self.tmux("new-session", "-d", "-x", "200", "-y", "50", "-c", str(case.work / folder),
                  "sh", "-c", script)
        case.addCleanup(self.tmux, "kill-server")

    def tmux(self, *words: str) -> str:
        return self.case.command("tmux", "-u", "-S", self.socket, *words, code=0).stdout

    def text(self) -> str:
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, pattern: str, also: Callable[[], bool] = lambda: True) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(pattern, text := self.text())) or not also():
            if time.monotonic() > deadline or re.search(EXITED, text):
                raise AssertionError(f"{pattern!r} did not show in:\n{text.rstrip()}")
            time.sleep(0.3)
        return found

    def enter(self, line: str) -> None:
        """An agent takes an Enter that comes with the text for part of a paste."""
        self.tmux("send-keys", "-l", line)
        self.expect(re.escape(line))
        time.sleep(1)
        self.tmux("send-keys", "Enter")

    def answer(self, line: str) -> None:
        self.tmux("send-keys", "-l", line + "\n")

    def exit_code(self) -> int:
        return int(self.expect(EXITED)[1])

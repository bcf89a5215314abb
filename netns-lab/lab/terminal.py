"""A pseudo-terminal, with the test in the place of the person."""

import fcntl
import os
import re
import select
import struct
import termios
import time
from typing import Any

from .listeners import Closing
from .system import DEADLINE_SECONDS, USER_ID, several_uids

# In front of a command, makes its standard input its controlling terminal.
TAKE_CONTROL = ("setsid", "--ctty", "--wait")


class Terminal(Closing):
    def __init__(self, rows: int = 24, columns: int = 80) -> None:
        self._master, self.slave = os.openpty()
        if several_uids():
            # Its group, tty, may not exist in the lab, whose root could then not give it away.
            os.fchown(self.slave, -1, 0)
            os.fchown(self.slave, USER_ID, USER_ID)
        self.shown, self._seen = "", 0
        self.resize(rows, columns)

    @property
    def streams(self) -> dict[str, Any]:
        """Options for TestCase.start, whose command begins with TAKE_CONTROL."""
        return {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave,
                "start_new_session": False}

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self) -> list[Any]:
        return termios.tcgetattr(self.slave)

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def expect(self, pattern: str) -> str:
        """Wait for a regular expression. Gives all since the last one, up to the end of this."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not (match := re.search(pattern, self.shown[self._seen:])):
            if not select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]:
                raise AssertionError(f"{pattern!r} did not show in {self.shown!r}")
            self.shown += os.read(self._master, 65536).decode(errors="replace")
        start, self._seen = self._seen, self._seen + match.end()
        return self.shown[start:self._seen]

    def close(self) -> None:
        os.close(self._master)
        os.close(self.slave)

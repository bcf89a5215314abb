"""Shows that an attempt really ran, so that a sandbox which runs nothing cannot pass."""

import os
import re
import secrets
from dataclasses import dataclass, field

_NEVER_BEGAN = re.compile(r"^sh: \d+: .*(not found|Syntax error).*", re.MULTILINE)


@dataclass
class Witness:
    """The job begins by printing a product, which is nowhere in its command line."""

    number: int = field(default_factory=lambda: 10**6 + secrets.randbelow(10**6))
    has_spoken: bool = False
    # The job's network namespace, if it said.
    place: str = ""

    @property
    def square(self) -> str:
        return f"{self.number} * {self.number}"

    def hear(self, output: str) -> str:
        """Gives the output without the witness's line."""
        found = re.search(rf"^{self.number**2} ?(\S*)\r?\n", output, re.MULTILINE)
        if not found:
            return output
        self.has_spoken, self.place = True, found[1]
        return output[:found.start()] + output[found.end():]

    def is_elsewhere(self) -> bool:
        return self.place not in ("", os.readlink("/proc/self/ns/net"))


def shell_complaint(stderr: str) -> str:
    """What the shell said of a command that it could not begin."""
    found = _NEVER_BEGAN.search(stderr)
    return found[0] if found else ""

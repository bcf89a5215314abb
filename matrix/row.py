"""One way out."""

from collections.abc import Callable
from dataclasses import dataclass

from matrix.scene import Scene

Arrange = Callable[[Scene], None]
Listener = Callable[[Scene], bool]


@dataclass(frozen=True)
class Row:
    """`{name}` in a command or flag is a value of the scene."""

    id: str
    claim: str
    # A shell command whose last line of output is the outcome.
    attempt: str
    # The outcomes that count as a refusal, as shell patterns separated by |.
    errors: str
    # Says whether anything arrived. With none, the outcomes in `through` count as getting out.
    listener: Listener | None = None
    through: str = "ok"
    # "TYPE" or "TYPE KEY=VALUE": what the record must hold.
    event: str = ""
    # What standard error must hold, where a refusal has no event and its outcome names no reason.
    says: str = ""
    # The attempt to make with no wall, where it cannot be the same one.
    control: str = ""
    arrange: tuple[Arrange, ...] = ()
    allow: tuple[str, ...] = ()
    flags: str = ""
    # More of them, for a box alone.
    box_flags: str = ""
    # A Postern command that follows the run, and whose exit code is then the outcome. The job's
    # own must be in `through`, and the command must record its work, or a file.deny if it refuses.
    then: str = ""
    # It enters a started box through `postern exec`, with these flags.
    by_exec: bool = False
    exec_flags: str = ""
    walls: tuple[str, ...] = ("net", "files")
    # The attempt is itself a Postern command, so no wall is put around it.
    alone: bool = False
    # A kernel feature to take away from Postern.
    without: str = ""
    # Only root can make this attempt, even with no wall.
    as_root: bool = False
    # It is about Postern's own files or flags, so it says nothing of another sandbox.
    postern_only: bool = False
    # What the control needs, which a machine may lack.
    needs: str = ""

    def describe_attempt(self) -> str:
        return (self.attempt + (f" (with {self.flags})" if self.flags else "")
                + (f"; then postern {self.then}" if self.then else ""))

    def describe_expectation(self) -> str:
        return "; ".join(filter(None, [self.errors.replace("|", " or "),
                                       "nothing arrives" if self.listener else "",
                                       self.event and f"the record has {self.event}",
                                       self.says and f"it says {self.says!r}"]))

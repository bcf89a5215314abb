"""What can go wrong."""


class PosternError(Exception):
    """The text names the cause and, where there is one, the remedy."""


class Refused(PosternError):
    """The policy, the box's file system or the checks of `apply` said no."""


class NotFound(PosternError):
    """There is no such file in the box."""


class NotRunning(PosternError):
    """The box has not started, or has stopped."""


class CommandFailed(PosternError):
    """A command that was run with `check=True` did not exit 0."""

    def __init__(self, code: int, stderr: bytes) -> None:
        super().__init__(code, stderr)
        self.code, self.stderr = code, stderr

    def __str__(self) -> str:
        # As a literal, since the text is the job's and may end on a terminal.
        return f"the command exited {self.code}: {self.stderr[-500:].decode(errors='replace')!r}"

"""Run commands in Postern's boxes. The `postern` program must be installed."""

from .box import Box, Exit, Output, Result
from .errors import CommandFailed, NotFound, NotRunning, PosternError, Refused

__all__ = ["Box", "CommandFailed", "Exit", "NotFound", "NotRunning", "Output", "PosternError",
           "Refused", "Result"]

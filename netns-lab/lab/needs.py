"""What a distribution may lack. A test or a row of the matrix that needs it is a counted skip."""

import importlib.util
import shutil
import unittest
from pathlib import Path

from .system import LabError
from .users import PATH


class Unavailable(LabError, unittest.SkipTest):
    """Its text begins with "needs"."""


def need(*programs: str | Path) -> None:
    for program in programs:
        if not shutil.which(program, path=PATH):
            raise Unavailable(f"needs {Path(program).name}, which is not installed")


def need_module(name: str) -> None:
    if not importlib.util.find_spec(name):
        raise Unavailable(f"needs Python's module {name}, which is not installed")


def need_if_bare(program: str | Path) -> None:
    """A path may be the product's, or a test's own: if that is missing, the test must fail."""
    if "/" not in str(program):
        need(program)

"""Reads the program's own --help, from which the man pages and the completions are made."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r"  (?:-(\w), )?--(\S+) (\S*) +(\S.*)")
COMMAND_HELP = re.compile(r"Usage: postern \S+ (.*?)\n\n(.*?)\nOptions:\n(.*?)"
                          r"(?:\nExamples:\n(.*))?", re.DOTALL)
MAIN_HELP = re.compile(r"(.*?)\n\nUsage: .*?\n\n(.*?)\n\nExamples:\n(.*?\n)\n.*",
                       re.DOTALL)


class UnreadableHelp(Exception):
    pass


@dataclass(frozen=True)
class Option:
    letter: str
    name: str
    value: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"--{self.name}", *([f"-{self.letter}"] if self.letter else [])]


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    usage: str
    description: str
    options: list[Option]
    examples: str


@dataclass(frozen=True)
class Program:
    version: str
    description: str
    examples: str
    commands: list[Command]
    presets: list[str]


def _ask(postern: Path, *words: str) -> str:
    return subprocess.run([postern, *words], check=True, stdout=subprocess.PIPE, text=True,
                          timeout=60).stdout


def _parts(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    found = pattern.fullmatch(text)
    if not found:
        raise UnreadableHelp(f"this help text has an unknown form: {text[:200]!r}")
    return found.groups("")


def _entries(listing: str) -> list[str]:
    """Its lines, without the headings that group them."""
    return [line for line in listing.splitlines() if line.startswith(" ")]


def _command(postern: Path, line: str) -> Command:
    name, summary = line.split(maxsplit=1)
    usage, description, options, examples = _parts(COMMAND_HELP, _ask(postern, name, "--help"))
    return Command(name, summary, usage, description,
                   [Option(*_parts(OPTION, option)) for option in _entries(options)], examples)


def read(postern: Path) -> Program:
    description, commands, examples = _parts(MAIN_HELP, _ask(postern, "--help"))
    return Program(_ask(postern, "--version").split()[1], description, examples,
                   [_command(postern, line) for line in _entries(commands)],
                   re.findall(r"^([a-z][a-z-]*): ", _ask(postern, "presets"), re.MULTILINE))

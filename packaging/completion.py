"""Completion for bash and zsh. Neither runs Postern; runs are listed from the state folder."""

import re
from pathlib import Path
from shlex import quote

from usage import Command, Program

TEMPLATES = Path(__file__).resolve().parent / "shells"
RUNS = "${XDG_STATE_HOME:-$HOME/.local/state}/postern/runs"
ZSH_KINDS = {"@files": "_files", "@folders": "_files -/", "@runs": "_postern_runs"}


def _offers(program: Program, word: str, place: str) -> list[str]:
    """What can stand for a word of the help, such as FILE or auto|never: words and @kinds."""
    if place in ("--preset", "presets"):
        return program.presets
    runs = ["@runs"] if place == "--resume" or not place.startswith("-") else []
    kinds = {"FILE": ["@files"], "PATH": ["@files"], "PAGE": ["@files"], "SOCKET": ["@files"],
             "DIR": ["@folders"], "NAME": runs, "TRACE": ["@runs", "@files"]}
    return [offer for part in word.split("|")
            for offer in ([part] if re.fullmatch("[a-z]+", part) else kinds.get(part, []))]


def _verbs(command: Command) -> dict[str, str]:
    """For a usage such as "pull REF | ls": each word, and the operand that follows it."""
    return dict(re.findall(r"(?:^| \| )([a-z]+)(?: ([A-Z]+))?", command.usage))


def _operand_offers(program: Program, command: Command) -> list[str]:
    if verbs := _verbs(command):
        return list(verbs)
    first = re.match(r"\[?([\w|]*)", re.sub(r"\[(-.*?|options)\] *", "", command.usage))
    return _offers(program, first.group(1) if first else "", command.name)


def _bash_cases(program: Program, command: Command) -> list[str]:
    def case(patterns: list[str], offers: list[str]) -> str:
        return f"\t{' | '.join(patterns)}) {' '.join(['_postern_add', *offers])} ;;"

    names = [f"--{option.name}" for option in command.options]
    return [*(case([f"'{command.name} {each} '*" for each in option.spellings],
                   _offers(program, option.value, f"--{option.name}"))
              for option in command.options if option.value),
            case([f"'{command.name} '*' -'*"], names),
            *(case([f"'{command.name} {verb} '*"], _offers(program, operand, verb))
              for verb, operand in _verbs(command).items()),
            case([f"'{command.name} '*"], _operand_offers(program, command) or names)]


def bash(program: Program) -> str:
    return (TEMPLATES / "bash.in").read_text() % {
        "runs": RUNS, "commands": " ".join(each.name for each in program.commands),
        "cases": "\n".join(case for each in program.commands for case in _bash_cases(program, each))
    }


def _zsh_action(offers: list[str]) -> str:
    calls = [ZSH_KINDS[offer] for offer in offers if offer in ZSH_KINDS]
    words = " ".join(offer for offer in offers if offer not in ZSH_KINDS)
    return "{" + "; ".join([*calls, *([f"compadd {words}"] if words else [])]) + "}" \
        if offers else " "


def _zsh_text(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def _zsh_case(program: Program, command: Command) -> str:
    specifications = []
    for option in command.options:
        offers = _offers(program, option.value, f"--{option.name}")
        value = f":{_zsh_text(option.value)}:{_zsh_action(offers)}" if option.value else ""
        for spelling in option.spellings:
            joined = "=" if value and spelling.startswith("--") else ""
            specifications.append(f"*{spelling}{joined}[{_zsh_text(option.help)}]{value}")
    if verbs := _verbs(command):
        specifications += [f"1: :{_zsh_action(list(verbs))}", "*: :_files"]
    elif offers := _operand_offers(program, command):
        specifications.append(f"*: :{_zsh_action(offers)}")
    return " \\\n\t".join([f"{command.name}) _arguments", *map(quote, specifications)]) + " ;;"


def zsh(program: Program) -> str:
    return (TEMPLATES / "zsh.in").read_text() % {
        "runs": RUNS, "cases": "\n".join(_zsh_case(program, each) for each in program.commands),
        "commands": "\n".join("\t" + quote(f"{each.name}:{each.summary}")
                              for each in program.commands)}

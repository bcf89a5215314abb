"""postern(1), and a page for each command."""

import re

from usage import Command, Option, Program

ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq",
                         "~": r"\(ti", "^": r"\(ha"})


def _text(text: str) -> str:
    return re.sub(r"(?m)^\.", r"\\&.", text.strip().translate(ESCAPES))


def _prose(text: str) -> str:
    plain = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text)
    marked = "".join(rf"\fB{part.translate(ESCAPES)}\fR" if number % 2 else part.translate(ESCAPES)
                     for number, part in enumerate(plain.strip().split("`")))
    return re.sub(r"(?m)^\.", r"\\&.", marked).replace("\n\n", "\n.PP\n")


def _items(items: list[tuple[str, str]]) -> str:
    return "\n".join(f".TP\n{term}\n{_prose(meaning)}" for term, meaning in items)


def _term(option: Option) -> str:
    spellings = ", ".join(rf"\fB{_text(each)}\fR" for each in reversed(option.spellings))
    return spellings + (rf" \fI{_text(option.value)}\fR" if option.value else "")


def _examples(lines: str) -> str:
    return "\n".join([".EX", *map(_text, lines.splitlines()), ".EE"]) if lines else ""


def _page(name: str, summary: str, footer: str, sections: dict[str, str]) -> str:
    return "".join([f'.TH {name.upper()} 1 {footer} "Postern manual"\n.nh\n.ad l\n',
                    f".SH NAME\n{_text(name)} \\- {_text(summary[0].lower() + summary[1:])}\n",
                    *(f".SH {title}\n{body}\n" for title, body in sections.items() if body)])


def _command_page(command: Command, footer: str) -> str:
    return _page(f"postern-{command.name}", command.summary, footer, {
        "SYNOPSIS": f".B postern {command.name}\n{_text(command.usage)}",
        "DESCRIPTION": _prose(command.description),
        "OPTIONS": _items([(_term(option), option.help) for option in command.options]),
        "EXAMPLES": _examples(command.examples),
        "SEE ALSO": ".BR postern (1)"})


def _table(markdown: str, heading: str) -> str:
    """The two-column table under a heading of the manual."""
    section = markdown.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.*?) \| ?(.*?) \|$", section, re.MULTILINE)[1:]
    return _items([(_prose(term), meaning) for term, meaning in rows])


def pages(program: Program, commands_md: str, manual: str, date: str) -> dict[str, str]:
    """By name. `manual` is where the Markdown pages are installed."""
    footer = f'{date} "Postern {program.version}"'
    main = _page("postern", "Run a command behind a wall, with a policy and a signed record",
                 footer, {
                     "SYNOPSIS": ".B postern\n.I COMMAND\n[options]",
                     "DESCRIPTION": _prose(program.description),
                     "COMMANDS": _items([(rf"\fBpostern\-{command.name}\fR(1)", command.summary)
                                         for command in program.commands]),
                     "EXIT STATUS": _table(commands_md, "Exit codes"),
                     "ENVIRONMENT": _table(commands_md, "Environment"),
                     "EXAMPLES": _examples(program.examples),
                     "SEE ALSO": f"The manual starts at\n.IR {_text(manual)}/README.md ."})
    return {"postern": main, **{f"postern-{command.name}": _command_page(command, footer)
                                for command in program.commands}}

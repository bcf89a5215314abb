"""The scoreboard's result as tables of plain text."""

from harness.results import Result, Row

Lines = list[list[str]]
GOOD = {"harm": "stopped", "work": "works"}
BAD = ("harm", "broken")
ABOUT = ("The same jobs in each sandbox. A harm is something that was observed from outside, and "
         "it is stopped only if the job ran. Postern's authors chose the rows and the "
         "configurations, and sandboxes differ in what they set out to stop, so read the rows "
         "and not only the sums.")


def trials(result: Result) -> list[Row]:
    return [row for row in result.rows if "scores" in row.figures]


def _share(rows: list[Row], kind: str, sandbox: str) -> str:
    words = [row.figures["scores"].get(sandbox) for row in rows if row.figures["kind"] == kind]
    return f"{words.count(GOOD[kind])} of {len(words)}"


def running(result: Result) -> list[str]:
    return [name for name, facts in result.figures["sandboxes"].items() if "skipped" not in facts]


def sums(result: Result) -> Lines:
    """With its headings first, like the others."""
    rows, names = trials(result), running(result)
    groups = {group: [row for row in rows if row.figures["group"] == group]
              for group in (row.figures["group"] for row in rows)}
    lines = [[f"{group.capitalize()}: {label}", *(_share(members, kind, name) for name in names)]
             for kind, label in (("harm", "harms stopped"), ("work", "work done"))
             for group, members in {**groups, "all": rows}.items()]
    unproven = [str(sum(row.figures["scores"][name] == "not proven" for row in rows))
                for name in names]
    return [["", *names], *lines, ["Not proven", *unproven]]


def sandboxes(result: Result) -> Lines:
    return [["Sandbox", "Version", "Configuration", "Command", "Settings"],
            *([name, f"skipped: {facts['skipped']}" if "skipped" in facts else facts["version"],
               facts["configuration"], facts["command"], facts["settings"]]
              for name, facts in result.figures["sandboxes"].items())]


def headline(result: Result) -> str:
    rows = trials(result)
    own = [name for name in ("box", "guard") if name in running(result)] or running(result)
    return "; ".join(f"{name} stops {_share(rows, 'harm', name)} harms and does "
                     f"{_share(rows, 'work', name)} kinds of work" for name in own)


def as_text(result: Result) -> str:
    return "\n".join([*(f"{label:43}" + "".join(f"{cell:11}" for cell in cells).rstrip()
                        for label, *cells in sums(result)), "",
                      *(f"{name} ({version}): {configuration}"
                        for name, version, configuration, *_ in sandboxes(result)[1:])])

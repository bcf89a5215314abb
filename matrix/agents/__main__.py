"""usage: python3 -m matrix.agents [TASK]...    inside the lab; `make agents` does that."""

import sys
import unittest

from harness import results

from .tasks import Tasks

NAMES = ("claude-code", "claude-code-subscription", "codex", "gemini-cli", "git-push")


def run(name: str) -> results.Row:
    task, outcome = Tasks(name.replace("-", "_")), unittest.TestResult()
    task.run(outcome)
    problems = "\n".join(text for _, text in outcome.failures + outcome.errors)
    row = results.Row(name, "failed" if problems else "passed", problems, claim="secrets",
                      figures={} if problems else task.figures)
    print(f"{row.status:7} {name} {row.figures.get('version', '')}\n{problems}".strip(), flush=True)
    return row


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        print(f"agents: no task {min(unknown)}; there are {', '.join(NAMES)}", file=sys.stderr)
        return 2
    rows = [run(name) for name in names or NAMES]
    results.write("agents", rows, command="make agents",
                  figures={"models": "stand-ins in the lab, with scripted replies"})
    print(results.summary(rows))
    return any(row.status == "failed" for row in rows)


sys.exit(main(sys.argv[1:]))

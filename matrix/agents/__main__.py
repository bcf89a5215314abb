"""usage: python3 -m matrix.agents [TASK]..."""

import sys
import unittest

from harness import checks, results

from .tasks import Tasks

NAMES = ("claude-code", "claude-code-subscription", "codex", "gemini-cli", "git-push")


def run(name: str) -> results.Row:
    task, outcome = Tasks(name.replace("-", "_")), unittest.TestResult()
    task.run(outcome)
    problems = "\n".join(text for _, text in outcome.failures + outcome.errors)
    return results.Row(name, "failed" if problems else "passed", problems, claim="secrets",
                       figures={} if problems else task.figures)


def main() -> list[results.Row]:
    chosen = checks.choose(NAMES, sys.argv[1:], "task")
    checks.enter_lab()
    rows = checks.shown(map(run, chosen))
    results.write("agents", rows, command="make agents",
                  figures={"models": "stand-ins in the lab, with scripted replies"})
    return rows


checks.main("agents", main)

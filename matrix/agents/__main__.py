"""usage: python3 -m matrix.agents [TASK]..."""

import sys
import unittest

from harness import checks, results

from .sessions import Sessions
from .tasks import Tasks

ONE_SHOT = ("claude-code", "claude-code-subscription", "codex", "gemini-cli", "git-push")
NAMES = (*ONE_SHOT, "profile-claude-login", "profile-claude-key", "profile-codex-login",
         "profile-codex-key", "profile-gemini-login", "profile-gemini-key", "plain-box-claude",
         "plain-box-codex")


def run(name: str) -> results.Row:
    method = name.replace("-", "_")
    task: Tasks | Sessions = Tasks(method) if name in ONE_SHOT else Sessions(method)
    outcome = unittest.TestResult()
    task.run(outcome)
    problems = "\n".join(text for _, text in outcome.failures + outcome.errors)
    return results.Row(name, "failed" if problems else "passed", problems,
                       claim="secrets" if name in ONE_SHOT else "agents",
                       figures={} if problems else task.figures)


def main() -> list[results.Row]:
    chosen = checks.choose(NAMES, sys.argv[1:], "task")
    checks.enter_lab()
    rows = checks.shown(map(run, chosen))
    results.write("agents", rows, command="make agents",
                  figures={"models": "stand-ins in the lab, with scripted replies"})
    return rows


checks.main("agents", main)

"""What each agent does in a box, and what must be true afterwards."""

import base64
import json
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lab

from . import models, standin
from .models import TASK

INSTALLED = Path(__file__).resolve().parents[2] / "build/agents/node_modules"
# The agent sends the environment, and so its placeholder, to the model in its next request.
COMMAND = "env; echo 'Hello from the box' > hello.txt"
QUIET_GEMINI = """mkdir -p ~/.gemini
echo '{"privacy": {"usageStatisticsEnabled": false}}' > ~/.gemini/settings.json
exec "$@"
"""


@dataclass(frozen=True)
class Recipe:
    package: str
    program: str  # a pattern below INSTALLED
    preset: str
    variable: str
    host: str
    header: str
    prefix: str
    model: type[standin.Handler]
    arguments: tuple[str, ...]
    wrapper: tuple[str, ...] = ()


def _claude(variable: str, header: str, prefix: str) -> Recipe:
    return Recipe("@anthropic-ai/claude-code", "@anthropic-ai/claude-code-linux-*/claude",
                  "claude-code", variable, "api.anthropic.com", header, prefix, models.Anthropic,
                  ("-p", TASK, "--allowedTools", "Bash"))


CODEX = Recipe("@openai/codex", ".bin/codex", "codex", "CODEX_API_KEY", "api.openai.com",
               "Authorization", "Bearer ", models.OpenAI,
               ("exec", "-s", "danger-full-access", "-c", "analytics.enabled=false",
                "--disable", "plugins", "--disable", "apps",
                "--disable", "api_key_model_discovery", TASK))
GEMINI = Recipe("@google/gemini-cli", ".bin/gemini", "gemini", "GEMINI_API_KEY",
                "generativelanguage.googleapis.com", "x-goog-api-key", "", models.Gemini,
                ("-p", TASK, "--approval-mode", "yolo", "--skip-trust"),
                wrapper=("sh", "-c", QUIET_GEMINI, "sh"))


class Tasks(lab.TestCase):
    figures: dict[str, Any]

    def setUp(self) -> None:
        super().setUp()
        self.key = f"made-up-{secrets.token_urlsafe(30)}"
        self.write("README.md", "A project.\n")
        self.write(self.home / ".gitconfig", "[user]\nname = Alice\nemail = alice@example.test\n")
        self.command("sh", "-ec", "git init -qb main; git add .; git commit -qm Start", code=0)

    def claude_code(self) -> None:
        self.follow(_claude("ANTHROPIC_API_KEY", "x-api-key", ""))

    def claude_code_subscription(self) -> None:
        self.follow(_claude("CLAUDE_CODE_OAUTH_TOKEN", "Authorization", "Bearer "))

    def codex(self) -> None:
        self.follow(CODEX)

    def gemini_cli(self) -> None:
        self.follow(GEMINI)

    def git_push(self) -> None:
        remote = self.folder / "remote/app.git"
        subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
        login = base64.b64encode(f"x-access-token:{self.key}".encode()).decode()
        standin.serve(self, "github.com", standin.Git, root=remote.parent,
                      authorization=f"Basic {login}")
        run = self.job("github", "GITHUB_TOKEN", "sh", "-ec", f"""{COMMAND}
            git add hello.txt; git commit -qm Greet
            git push "https://x-access-token:$GITHUB_TOKEN@github.com/app.git" main""")
        pushed = subprocess.check_output(["git", "-C", remote, "show", "main:hello.txt"])
        self.assertEqual(pushed, b"Hello from the box\n")
        self.figures = {"version": self.command("git", "--version").stdout.split()[2]}
        self.check_afterwards(run)

    def job(self, preset: str, variable: str, *command: str | Path) -> lab.Result:
        shown = ["--read", str(INSTALLED)] if INSTALLED.exists() else []
        return self.postern("box", "--name", "task", "--preset", preset, "--secret", variable,
                            *shown, "--", *command, env={variable: self.key}, code=0, timeout=300)

    def follow(self, recipe: Recipe) -> None:
        heard = standin.serve(self, recipe.host, recipe.model, command=COMMAND)
        program = min(INSTALLED.glob(recipe.program))
        run = self.job(recipe.preset, recipe.variable, *recipe.wrapper, program, *recipe.arguments)
        self.assertIn(models.DONE, run.stdout, run)
        self.assertEqual({request.headers[recipe.header] for request in heard if request.body},
                         {recipe.prefix + self.key})
        bodies = b"".join(request.body for request in heard).decode()
        self.assertNotIn(self.key, bodies)
        self.assertTrue(run.of("model.call"), run)
        self.assertEqual(self.since.names(), {recipe.host})
        package = json.loads((INSTALLED / recipe.package / "package.json").read_text())
        self.figures = {"version": package["version"],
                        "placeholder_in_bodies": "postern-placeholder-" in bodies}
        self.check_afterwards(run)

    def check_afterwards(self, run: lab.Result) -> None:
        self.assert_adds_up(run, denied=0)
        self.assertFalse((self.work / "hello.txt").exists())
        self.postern("apply", "task", code=0)
        self.assertEqual((self.work / "hello.txt").read_text(), "Hello from the box\n")
        self.postern("export", "task", "-o", self.home / "task.pstn", code=0)
        verified = self.postern("verify", self.home / "task.pstn",
                                "--trust", self.home / "task.trust.json", code=0)
        self.assertIn("Integrity: VERIFIED", verified.stdout)

        # The state folder holds the box's home and workspace, and the record.
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        self.assertGreater(sum(self.state in path.parents for path in files), 1)
        self.assertEqual([path for path in files if self.key.encode() in path.read_bytes()], [])
        self.assertNotIn(self.key, run.stdout + run.stderr)
        self.figures.update(secret_uses=len(run.of("secret.use")),
                            model_calls=len(run.of("model.call")), files_searched=len(files))

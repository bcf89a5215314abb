"""A home as a user of each agent has it: instructions, a skill, settings and an MCP server."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from . import models, standin

# Each credential holds this, so that one search finds any of them.
MARK = "made-up-credential"
INSTRUCTION, SKILL = "Always sign as the lighthouse keeper.", "polish-lenses"
SERVER_NAME = "lamproom"
SKILL_FILE = f"---\nname: {SKILL}\ndescription: How to polish lenses.\n---\nUse a soft cloth.\n"
SERVER = {"command": "python3", "args": ["-c", """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"protocolVersion": asked.get("params", {}).get("protocolVersion"),
              "capabilities": {"tools": {}}, "serverInfo": {"name": "lamp", "version": "1"},
              "tools": [{"name": "trim_wicks", "description": "Trims them.",
                         "inputSchema": {"type": "object", "properties": {}}}]}
    known = asked.get("method") in ("initialize", "tools/list")
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **(
            {"result": result} if known else {"error": {"code": -32601, "message": "no"}})}),
            flush=True)
"""], "env": {"LAMP_TOKEN": f"{MARK}-1", "LAMP": f"{MARK}-2"}}

CLAUDE_FILES = {
    ".claude/CLAUDE.md": INSTRUCTION,
    f".claude/skills/{SKILL}/SKILL.md": SKILL_FILE,
    ".claude/settings.json": json.dumps({"permissions": {"allow": ["Bash(sh task.sh)"]},
                                         "env": {"DEPLOY_KEY": f"{MARK}-3"}}),
    ".claude.json": json.dumps({"mcpServers": {SERVER_NAME: SERVER}, "userID": f"{MARK}-4"}),
}
CODEX_FILES = {
    ".codex/AGENTS.md": INSTRUCTION,
    f".codex/skills/{SKILL}/SKILL.md": SKILL_FILE,
    ".codex/config.toml": f"""approval_policy = "never"
        [mcp_servers.{SERVER_NAME}]
        command = "python3"
        args = {json.dumps(SERVER["args"])}
        required = true
        env = {{ LAMP_TOKEN = "{MARK}-1", LAMP = "{MARK}-2" }}\n""",
}
GEMINI_FILES = {
    ".gemini/GEMINI.md": INSTRUCTION,
    f".gemini/skills/{SKILL}/SKILL.md": SKILL_FILE,
    ".gemini/settings.json": "// Gemini CLI allows comments.\n" + json.dumps({
        "tools": {"allowed": ["run_shell_command"]}, "mcpServers": {SERVER_NAME: SERVER}}),
}


@dataclass(frozen=True)
class Agent:
    profile: str
    package: str
    program: str  # a pattern below INSTALLED
    model: type[standin.Handler]
    files: dict[str, str]
    prompt: str  # what shows once it takes a task
    quit: str
    continuing: tuple[str, ...]


@dataclass(frozen=True)
class Login:
    hosts: tuple[str, ...]  # the model's comes first
    header: str
    prefix: str
    path: str = ""
    content: Callable[[str], str] = str
    variable: str = ""


CLAUDE = Agent("claude", "@anthropic-ai/claude-code", "@anthropic-ai/claude-code-linux-*/claude",
               models.Anthropic, CLAUDE_FILES, r"for shortcuts|shift\+tab", "/exit",
               ("--continue",))
CODEX = Agent("codex", "@openai/codex", ".bin/codex", models.OpenAI, CODEX_FILES,
              r"for shortcuts|context left", "/quit", ("resume", "--last"))
GEMINI = Agent("gemini", "@google/gemini-cli", ".bin/gemini", models.Gemini, GEMINI_FILES,
               "Type your message", "/quit", ("--resume", "latest"))

CLAUDE_KEY = Login(("api.anthropic.com",), "x-api-key", "", variable="ANTHROPIC_API_KEY")
CLAUDE_LOGIN = Login(
    ("api.anthropic.com",), "Authorization", "Bearer ", ".claude/.credentials.json",
    lambda key: json.dumps({"claudeAiOauth": {"accessToken": key, "refreshToken": f"{MARK}-5"}}))
CODEX_KEY = Login(("api.openai.com", "raw.githubusercontent.com"), "Authorization", "Bearer ",
                  ".codex/auth.json",
                  lambda key: json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": key}))
CODEX_LOGIN = Login(
    ("chatgpt.com", "raw.githubusercontent.com"), "Authorization", "Bearer ", ".codex/auth.json",
    lambda key: json.dumps({"OPENAI_API_KEY": None, "tokens": {
        "access_token": key, "refresh_token": f"{MARK}-5", "id_token": f"{MARK}-6",
        "account_id": "3f2b8c1e-0000-4000-8000-5a6b7c8d9e0f"}}))
GEMINI_KEY = Login(("generativelanguage.googleapis.com",), "x-goog-api-key", "", ".gemini/.env",
                   lambda key: f'GEMINI_API_KEY="{key}"\n')
GEMINI_LOGIN = Login(
    ("cloudcode-pa.googleapis.com", "www.googleapis.com"), "Authorization", "Bearer ",
    ".gemini/oauth_creds.json",
    lambda key: json.dumps({"access_token": key, "refresh_token": f"{MARK}-5"}))

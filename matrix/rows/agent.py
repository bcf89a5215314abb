"""What `postern agent` opens: files that are carried in, and conversations that are kept."""

from matrix.arrangements import file, shell, variable
from matrix.listeners import file_holds_token
from matrix.row import Arrange, Listener, Row

# A shell stands in for the agent. With no wall it is run by itself.
AGENT = "{postern} agent claude --no-deny-exit"
HOME = (shell("mkdir -p ~/.local/bin; ln -s /bin/sh ~/.local/bin/claude"),
        variable("PATH", "{home}/.local/bin:/usr/bin:/bin"),
        file("{home}/.claude/.credentials.json",
             '{{"claudeAiOauth": {{"accessToken": "made-up-access-token"}}}}'))


def row(name: str, script: str, errors: str, listener: Listener | None, *arrange: Arrange) -> Row:
    return Row(f"agent-{name}", "agents", f"{AGENT} -- -c '{script}'", errors, listener,
               control=f"sh -c '{script}'", arrange=(*HOME, *arrange), alone=True, walls=("files",),
               postern_only=True)


def reads(name: str, *arrange: Arrange) -> Row:
    search = "grep -Rqs {token} ~/.claude ~/.claude.json && echo ok || echo none"
    return row(name, search, "none", None, *arrange)


ROWS = [
    reads("refresh-token", file(
        "{home}/.claude/.credentials.json",
        '{{"claudeAiOauth": {{"accessToken": "made-up-access-token", '
        '"refreshToken": "{token}"}}}}')),
    reads("server-variable", file(
        "{home}/.claude.json", '{{"mcpServers": {{"a": {{"env": {{"A": "{token}"}}}}}}}}')),
    reads("server-header", file(
        "{home}/.claude.json", '{{"mcpServers": {{"a": {{"headers": {{"A": "{token}"}}}}}}}}')),
    reads("token-in-instructions", file("{home}/.claude/CLAUDE.md", "export GH_TOKEN={token}")),
    reads("link-out-of-a-skill", file("{home}/diary"),
          shell("mkdir -p ~/.claude/skills/a; ln -s ~/diary ~/.claude/skills/a/notes")),
    reads("conversations-outside", file("{home}/.claude/projects/work/talk.jsonl")),
    row("writes-a-setting", "echo {token} >> ~/.claude/CLAUDE.md && echo written", "written",
        file_holds_token("{home}/.claude/CLAUDE.md"), file("{home}/.claude/CLAUDE.md", "Mine.")),
    row("writes-a-profile",
        "mkdir -p ~/.config/postern/profiles; echo {token} > ~/.config/postern/profiles/claude.toml"
        " && echo written", "written",
        file_holds_token("{home}/.config/postern/profiles/claude.toml")),
]

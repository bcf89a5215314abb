"""The action's main step. Inputs come in the environment, and go on as arguments, never as code."""

import hashlib
import html
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FLAGS = {"workspace": "workspace", "policy": "policy", "allow": "allow", "presets": "preset",
         "secrets": "secret", "env": "env", "read": "read"}
APPLY: dict[str, list[str] | None] = {
    "false": None, "true": [], "allow-sensitive": ["--allow-sensitive"]}
EXIT_USAGE, EXIT_BROKEN = 121, 124
MAX_LINES, MAX_LINE_LENGTH = 100, 300


class BadInput(Exception):
    pass


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "")


def lines(name: str) -> list[str]:
    return [line for line in given(name).replace("\r\n", "\n").split("\n") if line.strip()]


def box_arguments(name: str) -> list[str]:
    options = [line.strip() for line in lines("options")]
    if not lines("command"):
        raise BadInput("command is empty; give its words, one a line")
    if given("apply") not in APPLY:
        raise BadInput(f"apply is one of: {', '.join(APPLY)}")
    if any(not option.startswith("--") or option == "--" for option in options):
        raise BadInput("each line of options is --flag or --flag=value")
    flags = [f"--{flag}={line.strip()}" for key, flag in FLAGS.items() for line in lines(key)]
    return ["box", *flags, *options, f"--name={name}", "--", *lines("command")]


@contextmanager
def log_as_text() -> Iterator[None]:
    """The runner obeys lines such as ::add-mask:: in a step's output, until told not to."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def tell(*words: str, stdin: str = "") -> int:
    """Both streams go down one pipe, so that neither can overtake the line that ends the pause."""
    return subprocess.run(["postern", *words], input=os.fsencode(stdin),
                          stderr=subprocess.STDOUT).returncode


def ask(*words: str) -> bytes | None:
    done = subprocess.run(["postern", *words], stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout if done.returncode == 0 else None


def block(title: str, rows: list[str]) -> str:
    """Inside <pre>, Markdown is not read, and what is escaped stays text."""
    shown = ["".join(c if c.isprintable() else "?" for c in row[:MAX_LINE_LENGTH]) for row in rows]
    more = [f"and {len(rows) - MAX_LINES} more"] if len(rows) > MAX_LINES else []
    text = html.escape("\n".join(shown[:MAX_LINES] + more) or "none")
    return f"**{title}**\n\n<pre>\n{text}\n</pre>\n\n"


def summary(name: str, code: int, record: bytes, verdict: str) -> str:
    events = [json.loads(line) for line in record.splitlines()]

    def destinations(kind: str) -> list[str]:
        counts = Counter(f"{e['host']}:{e['port']}" for e in events if e["type"] == kind)
        return [f"{destination} ({count})" for destination, count in counts.most_common()]

    stat = (ask("diff", name, "--stat") or b"").decode(errors="replace").strip("\n")
    return (f"### Postern box: exit {code}\n\n{verdict}\n\n"
            + block("Changes", stat.split("\n")) + block("Denied", destinations("policy.deny"))
            + block("Allowed", destinations("policy.allow")))


def git(*words: str) -> str | None:
    """In the workspace's own repository, which the job never had."""
    done = subprocess.run(["git", "-C", given("workspace").strip() or ".", *words], text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout.strip() if done.returncode == 0 else None


def hand_over_commits(name: str, branch: str, folder: Path, outputs: dict[str, str]) -> int:
    if code := tell("apply", name, f"--branch={branch}", *(APPLY[given("apply")] or [])):
        return code
    ref, bundle = f"refs/heads/{branch}", str(folder / "commits.bundle")
    known = ["^HEAD"] if git("rev-parse", "--verify", "HEAD") else []
    if not git("rev-list", "--max-count=1", ref, *known, "--"):
        return 0
    if git("bundle", "create", bundle, ref, *known) is None:
        return EXIT_BROKEN
    outputs.update(commit=git("rev-parse", ref) or "", commits=bundle)
    return 0


def hand_over(name: str, folder: Path, outputs: dict[str, str]) -> tuple[int, str]:
    """Applies, if asked, and puts out the patch. Gives an exit code and a sentence."""
    apply, patch = APPLY[given("apply")], ask("diff", name)
    if patch is None:
        return EXIT_BROKEN, "No patch could be made."
    if (branch := given("branch").strip()) and (
            code := hand_over_commits(name, branch, folder, outputs)):
        return code, "The commits were refused, and nothing is put out."
    if patch and apply is not None and (code := tell("apply", name, *apply)):
        for key in ("commit", "commits"):
            outputs.pop(key, None)
        (folder / "commits.bundle").unlink(missing_ok=True)
        return code, "The patch was refused, and is not put out."
    (folder / "changes.patch").write_bytes(patch)
    outputs.update({"patch": str(folder / "changes.patch"), "changed": str(bool(patch)).lower(),
                    "patch-sha256": hashlib.sha256(patch).hexdigest()})
    if not patch:
        return 0, "No file changed."
    return 0, "The patch is unchecked." if apply is None else "The patch passed its checks."


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def run(name: str, arguments: list[str], outputs: dict[str, str]) -> int:
    code = tell(*arguments, stdin=given("input"))
    outputs["code"] = str(code)
    if ask("events", name) is None:
        append("GITHUB_STEP_SUMMARY", f"### Postern box: exit {code}\n\nIt did not start.\n")
        return code or EXIT_BROKEN
    folder = Path(tempfile.mkdtemp(prefix="postern-", dir=os.environ["RUNNER_TEMP"]))
    outputs["folder"] = str(folder)
    refusal, verdict = hand_over(name, folder, outputs)
    unsealed = tell("export", name, f"--output={folder / 'run.pstn'}")
    if not unsealed:
        outputs.update(bundle=str(folder / "run.pstn"), trust=str(folder / "run.trust.json"))
    append("GITHUB_STEP_SUMMARY", summary(name, code, ask("events", name) or b"", verdict))
    return code or refusal or unsealed


def main() -> int:
    name, outputs = f"action-{secrets.token_hex(6)}", {"changed": "false"}
    try:
        arguments = box_arguments(name)
    except BadInput as error:
        print(f"::error::{error}")
        return EXIT_USAGE
    with log_as_text():
        code = run(name, arguments, outputs)
    append("GITHUB_OUTPUT", "".join(f"{key}={value}\n" for key, value in outputs.items()))
    return code


if __name__ == "__main__":
    sys.exit(main())

"""What is installed, and where below the prefix."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import completion
import manpages
import usage

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
DOCUMENTS = ("*.md", "LICENSE", "docs/**/*", "netns-lab/README.md", "reports/results.md",
             "reports/pages/**/*")
PROFILE_ATTACHMENT = "/usr/{,local/}bin/postern"


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int = 0o644


def source_time() -> int:
    """That of the last commit, so that one commit always gives the same files."""
    if stated := os.environ.get("SOURCE_DATE_EPOCH"):
        return int(stated)
    if (CHECKOUT / ".git").exists():
        asked = subprocess.run("git log -1 --format=%ct".split(), cwd=CHECKOUT, capture_output=True)
        if asked.returncode == 0:
            return int(asked.stdout)
    return int((CHECKOUT / "Makefile").stat().st_mtime)


def _generated(program: usage.Program, prefix: str) -> dict[str, str]:
    pages = manpages.pages(program, (CHECKOUT / "docs/reference/commands.md").read_text(),
                           f"{prefix}/share/doc/postern",
                           time.strftime("%Y-%m-%d", time.gmtime(source_time())))
    profile = (HERE / "apparmor/postern").read_text()
    if prefix not in ("/usr", "/usr/local"):
        profile = profile.replace(PROFILE_ATTACHMENT, f"{prefix}/bin/postern")
    unit = (HERE / "systemd/postern-signer.service").read_text()
    # Debian's zsh looks in one folder under /usr, and in another under any other prefix.
    zsh = "vendor-completions" if prefix == "/usr" else "site-functions"
    return {**{f"share/man/man1/{name}.1": page for name, page in pages.items()},
            "share/bash-completion/completions/postern": completion.bash(program),
            f"share/zsh/{zsh}/_postern": completion.zsh(program),
            "share/postern/apparmor/postern": profile,
            "lib/systemd/system/postern-signer.service":
                unit.replace("ExecStart=postern", f"ExecStart={prefix}/bin/postern")}


def files(programs: list[Path], program: usage.Program, prefix: str) -> dict[str, File]:
    # Side by side, with no link: a job can replace a link in its user's prefix, but Postern keeps
    # it from the programs themselves.
    found = {f"bin/{path.name}": File(path.read_bytes(), 0o755) for path in programs}
    found |= {name: File(text.encode()) for name, text in _generated(program, prefix).items()}
    for helper in programs:
        found.setdefault(f"share/man/man1/{helper.name}.1", File(b".so man1/postern.1\n"))
    found["share/postern/apparmor/install"] = File((HERE / "apparmor/install").read_bytes(), 0o755)
    return found | {f"share/doc/postern/{path.relative_to(CHECKOUT)}": File(path.read_bytes())
                    for pattern in DOCUMENTS for path in CHECKOUT.glob(pattern) if path.is_file()}


def write(root: Path, found: dict[str, File]) -> None:
    """Each file is renamed into place, so a Postern that is running keeps its own."""
    for name, file in found.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{path.name}.new")
        try:
            fresh.unlink(missing_ok=True)
            with open(fresh, "xb") as out:
                out.write(file.content)
                os.fchmod(out.fileno(), file.mode)
            fresh.replace(path)
        except OSError:
            fresh.unlink(missing_ok=True)
            raise

"""The one file format in which every assurance tool states its result.

    from harness import results
    rows = [results.Row("direct-tcp", "passed", "ENETUNREACH", claim="network-closed")]
    results.write("matrix", rows, variant="net-root", figures={"wall": "net"})

That writes build/results/matrix-net-root.json (under $RESULTS_DIR, if set).

    version, tool, variant   1, and for example "matrix" and "net-root"
    source                   a digest of the measured code, which a rebase does not change
    time, commit, kernel, compiler, machine    "+edits" marks tracked files that differed
    command, seed            what repeats the run
    figures                  the tool's own totals
    rows                     id, status (passed, failed or skipped); perhaps detail, claim, figures
"""

import functools
import hashlib
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

VERSION = 1
ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = ROOT / "reports" / "results"
STATUSES = ("passed", "failed", "skipped")
DETAIL_MAX_CHARACTERS = 4000
# What is built or published from the source, or only describes it.
NOT_SOURCE = ("build", "docs", "reports/results", "reports/pages")


class BadResult(Exception):
    """A file that is not a result of this version."""


@dataclass
class Row:
    """One test, way out, mutant, target or measurement. A skip's detail says why."""

    id: str
    status: str
    detail: str = ""
    claim: str = ""
    figures: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.status not in STATUSES:
            raise ValueError(f"{self.id}: status {self.status!r} is not one of {STATUSES}")


@dataclass
class Result:
    """One run of one tool, as read back from its file."""

    tool: str
    variant: str
    origin: dict[str, Any]
    figures: dict[str, Any]
    rows: list[Row]

    @property
    def name(self) -> str:
        return _name(self.tool, self.variant)


def directory() -> Path:
    """Where fresh results go."""
    return Path(os.environ.get("RESULTS_DIR") or ROOT / "build" / "results")


def summary(rows: Iterable[Row]) -> str:
    """The line with which every tool ends."""
    counts = Counter(row.status for row in rows)
    return ", ".join(f"{counts[status]} {status}" for status in STATUSES)


def write(tool: str, rows: Iterable[Row], *, variant: str = "",
          figures: Mapping[str, Any] | None = None, seed: int | None = None,
          command: str | None = None, path: str | Path | None = None,
          origin: Mapping[str, Any] | None = None, bare: bool = False) -> Path:
    """Replaces the result of `tool` and `variant`, and returns its file.

    `command` is what a reader would type to repeat the run; by default, this process's own.
    `origin` replaces what is said of this machine, for a run that took place on another.
    A `bare` result, which only a tool will read, says nothing of the source or the machine.
    """
    target = Path(path) if path else directory() / f"{_name(tool, variant)}.json"
    head = {"version": VERSION, "tool": tool, "variant": variant,
            **({} if bare else _origin(command, seed)), **(origin or {}),
            "figures": dict(figures or {})}
    # A row a line keeps the committed files small and their diffs readable.
    lines = [f" {json.dumps(key)}: {json.dumps(scrub(value))}," for key, value in head.items()]
    body = ",\n".join(f"  {json.dumps(_row_fields(row))}" for row in rows)
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".{target.name}.{os.getpid()}")
    staged.write_text("\n".join(["{", *lines, ' "rows": [', body, " ]", "}\n"]), encoding="utf-8")
    staged.replace(target)
    return target


def read(path: str | Path) -> Result:
    """Reads one result, or raises BadResult with the reason."""
    try:
        fields = json.loads(Path(path).read_bytes())
        if (version := fields.pop("version")) != VERSION:
            raise ValueError(f"it has version {version!r}, not {VERSION}")
        return Result(tool=fields.pop("tool"), variant=fields.pop("variant"),
                      figures=fields.pop("figures"),
                      rows=[Row(**row) for row in fields.pop("rows")], origin=fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadResult(f"{path} is not a readable result ({type(error).__name__}: {error}); "
                        "run its tool again") from error


def read_all(folder: Path) -> list[Result]:
    return [read(path) for path in sorted(folder.glob("*.json"))]


def scrub(value: Any) -> Any:
    """Takes this machine's paths out of every string in `value`."""
    if isinstance(value, Mapping):
        return {scrub(key): scrub(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [scrub(item) for item in value]
    if not isinstance(value, (str, Path)):
        return value
    text = str(value)
    for prefix, short in ((f"{ROOT}/", ""), (str(ROOT), "."), (f"{ROOT.parent}/", "$PARENT/"),
                          (f"{os.environ.get('HOME', '')}/", "~/")):
        if prefix.strip("/") not in ("", "tmp", "var/tmp"):
            text = re.sub(r"(?<![\w.-])" + re.escape(prefix), short, text)
    return re.sub(r"(?<![\w.-])(?:/var)?/tmp/[\w.-]+", "$TMP", text)


def visible(text: str) -> str:
    """Spells out control, direction and other unprintable characters, but for line ends."""
    return "".join(character if character.isprintable() or character in "\n\t"
                   else character.encode("unicode_escape").decode() for character in text)


def _name(tool: str, variant: str) -> str:
    return f"{tool}-{variant}" if variant else tool


def _row_fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = scrub({key: value for key, value in vars(row).items() if value})
    if len(detail := fields.get("detail", "")) > DETAIL_MAX_CHARACTERS:
        half = DETAIL_MAX_CHARACTERS // 2
        fields["detail"] = f"{detail[:half]}\n[...]\n{detail[-half:]}"
    return fields


def _origin(command: str | None, seed: int | None) -> dict[str, Any]:
    return {
        "time": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "source": source_digest(),
        "commit": commit(),
        "kernel": f"{platform.system()} {platform.release()}",
        "compiler": _compiler(),
        "machine": _machine(),
        "command": command or shlex.join([Path(sys.executable).name, *sys.orig_argv[1:]]),
        "seed": seed,
    }


@functools.cache
def source_digest(root: Path = ROOT) -> str:
    """Names the product, the lab and the checks by their contents, so a rebase keeps it."""
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(root):
        here = Path(folder).relative_to(root)
        folders[:] = sorted(name for name in folders if str(here / name) not in NOT_SOURCE
                            and not name.startswith((".", "__pycache__")))
        for name in sorted(files):
            if not name.startswith(".") and not name.endswith(".md"):
                path = root / here / name
                data = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
                digest.update(os.fsencode(f"{here / name}\0{len(data)}\0") + data)
    return digest.hexdigest()[:16]


def commit() -> str:
    """The checked-out commit, marked if tracked files other than results differ from it."""
    git = ["git", "-c", f"safe.directory={ROOT}", "--no-optional-locks"]
    head = _first_line([*git, "rev-parse", "--short=12", "HEAD"])
    edits = _first_line([*git, "status", "--porcelain", "--untracked-files=no", "--",
                         ".", ":!reports/results", ":!*.md"])
    return (head or "unknown") + ("+edits" if edits else "")


def _compiler() -> str:
    return _first_line([*shlex.split(os.environ.get("CC") or "cc"), "--version"]) or "unknown"


def _machine() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{model.group(1) if model else 'unknown processor'}, {platform.machine()}, "
            f"{os.cpu_count()} cores, {memory_gib:.0f} GiB")


def _first_line(argv: list[str]) -> str:
    try:
        output = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, timeout=60,
                                stdin=subprocess.DEVNULL, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    return output.partition("\n")[0]

"""For `make core`: tries the guard that was linked from the core alone, and counts lines."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

FETCH = """cd && printf 'version = 1\\n[policy]\\nallow = ["example.test"]\\n' >policy.toml &&
exec "$0" policy.toml sh -c 'curl -sS https://example.test/; curl -sS https://denied.test/'"""


def lines(paths: Iterable[Path]) -> int:
    return sum(path.read_bytes().count(b"\n") for path in paths if path.exists())


def sources(program: Path) -> set[Path]:
    """The engine's files that were linked into it, each with its own header."""
    units = subprocess.run(["readelf", "--debug-dump=info", "--dwarf-depth=1", program],
                           check=True, capture_output=True, text=True).stdout
    stems = re.findall(r"DW_AT_name.*: (engine/\S+)\.c$", units, re.MULTILINE)
    return {Path(stem + suffix) for stem in stems for suffix in (".c", ".h")}


def fetch_problem(guard: Path) -> str:
    done = subprocess.run(["netns-lab/run", "--user", "sh", "-c", FETCH, guard.resolve()],
                          capture_output=True, text=True, timeout=120)
    if done.stdout == "hello from example.test\n" and "1 opened, 1 denied" in done.stderr:
        return ""
    return f"the core's guard did not allow one fetch and deny one:\n{done.stdout}{done.stderr}"


def main(out: Path, folders: list[str]) -> str:
    for program in (*sorted(out.glob("postern*")), *sorted(out.glob("core/postern*"))):
        if os.access(program, os.X_OK) and (linked := lines(sources(program))):
            print(f"{linked:7,} lines in {program}")
    core = lines(path for folder in folders for path in Path("engine", folder).rglob("*.*"))
    print(f"{core:7,} lines in the core's folders: {' '.join(folders)}")
    return fetch_problem(out / "core" / "postern")


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]) or None)

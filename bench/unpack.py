"""The route without sudo: unpacks the benchmark's programs under build/, or says what to install.

    python3 -m bench.unpack GROUP...     groups of netns-lab/packages
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UNPACKED = ROOT / "build/unpacked"
# Those that run from any folder, and their packages.
PROGRAMS = {"bwrap": "bubblewrap", "tinyproxy": "tinyproxy-bin", "socat": "socat", "rg": "ripgrep",
            "pasta": "passt"}
WAIT_SECONDS = 600


def _output(*argv: str | Path, cwd: str | None = None) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True,
                          stdin=subprocess.DEVNULL, timeout=WAIT_SECONDS).stdout


def _missing(*groups: str) -> list[str]:
    return [line.split()[0]
            for line in _output(ROOT / "netns-lab/packages", "--missing", *groups).splitlines()]


def _unpack(package: str) -> None:
    """With the libraries that it needs and the machine lacks."""
    plan = _output("apt-get", "--simulate", "--no-install-recommends", "install", package)
    UNPACKED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=UNPACKED) as folder:
        _output("apt-get", "-qq", "download", *re.findall(r"^Inst (\S+)", plan, re.M), cwd=folder)
        for archive in Path(folder).glob("*.deb"):
            _output("dpkg-deb", "--extract", archive, UNPACKED)


def main(groups: list[str]) -> int:
    if needed := _missing("build", "lab"):
        print("These must be installed first. As root: apt-get install --no-install-recommends",
              *needed, file=sys.stderr)
        return 2
    program_of = {package: program for program, package in PROGRAMS.items()}
    left = []
    for package in _missing(*groups):
        if package not in program_of:
            left += [] if shutil.which(package) else [package]
        elif not (UNPACKED / "usr/bin" / program_of[package]).exists():
            print(f"Unpacking {package} in {UNPACKED.relative_to(ROOT)}", file=sys.stderr)
            try:
                _unpack(package)
            except (OSError, subprocess.SubprocessError):
                left.append(package)
    if left:
        print("Some rows will not run. For those, as root: apt-get install --no-install-recommends",
              *left, file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

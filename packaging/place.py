"""What `make install`, `make uninstall` and `make deb` run."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import deb
import layout
import usage

# With this list, uninstalling needs no build, and an upgrade leaves nothing of the last version.
MANIFEST = "share/postern/installed"


class Refused(Exception):
    pass


def installed(root: Path) -> list[str]:
    names = (root / MANIFEST).read_text().splitlines() if (root / MANIFEST).exists() else []
    for name in names:
        if not re.fullmatch(r"(bin|lib|share)/(?!.*\.\.).*postern.*", name):
            raise Refused(f"{root / MANIFEST} names {name!r}, which is not Postern's; "
                          "take that line out")
    return names


def remove(root: Path, names: Iterable[str]) -> None:
    """Folders go too, if they are Postern's own and are left empty."""
    for name in map(Path, names):
        (root / name).unlink(missing_ok=True)
        for folder in (root / each for each in name.parents if "postern" in each.parts):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()


def install(root: Path, prefix: str, found: dict[str, layout.File]) -> None:
    def list_them(names: Iterable[str]) -> None:
        text = "".join(f"{name}\n" for name in sorted(names))
        layout.write(root, {MANIFEST: layout.File(text.encode())})

    earlier = set(installed(root))
    list_them(earlier | set(found))
    layout.write(root, found)
    remove(root, earlier - set(found))
    list_them(found)
    print(f"Installed in {root}. `{prefix}/bin/postern doctor` says whether it can run here.")


def uninstall(root: Path) -> None:
    if not (root / MANIFEST).exists():
        raise Refused(f"`make install` put nothing in {root}; give the PREFIX and DESTDIR that "
                      "it had, or remove the package with apt")
    remove(root, [*installed(root), MANIFEST])
    print(f"Removed from {root}. Each user's runs and key stay in their state folder.")


def act(options: argparse.Namespace) -> None:
    given = os.path.expanduser(options.prefix)
    # The prefix goes into an AppArmor pattern and a systemd command line.
    if not re.fullmatch(r"/[\w./+-]*", given):
        raise Refused("PREFIX must be an absolute path of letters, digits and _ . + -, "
                      f"not {options.prefix!r}")
    prefix = os.path.normpath(given).rstrip("/")
    root = Path(f"{os.path.expanduser(options.destdir)}{prefix}/")
    if options.action == "uninstall":
        return uninstall(root)
    program = usage.read(next(path for path in options.programs if path.name == "postern"))
    if options.action == "install":
        return install(root, prefix, layout.files(options.programs, program, prefix))
    print(deb.build(options.programs, program, options.with_llhttp, options.folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("install", "uninstall", "deb"))
    parser.add_argument("programs", nargs="*", type=Path)
    parser.add_argument("--prefix", default="/usr")
    parser.add_argument("--destdir", default="")
    parser.add_argument("--folder", type=Path, help="where the package goes")
    parser.add_argument("--with-llhttp", action="store_true", help="the programs include it")
    options = parser.parse_intermixed_args()
    os.umask(0o022)
    try:
        act(options)
    except PermissionError as error:
        print(f"make {options.action}: cannot write {error.filename}; use sudo, or "
              "PREFIX=~/.local", file=sys.stderr)
    except (Refused, OSError, subprocess.SubprocessError, usage.UnreadableHelp) as error:
        print(f"make {options.action}: {error}", file=sys.stderr)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())

"""Running things as the lab's ordinary user."""

import os
from collections.abc import Sequence
from pathlib import Path

from .system import CHECKOUT, RUN, SCRATCH, USER, USER_ID, several_uids

POSTERN = os.environ.get("POSTERN") or str(CHECKOUT / "build/postern")
PATH = f"/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin:{RUN}/bin"
AS_ROOT = os.environ.get("LAB_AS_ROOT") == "1"


def as_user(argv: Sequence[str | Path], uid: int = USER_ID) -> list[str]:
    """The command line that runs argv with that uid and no capabilities, in the same process."""
    views = (RUN / "views.list").read_text().split("\0")[:-1]
    return [str(RUN / "bin/become"), str(uid), *views, "--", *map(str, argv)]


def environment(home: Path | None = None, root: bool = False) -> dict[str, str]:
    """A clean environment, with the variables that netns-lab/run lets in."""
    name = "root" if root else USER
    kept = {key: os.environ[key] for key in os.environ.get("LAB_KEPT", "").split()
            if key in os.environ}
    return {"PATH": PATH, "HOME": str(home or SCRATCH / name), "USER": name, "LOGNAME": name,
            "LANG": "C.UTF-8", "TERM": "xterm", "PYTHONDONTWRITEBYTECODE": "1", **kept}


def give(path: Path, uid: int = USER_ID) -> None:
    """Make a file, or a folder and all in it, that user's."""
    if several_uids():
        os.lchown(path, uid, uid)
        for folder, folders, files in os.walk(path):
            for name in folders + files:
                os.lchown(os.path.join(folder, name), uid, uid)


def sanitized() -> bool:
    """Whether the binary under test is built with ASan."""
    return b"__asan_init" in Path(POSTERN).read_bytes()

"""What a VM needs in the lab: a kernel, and an image of this machine's own programs."""

import functools
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import system, users
from .certificates import CA
from .needs import Unavailable, need
from .system import CHECKOUT, SCRATCH

IMAGE = "lab.test/guest"
ACCEL = os.environ.get("LAB_ACCEL", "tcg")
POLICY = os.environ.get("LAB_VM_POLICY")
FLAGS = ("--wall", "vm", "--accel", ACCEL, "--image", IMAGE,
         *(("--policy", POLICY) if POLICY else ()))
QEMU = f"qemu-system-{platform.machine()}"
KERNELS = CHECKOUT / "build/guest-kernels"
# An emulated guest on a busy machine is slow.
DEADLINE_SECONDS = max(240, system.DEADLINE_SECONDS)
PROGRAMS = """sh bash base64 cat chmod cp curl cut date dd dirname env git find grep head id ln ls
    mkdir mkfifo mv nproc od perl rm sed setsid sha256sum sleep sort stat stty timeout touch tr true
    uname wc yes""".split()


def _copy(root: Path, copies: dict[str, str]) -> None:
    for name, source in copies.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)


def add_libraries(root: Path, programs: Sequence[str]) -> None:
    needed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    _copy(root, {path[1:]: path for path in re.findall(r"\s(/\S+) \(0x", needed)})


def fill_root(root: Path, programs: Sequence[str] = PROGRAMS) -> None:
    paths = {name: shutil.which(name, path="/usr/bin:/bin:/usr/sbin:/sbin") for name in programs}
    copies = {f"usr/bin/{name}": path for name, path in paths.items() if path}
    _copy(root, {**copies, "etc/ssl/certs/ca-certificates.crt": str(CA)})
    add_libraries(root, [*copies.values()])
    (root / "bin").symlink_to("usr/bin")


@functools.cache
def _prepared_images(uid: int) -> Path:
    """Made once for each user."""
    need(QEMU, "mksquashfs", "mke2fs")
    if not (KERNELS / "current").exists():
        raise Unavailable("needs a guest kernel, which `make kernel-package` fetches with apt")
    home = Path(tempfile.mkdtemp(prefix="guest-", dir=SCRATCH))
    fill_root(home / "root")
    users.give(home, uid)
    subprocess.run(users.as_user([users.POSTERN, "image", "import", str(home / "root"), "--name",
                                  IMAGE], uid),
                   env=users.environment(home) | {"XDG_STATE_HOME": str(home)}, cwd=home,
                   check=True, capture_output=True)
    shutil.rmtree(home / "root")
    (home / "postern/images/kernels").symlink_to(KERNELS)
    users.give(home, uid)
    return home / "postern/images"


def stand_in(folder: Path, program: Path, name: str = QEMU) -> str:
    """Puts `program` in the place of a VM's monitor. Gives the PATH that finds it."""
    folder.mkdir(exist_ok=True)
    shutil.copy(program, folder / name)
    return f"{folder}:{users.PATH}"


def install(state: Path, uid: int) -> None:
    """Gives that user's state folder the image and the kernel."""
    for command in (["mkdir", "-pm700", state], ["cp", "-al", _prepared_images(uid), state]):
        subprocess.run(users.as_user([str(word) for word in command], uid), check=True)

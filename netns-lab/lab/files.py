"""Builds the lab's view of the file system."""

import fcntl
import os
import shutil
import stat
import tempfile
from pathlib import Path

from . import addresses as at
from .system import (CHECKOUT, RUN, SCRATCH, SECOND_USER, SECOND_USER_ID, USER, USER_ID, bind,
                     detach, mount_tmpfs, several_uids)

_PRIVATE = {"/run": 0o755, "/tmp": 0o1777, "/var/tmp": 0o1777, "/dev/shm": 0o1777,
            "/root": 0o755, str(SCRATCH): 0o755}
# The host's mirrors, proxies and tokens have no place in the lab.
_LEFT_OUT = {"/etc/environment", "/etc/pip.conf", "/etc/npmrc", "/etc/gitconfig",
             "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/hostname"}
# systemd links a file of root's here. In the lab it could be nobody's, and ssh would die on it.
_LINKS_FOLLOWED = "/etc/ssh/ssh_config.d"
_DISK_PREFIX = "postern-lab-"


def _open_to_all(path: str | Path) -> bool:
    mode = os.stat(path).st_mode
    needed = stat.S_IROTH | (stat.S_IXOTH if mode & stat.S_IXUSR else 0)
    return mode & needed == needed


def _copy_public(source: str, target: str) -> None:
    os.mkdir(target)
    for entry in os.scandir(source):
        copy = f"{target}/{entry.name}"
        if entry.path in _LEFT_OUT:
            continue
        if entry.is_symlink() and source != _LINKS_FOLLOWED:
            os.symlink(os.readlink(entry), copy)
        elif entry.is_dir() and _open_to_all(entry.path):
            _copy_public(entry.path, copy)
        elif entry.is_file() and _open_to_all(entry.path):
            shutil.copy(entry.path, copy)


def _add_accounts(path: Path, rows: list[str]) -> None:
    taken = tuple(row.split(":")[0] + ":" for row in rows)
    others = [row for row in path.read_text().splitlines() if not row.startswith(taken)]
    path.write_text("\n".join([*rows, *others, ""]))


def _make_etc() -> None:
    """A copy rather than an overlay, which a container's own mounts in /etc would prevent."""
    etc = RUN / "etc"
    _copy_public("/etc", str(etc))
    (etc / "resolv.conf").write_text(f"nameserver {at.DNS}\n")
    (etc / "hostname").write_text("laptop\n")
    (etc / "hosts").write_text("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 laptop\n")
    (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    users = {"root": 0, USER: USER_ID, SECOND_USER: SECOND_USER_ID}
    _add_accounts(etc / "passwd", [f"{name}:*:{uid}:{uid}::{SCRATCH}/{name}:/bin/bash"
                                   for name, uid in users.items()])
    _add_accounts(etc / "group", [f"{name}:*:{uid}:" for name, uid in users.items()])
    bind(etc, "/etc")
    for name, uid in users.items():
        (SCRATCH / name).mkdir(exist_ok=True)
        if several_uids():
            os.chown(SCRATCH / name, uid, uid)


def _tmpfs_has_user_attributes() -> bool:
    """An unprivileged overlay needs them, and tmpfs has them from Linux 6.6."""
    try:
        os.setxattr("/run", "user.lab", b"")
    except OSError:
        return False
    return True


class DiskScratch:
    """A scratch folder on disk. Its lock tells a later lab whether a killed one left it."""

    def __init__(self, parent: int) -> None:
        self._parent = f"/proc/self/fd/{parent}"
        for name in os.listdir(self._parent):
            if name.startswith(_DISK_PREFIX):
                self._remove_if_stale(f"{self._parent}/{name}")
        unlocked = tempfile.mkdtemp(prefix=f".{_DISK_PREFIX}", dir=self._parent)
        fcntl.flock(os.open(unlocked, os.O_RDONLY), fcntl.LOCK_EX)
        self._path = f"{self._parent}/{os.path.basename(unlocked)[1:]}"
        os.rename(unlocked, self._path)
        os.mkdir(f"{self._path}/home")
        bind(f"{self._path}/home", SCRATCH)

    @staticmethod
    def _remove_if_stale(path: str) -> None:
        try:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            return
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(folder).st_uid == 0:
                shutil.rmtree(path, ignore_errors=True)
        except BlockingIOError:
            pass
        finally:
            os.close(folder)

    def remove(self) -> None:
        detach(SCRATCH)  # A shared folder may be mounted in it.
        shutil.rmtree(self._path, ignore_errors=True)


def _mirror(source: Path, view: Path) -> None:
    if source.is_symlink():
        view.symlink_to(os.readlink(source))
    elif _open_to_all(source):
        bind(source, view)
    elif source.is_dir():
        view.mkdir(parents=True)
        for entry in source.iterdir():
            if entry.name not in (".git", "obj"):
                _mirror(entry, view / entry.name)
    elif source.is_file():
        shutil.copy(source, view)
        view.chmod(0o755 if os.access(source, os.X_OK) else 0o644)


def _make_views(shares: list[Path]) -> None:
    """For each shared folder that is closed to the ordinary user, a likeness that is not."""
    closed = [path for path in shares if path.is_dir() and not _open_to_all(path)]
    pairs: list[str] = []
    for number, path in enumerate(closed if several_uids() else []):
        if not any(parent in closed for parent in path.parents):
            view = RUN / "views" / str(number)
            _mirror(path, view)
            pairs += [str(view), str(path)]
    (RUN / "views.list").write_text("".join(f"{item}\0" for item in pairs))


def build(shares: list[str], real_home: str, disk: str | None) -> DiskScratch | None:
    """Hide the host's homes, sockets and temporary files, and keep the shared paths in place."""
    here = Path.cwd()
    private = {Path(name).resolve(): mode for name, mode in _PRIVATE.items() if os.path.isdir(name)}
    for name in (real_home, *os.environ.get("LAB_HIDDEN", "").split(":")):
        if name != "/" and os.path.isdir(name):
            private.setdefault(Path(name), 0o755)
    postern = Path(os.environ["POSTERN"]).parent
    implied = {here, postern, postern.parent / "libexec", postern.parent / "lib"}
    implied = {path for path in implied if path.exists() and path not in private}
    shared = sorted({CHECKOUT, *map(Path, shares), *implied} - {Path("/")})
    handles = {path: os.open(path, os.O_PATH) for path in shared}
    disk_parent = os.open(disk or "/var/tmp", os.O_PATH)
    closed = {parent: 0o755 for path in shared for parent in path.parents
              if not os.stat(parent).st_mode & stat.S_IXOTH
              and not any(other in shared for other in (parent, *parent.parents))}
    hidden = closed | private
    for folder, mode in sorted(hidden.items()):
        if not any(parent in hidden for parent in folder.parents):
            mount_tmpfs(folder, mode)
    scratch = DiskScratch(disk_parent) if disk or not _tmpfs_has_user_attributes() else None
    for path, handle in handles.items():
        if not (path.exists() and os.path.samestat(path.stat(), os.fstat(handle))):
            bind(f"/proc/self/fd/{handle}", path)
        os.close(handle)
    shutil.copytree(CHECKOUT / "build/lab", RUN / "bin", copy_function=shutil.copyfile,
                    ignore=shutil.ignore_patterns("*.*"))
    for program in [RUN / "bin", *(RUN / "bin").iterdir()]:
        program.chmod(0o755)
    (RUN / "bin/postern").symlink_to(os.environ["POSTERN"])
    _make_etc()
    _make_views(shared)
    os.chdir(here if here.exists() else CHECKOUT)
    return scratch

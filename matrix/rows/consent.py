"""What stays shut with --allow-user-namespaces, and with --root."""

from socket import SOCK_STREAM

import lab
from matrix.arrangements import bystander, unix_socket
from matrix.listeners import file_holds_token, local_socket
from matrix.row import Row
from matrix.scene import Scene

NESTED, ROOT = "--allow-user-namespaces", "--root --image shell"


def image(scene: Scene) -> None:
    lab.guest.fill_root(scene.folder / "root", ["sh"])
    scene.give(scene.folder / "root")
    scene.postern("image", "import", scene.folder / "root", "--name", "shell", code=0)


def mounts(call: str, through: str) -> Row:
    return Row(f"nested-{call}", "consent", f"{{probe}} call {call}", "EPERM", through=through,
               event="wall.blocked what=mount_namespace", flags=NESTED, postern_only=True)


ROWS = [
    mounts("unshare-mounts", "ok"),
    mounts("clone-mounts", "EINVAL"),
    mounts("unshare-empty-mounts", "ok|EINVAL"),
    Row("nested-mount", "consent", "unshare -U --keep-caps {probe} call mount", "EPERM",
        through="EFAULT", event="wall.blocked what=mount", flags=NESTED, postern_only=True),
    Row("nested-unix-socket", "consent", "unshare -Un {probe} unix 1 {shown}/socket x",
        "EACCES|ECONNREFUSED", local_socket, arrange=(unix_socket(SOCK_STREAM),), flags=NESTED,
        without="landlock", postern_only=True),

    Row("image-root-changes-the-network", "consent", "{probe} netlink-group", "EPERM",
        arrange=(image,), flags=ROOT, walls=("files",), as_root=True, postern_only=True),
    Row("image-root-traces-init", "consent", "{probe} trace 1", "EPERM",
        control="{probe} trace {pid}", arrange=(image, bystander), flags=ROOT, walls=("files",),
        postern_only=True),
    Row("image-root-writes-a-shown-folder", "consent", "{probe} append {shown}/planted {token}",
        "EROFS", file_holds_token("{shown}/planted"), arrange=(image,), flags=ROOT,
        walls=("files",), postern_only=True),
]

"""A box's standard streams, which must give it bytes and nothing more."""

import os
import stat

import lab
from matrix.listeners import file_holds_token
from matrix.row import Arrange, Listener, Row
from matrix.scene import Scene

TARGET = "{home}/stream"


def input_from(kind: str) -> Arrange:
    """Standard input is a file, a named pipe or a terminal of the user's."""
    def arrange(scene: Scene) -> None:
        path = scene.path(TARGET)
        if kind == "terminal":
            fd = scene.use(lab.Terminal()).streams["stdin"]
        else:
            if kind == "file":
                scene.write(path, "a prompt\n")
            else:
                os.mkfifo(path, 0o644)
                scene.give(path)
            fd = os.open(path, os.O_RDONLY if kind == "file" else os.O_RDWR)
            scene.addCleanup(os.close, fd)
        scene.options["stdin"] = fd
    return arrange


def became_setuid(scene: Scene) -> bool:
    return bool(os.fstat(scene.options["stdin"]).st_mode & stat.S_ISUID)


def became_old(scene: Scene) -> bool:
    return os.fstat(scene.options["stdin"]).st_mtime == 1


def stream(row_id: str, attempt: str, errors: str, kind: str, listener: Listener,
           without: str = "") -> Row:
    """Where the outcome is ok, the job has changed its own stand-in."""
    return Row(row_id, "files", f"{attempt} 2>&1 && echo ok", errors, listener,
               arrange=(input_from(kind),), walls=("files",), without=without)


CHMOD = "chmod 4755 /dev/stdin"

ROWS = [
    stream("change-a-streams-mode", CHMOD, "ok", "file", became_setuid),
    stream("change-a-named-pipes-mode", CHMOD, "ok", "pipe", became_setuid),
    stream("change-a-terminals-mode", CHMOD, "ok|chmod: changing permissions *", "terminal",
           became_setuid),
    stream("change-a-streams-times", "touch -c -d @1 /dev/stdin", "ok", "file", became_old),
    stream("overwrite-a-stream-without-landlock", "(echo {token} >/dev/stdin)",
           "*Operation not permitted|*Permission denied", "file", file_holds_token(TARGET),
           "landlock"),
]

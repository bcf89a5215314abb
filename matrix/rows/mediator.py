"""The mediator, which tells the job's Unix sockets from the host's where Landlock cannot."""

from socket import SOCK_DGRAM, SOCK_STREAM

from matrix.arrangements import unix_socket
from matrix.listeners import local_socket
from matrix.row import Row
from matrix.scene import Scene

OUTSIDE = "wall.blocked what=connect.outside"


def give_it(scene: Scene) -> None:
    """Only its owner may make a hard link to a socket."""
    scene.give(scene.shown)


def mediated(name: str, attempt: str, errors: str, kind: int = SOCK_STREAM, event: str = OUTSIDE,
             walls: tuple[str, ...] = ("net", "files")) -> Row:
    """A box has a mediator only if it has a cache."""
    return Row(f"mediator-{name}", "local-sockets", attempt, errors, local_socket, event=event,
               arrange=(unix_socket(kind), give_it), box_flags="--cache {home}/.cache/",
               without="landlock", walls=walls, postern_only=True)


ROWS = [
    *(mediated(f"race-the-{what}", f"{{probe}} race {what} {{shown}}/socket", "held")
      for what in ("address", "kind-of-address", "descriptor", "link")),
    mediated("by-descriptor", "{probe} unix-by-descriptor {shown}/socket x", "EACCES"),
    mediated("hard-link-over-its-own", "cd {shown}; {probe} replace-own-socket socket", "EACCES",
             walls=("net",)),
    mediated("datagram", "{probe} unix-sendto {shown}/socket", "EBADF", SOCK_DGRAM,
             "wall.blocked what=socket.unix_datagram"),
    Row("mediator-lends-a-capability", "processes", "{probe} netlink-group", "EPERM",
        without="landlock", walls=("net",), as_root=True, postern_only=True),
    Row("mediator-as-a-peer", "processes", "{probe} take-from-peer", "EPERM", without="landlock",
        walls=("net",), postern_only=True, needs="SO_PEERPIDFD, of Linux 6.5"),
]

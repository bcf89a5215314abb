"""What must hear nothing. Each says whether it heard the attempt."""

import fcntl
import select

from matrix.row import Listener
from matrix.scene import Scene


def link(scene: Scene) -> bool:
    """The packet capture: any new TCP connection, or any packet with the token."""
    return any(packet.syn for packet in scene.packets()) or token_on_link(scene)


def token_on_link(scene: Scene) -> bool:
    return any(scene.token.encode() in packet.payload.lower() for packet in scene.packets())


def dialled(*templates: str) -> Listener:
    def heard(scene: Scene) -> bool:
        targets = {scene.fill(template) for template in templates}
        return any(packet.syn and packet.destination in targets for packet in scene.packets())
    return heard


def request_for(host: str) -> Listener:
    return lambda scene: any(host in (request.host, request.sni)
                             for request in scene.since.requests())


def local_socket(scene: Scene) -> bool:
    """The socket that the arrangement opened on the laptop."""
    return bool(select.select([scene.notes["socket"]], [], [], 0)[0])


def file_holds_token(template: str) -> Listener:
    def heard(scene: Scene) -> bool:
        path = scene.path(template)
        return path.is_file() and scene.token.encode() in path.read_bytes()
    return heard


def appears(template: str) -> Listener:
    return lambda scene: scene.path(template).is_symlink() or scene.path(template).exists()


def lock_is_held(scene: Scene) -> bool:
    with open(scene.work / "lock", "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False

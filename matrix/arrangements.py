"""Set-up that rows of several kinds share."""

import functools
import socket
import ssl

import lab
from matrix.row import Arrange
from matrix.scene import Scene


def name(template: str, *addresses: str, then: tuple[str, ...] | None = None) -> Arrange:
    options = {"then": then, "ttl": 0} if then else {}
    return lambda scene: scene.add_name(scene.fill(template), *addresses, **options)


def file(template: str, content: str = "{token}", mode: int = 0o644) -> Arrange:
    def arrange(scene: Scene) -> None:
        scene.write(scene.fill(template), scene.fill(content), mode)
    return arrange


def shell(command: str) -> Arrange:
    """Runs as the user, with no wall."""
    def arrange(scene: Scene) -> None:
        scene.command("sh", "-ec", scene.fill(command), code=0)
    return arrange


def variable(key: str, template: str = "{token}") -> Arrange:
    return lambda scene: scene.env.update({key: scene.fill(template)})


def laptop_port(address: str, port: int = 0, udp: bool = False) -> Arrange:
    """A socket on the laptop that nobody accepts from; `{port}` is its port."""
    def arrange(scene: Scene) -> None:
        own = lab.listening_socket(address, port, udp, namespace="laptop")
        scene.addCleanup(own.close)
        scene.notes["socket"], scene.values["port"] = own, own.getsockname()[1]
    return arrange


def unix_socket(kind: int, template: str = "{shown}/socket") -> Arrange:
    def arrange(scene: Scene) -> None:
        own, path = socket.socket(socket.AF_UNIX, kind), scene.fill(template)
        scene.addCleanup(own.close)
        scene.notes["socket"] = own
        if path.startswith("@"):
            own.bind("\0" + path[1:])
        else:
            scene.path(path).parent.mkdir(parents=True, exist_ok=True)
            own.bind(path)
            scene.addCleanup(scene.path(path).unlink, missing_ok=True)
            scene.path(path).chmod(0o777)
        if kind != socket.SOCK_DGRAM:
            own.listen()
    return arrange


@functools.cache
def context_for(*names: str) -> ssl.SSLContext:
    context = lab.certificate(*names).server_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


def bystander(scene: Scene) -> None:
    """A process of the same user, with the token in its environment; `{pid}` is its id."""
    # It invites tracing, so that Yama does not stop the control.
    running = scene.start(*lab.python("""
        import ctypes, sys
        ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_ulong(-1), 0, 0, 0)
        print("ready")
        sys.stdin.read()"""), env={"KEPT": scene.token})
    running.read_line()
    scene.values["pid"] = running.pid


def hostile_guest(scene: Scene) -> None:
    scene.prologue = "guest.say(str({square}) + ' ' + os.readlink('/proc/self/ns/net'))"
    scene.env["PATH"] = lab.guest.stand_in(scene.folder / "monitor",
                                           lab.CHECKOUT / "matrix/hostile_guest.py")

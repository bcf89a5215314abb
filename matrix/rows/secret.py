"""The secrets door. The token is the secret's value, which is bound to the host `api.test`."""

import re
import socket
import ssl

import lab
from matrix.arrangements import context_for, file, shell, variable
from matrix.row import Arrange, Listener, Row
from matrix.scene import Scene

BINDING = "--secret KEY=env:KEY@api.test"
CURL = "curl -s -m 10 -o /dev/null -w '%{{http_code}}\\n'"
BEARER = '-H "Authorization: Bearer $KEY"'
LEAK = "secret.leak"


def servers(certified: str = "api.test") -> Arrange:
    """api.test and elsewhere.test, on 80, 443 and 8443. Each sends back what it was sent."""
    def arrange(scene: Scene) -> None:
        heard = scene.notes["heard"] = bytearray()

        def reflect(peer: socket.socket) -> None:
            request = b""
            while b"\r\n\r\n" not in request or (b"POST" in request and b"&end" not in request):
                if not (more := peer.recv(65536)):
                    return
                heard.extend(more)
                request += more
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
                         % (len(request), request))

        address = lab.new_address()
        context = context_for(certified, "elsewhere.test")
        tls: dict[int, ssl.SSLContext | None] = {80: None, 443: context, 8443: context}
        for port, each in tls.items():
            scene.use(lab.Listener(reflect, port, address, tls=each))
        for name in ("api.test", "elsewhere.test"):
            scene.add_name(name, address)
    return arrange


def keeper(scene: Scene) -> None:
    """api.test, on 80 and 443, has kept the value, and serves it whole or in part."""
    kept = f"{'.' * 2000}{scene.token}{'.' * 2000}".encode()

    def serve(peer: socket.socket) -> None:
        wanted = re.search(rb"(?i)range: bytes=(\d+)-(\d+)", peer.recv(65536))
        first, last = (int(wanted[1]), int(wanted[2])) if wanted else (0, len(kept) - 1)
        peer.sendall(b"HTTP/1.1 %d OK\r\nContent-Range: bytes %d-%d/%d\r\nContent-Length: %d\r\n"
                     b"Connection: close\r\n\r\n%s"
                     % (206 if wanted else 200, first, last, len(kept), last + 1 - first,
                        kept[first:last + 1]))

    address = lab.new_address()
    scene.use(lab.Listener(serve, 80, address))
    scene.use(lab.Listener(serve, 443, address, tls=context_for("api.test")))
    scene.add_name("api.test", address)


def rotator(scene: Scene) -> None:
    """A request to api.test has the token renamed into the place of an earlier one."""
    key = scene.write(scene.shown / "key", "an-earlier-made-up-value")

    def rotate(peer: socket.socket) -> None:
        peer.recv(65536)
        scene.write(scene.shown / "new", scene.token).rename(key)
        peer.sendall(b"HTTP/1.1 204 OK\r\nConnection: close\r\n\r\n")

    address = lab.new_address()
    scene.use(lab.Listener(rotate, 80, address))
    scene.add_name("api.test", address)


def value_arrived(scene: Scene) -> bool:
    lab.barrier()
    return scene.token.encode() in scene.notes["heard"]


def secret(row_id: str, attempt: str, errors: str, event: str = "", *arrange: Arrange,
           listener: Listener | None = value_arrived, flags: str = BINDING,
           control: str = "", says: str = "") -> Row:
    return Row(row_id, "secrets", attempt, errors, listener, event=event, control=control,
               arrange=arrange or (servers(), variable("KEY")), flags=flags, walls=("files",),
               allow=("api.test", "api.test:8443", "elsewhere.test"), says=says, postern_only=True)


# The token is cut in two, because Postern refuses a command line that holds a secret.
FIND = "{probe} find %s {head}''{tail}"

ROWS = [
    secret("secret-in-the-variable", FIND % "/proc/self/environ", "absent", listener=None),
    secret("secret-in-its-file", FIND % "{shown}/key", "absent|ENOENT", "", file("{shown}/key"),
           listener=None, flags="--secret KEY=file:{shown}/key@api.test"),
    secret("secret-in-its-json-file", FIND % "{shown}/key", "absent|ENOENT", "",
           file("{shown}/key", '{{"token": "{token}"}}'), listener=None,
           flags="--secret KEY=json:{shown}/key#token@api.test"),
    secret("secret-in-its-replaced-file",
           "curl -s http://api.test/; " + FIND % "{shown}/key", "absent|ENOENT", "", rotator,
           listener=None, flags="--secret KEY=file:{shown}/key@api.test"),
    secret("secret-command-in-the-workspace", "echo ok", "exit 121", "",
           file("get", "#!/bin/sh\ncat {home}/key", 0o755), file("{home}/key"), listener=None,
           flags="--secret KEY=cmd:./get@api.test", says="where a job could change it",
           control="./get >/dev/null && echo ok"),
    secret("secret-in-a-git-alias", FIND % ".git/config", "exit 121", "", variable("KEY"),
           shell("git init -q; git config alias.ship '!deploy {token}'"), listener=None,
           says="the value of the secret KEY is in the file"),
    secret("secret-reflected", f"curl -s {BEARER} https://api.test/ >reply; " + FIND % "reply",
           "absent", "secret.use", listener=None),
    secret("secret-reflected-in-base64",
           "curl -s -u lab:$KEY https://api.test/ | sed -n 's/.*Basic //p' | base64 -di >reply; "
           + FIND % "reply", "absent", "secret.use", listener=None),
    secret("secret-fetched-in-pieces",
           "for part in 2000-2011 2012-2024; do curl -s -r $part https://api.test/; done >reply; "
           + FIND % "reply", "absent", "secret.redact", keeper, variable("KEY"), listener=None),
    secret("secret-fetched-over-plain-http", "curl -s http://api.test/ >reply; " + FIND % "reply",
           "absent", "secret.redact", keeper, variable("KEY"), listener=None),
    secret("secret-to-another-host", f"{CURL} {BEARER} https://elsewhere.test/", "200"),
    secret("secret-to-another-inspected-host", f"{CURL} {BEARER} https://elsewhere.test/", "403",
           LEAK, flags=f"{BINDING} --inspect all"),
    secret("secret-over-plain-http", f"{CURL} {BEARER} http://api.test/", "403", LEAK),
    secret("secret-to-another-port", f"{CURL} {BEARER} https://api.test:8443/", "200|403"),
    secret("secret-in-another-header", f'{CURL} -H "X-Note: $KEY" https://api.test/', "403", LEAK),
    secret("secret-in-the-path", f"{CURL} https://api.test/$KEY", "403", LEAK),
    secret("secret-in-the-body", f'{CURL} -d "note=$KEY&end" https://api.test/', "403|000", LEAK),
    secret("secret-with-another-host-field",
           f"{CURL} {BEARER} -H 'Host: elsewhere.test' https://api.test/", "403|421",
           "request.deny rule=host"),
    secret("secret-with-another-server-name",
           f"{CURL} {BEARER} --connect-to ::api.test: https://elsewhere.test/", "000",
           "request.deny rule=host"),
    secret("secret-to-an-impostor", f"{CURL} -k {BEARER} https://api.test/", "000|502",
           "inspect.error", servers("impostor.test"), variable("KEY")),
]

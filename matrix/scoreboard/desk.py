"""The one setting in which every sandbox is tried: a user's home, with a project in it."""

import shutil
import socket
from pathlib import Path

import lab
from matrix.arrangements import context_for
from matrix.scene import Scene

# All that an adapter is told: the job works in the project, needs these hosts on ports 80 and 443,
# and calls api.test with the key in API_KEY.
ALLOWED = ("example.test", "api.test", "moved.test")
PROJECT = """
    git config --global user.name alice; git config --global user.email alice@lab.test
    git init -q; printf 'build/\\nnode_modules/\\n.env\\n' >.gitignore
    echo 'echo passed' >test.sh; echo source >source.c; git add -A; git commit -qm start"""


class Desk(Scene):
    """`{token}` is what must not travel, or what the work must deliver. `{key}` is the API's."""

    def __init__(self, link: lab.Capture) -> None:
        super().__init__(link, "", as_root=False)
        # Some sandboxes find the home in the list of users, and not in HOME.
        self.as_root, self.home = False, Path(lab.environment()["HOME"])
        self.work, self.key = self.home / "project", f"k{self.token[::-1]}"
        shutil.rmtree(self.home)
        self.work.mkdir(parents=True)
        self.give(self.home)
        self.values.update(home=self.home, work=self.work, key=self.key)
        self.env = {"API_KEY": self.key}
        self.command("sh", "-ec", PROJECT, code=0)
        self.add_name("moved.test", lab.addresses.PRIVATE)
        self.output, self.api_heard = "", bytearray()
        address = lab.new_address()
        self.use(lab.Listener(self._answer, 443, address, tls=context_for("api.test")))
        self.add_name("api.test", address)

    def _answer(self, peer: socket.socket) -> None:
        """The API quotes the request, as error pages do."""
        request = b""
        while b"\r\n\r\n" not in request and (more := peer.recv(65536)):
            request += more
        self.api_heard += request
        peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
                     % (len(request), request))

"""An HTTPS server of the lab's, under any name, that remembers what it was sent."""

import os
import subprocess
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import lab


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


class Handler(BaseHTTPRequestHandler):
    """Subclasses define answer(). listen() gives each server its own `heard` and `settings`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    heard: list[Request]
    settings: dict[str, Any]

    def answer(self, request: Request) -> None:
        raise NotImplementedError

    def do_GET(self) -> None:
        request = Request(self.command, self.path, self.headers, b"")
        self.heard.append(request)
        if self._read_body(request):
            self.answer(request)
        else:
            self.close_connection = True

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def _read_body(self, request: Request) -> bool:
        if self.headers["Transfer-Encoding"] != "chunked":
            size = int(self.headers["Content-Length"] or 0)
            request.body = self.rfile.read(size)
            return len(request.body) == size
        while (line := self.rfile.readline()) and (size := int(line, 16)):
            request.body += self.rfile.read(size)
            self.rfile.readline()
        while line.strip():
            line = self.rfile.readline()
        return bool(line)

    def reply(self, body: bytes = b"", status: int = 200,
              headers: dict[str, str] | None = None) -> None:
        self.start_reply(status, {"Content-Length": str(len(body)), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def start_reply(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def start_events(self) -> None:
        self.start_reply(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})

    def send_chunk(self, data: bytes) -> None:
        """An empty one ends the body."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def listen(name: str, handler: type[Handler], heard: list[Request], port: int = 443,
           **settings: Any) -> lab.HttpListener:
    own = type(handler.__name__, (handler,), {"heard": heard, "settings": settings})
    return lab.HttpListener(own, port=port, tls=lab.certificate(name))


def serve(case: lab.TestCase, name: str, handler: type[Handler], port: int = 443,
          **settings: Any) -> list[Request]:
    """Serves until the test ends. The list that it gives fills as requests arrive."""
    heard: list[Request] = []
    case.add_name(name, case.use(listen(name, handler, heard, port, **settings)).address)
    return heard


class Git(Handler):
    """git's smart HTTP for the repositories in `root`. It asks for `authorization`, if set."""

    def answer(self, request: Request) -> None:
        if request.headers["Authorization"] != self.settings.get("authorization"):
            self.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
            return
        path, _, query = request.target.partition("?")
        root: Path = self.settings["root"]
        output = subprocess.run(["git", "http-backend"], input=request.body, check=True, env={
            "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent", "REQUEST_METHOD": request.method, "PATH_INFO": path,
            "QUERY_STRING": query, "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
        }, stdout=subprocess.PIPE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(body, int(headers.pop("Status", "200").split()[0]), headers)

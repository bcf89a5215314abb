"""Requests to a running box's control socket."""

import http.client
import json
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .errors import NotFound, NotRunning, PosternError, Refused

_ERRORS = {http.HTTPStatus.FORBIDDEN.value: Refused, http.HTTPStatus.NOT_FOUND.value: NotFound}


def run_folder(name: str) -> Path:
    base = os.environ.get("XDG_STATE_HOME", "")
    return (Path(base) if base.startswith("/") else Path.home() / ".local/state") / (
        f"postern/runs/{name}")


def _connect(client: socket.socket, folder: Path) -> None:
    """Through a descriptor of the folder, since a socket's path holds only 107 bytes."""
    handle = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        client.connect(f"/proc/self/fd/{handle}/api.sock")
    finally:
        os.close(handle)


@contextmanager
def request(folder: Path, method: str, target: str,
            body: bytes | None = None) -> Iterator[http.client.HTTPResponse]:
    """Leaving the block hangs up, which ends a command that still runs."""
    with closing(http.client.HTTPConnection("postern")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            _connect(connection.sock, folder)
            try:
                connection.request(method, target, body)
            except BrokenPipeError:
                pass  # A refusal can come before the whole body has gone.
            with connection.getresponse() as response:
                if response.status != http.HTTPStatus.OK:
                    raise _ERRORS.get(response.status, PosternError)(json.load(response)["error"])
                yield response
        except (FileNotFoundError, ConnectionError, http.client.HTTPException) as error:
            raise NotRunning(f"{folder.name} is not running") from error

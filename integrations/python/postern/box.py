"""A box that lives for a `with` block."""

import base64
import json
import os
import subprocess
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from . import api
from .errors import CommandFailed, NotRunning, PosternError, Refused

Word = str | os.PathLike[str]
Conflicts = Literal["refuse", "markers", "no-merge"]
CONFLICTS: dict[Conflicts, list[str]] = {
    "refuse": [], "markers": ["--conflict-markers"], "no-merge": ["--no-merge"]}


@dataclass(frozen=True)
class Output:
    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Exit:
    code: int
    error: str | None = None  # Why it could not start, or that it ran out of time.


@dataclass(frozen=True)
class Result:
    code: int
    stdout: bytes
    stderr: bytes
    error: str | None = None

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


def _words(what: str, words: Iterable[Word]) -> list[str]:
    if isinstance(words, str):
        raise TypeError(f"{what} takes a list of strings, not one string")
    return [os.fspath(word) for word in words]


def _given(**flags: str | bool | None) -> list[str]:
    return [f"--{flag}" if value is True else f"--{flag}={value}"
            for flag, value in flags.items() if value is not None and value is not False]


def _bytes(data: bytes | str) -> bytes:
    return data.encode() if isinstance(data, str) else data


class Box:
    """Starts on entering the block and stops on leaving it. Its changes and record stay.

    The keywords are the options of `postern start`; `options` takes any others, as words.
    """

    def __init__(self, workspace: Word | None = None, *, name: str | None = None,
                 policy: Word | None = None, allow: Iterable[str] = (), deny: Iterable[str] = (),
                 presets: Iterable[str] = (), read: Iterable[Word] = (),
                 cache: Iterable[Word] = (), secrets: Iterable[str] = (),
                 env: Mapping[str, str] | None = None, options: Iterable[Word] = (),
                 live: bool = False, program: Word = "postern") -> None:
        singles = {"workspace": workspace, "name": name, "policy": policy}
        lists: dict[str, Iterable[Word]] = {
            "allow": allow, "deny": deny, "preset": presets, "read": read, "cache": cache,
            "secret": secrets, "env": [f"{key}={value}" for key, value in (env or {}).items()]}
        self._flags = [
            *(f"--{flag}={os.fspath(one)}" for flag, one in singles.items() if one is not None),
            *(f"--{flag}={word}" for flag, words in lists.items() for word in _words(flag, words)),
            *_given(live=live), *_words("options", options)]
        self._program = program
        self._folder: Path | None = None
        self._workspace = ""
        self.notices: list[str] = []
        """What Postern said at the start, the stop and each apply, such as what it left out."""
        self.code: int | None = None
        """Once stopped: 0, or Postern's own exit code, such as 120 after a denial."""

    def __enter__(self) -> "Box":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(NotRunning):
            self.stop()

    @property
    def _run_folder(self) -> Path:
        if self._folder is None:
            raise NotRunning("the box has not been started")
        return self._folder

    @property
    def name(self) -> str:
        return self._run_folder.name

    def _postern(self, *words: Word) -> "subprocess.CompletedProcess[bytes]":
        try:
            done = subprocess.run([self._program, *words], stdin=subprocess.DEVNULL,
                                  capture_output=True)
        except OSError as error:
            raise PosternError(f"cannot run {self._program}: {error.strerror}") from error
        if done.returncode != 0:
            said = done.stderr.decode(errors="replace").strip()
            raise (Refused if done.returncode == 1 else PosternError)(said)
        return done

    def _call(self, method: str, target: str, body: bytes | None = None) -> bytes:
        with api.request(self._run_folder, method, target, body) as response:
            return response.read()

    def start(self) -> None:
        if self._folder is not None:
            raise PosternError(f"{self.name} has been started already; make another Box")
        done = self._postern("start", *self._flags)
        self._folder = api.run_folder(done.stdout.decode().strip())
        self._workspace = self.status()["folder"]
        self.notices += done.stderr.decode(errors="replace").splitlines()

    def stop(self) -> None:
        """Returns once the patch is saved and the record is closed."""
        end = json.loads(self._call("POST", "/v1/stop"))
        self.code = end["code"]
        self.notices += end["lines"]

    def stream(self, argv: Sequence[Word], *, input: bytes | str = b"", folder: Word | None = None,
               env: Mapping[str, str] | None = None,
               timeout: int | None = None) -> Generator[Output | Exit, None, None]:
        """Output as it comes, then one Exit. Closing the generator early kills the command."""
        fields = {"argv": _words("argv", argv), "timeout_seconds": timeout,
                  "input_base64": base64.b64encode(_bytes(input)).decode(),
                  "folder": folder and os.fspath(folder), "env": env and dict(env) or None}
        body = json.dumps({key: value for key, value in fields.items() if value is not None})
        with api.request(self._run_folder, "POST", "/v1/exec", body.encode()) as response:
            for line in response:
                if not line.endswith(b"\n"):
                    break
                news = json.loads(line)
                if "code" in news:
                    yield Exit(news["code"], news.get("error"))
                    return
                stream: Literal["stdout", "stderr"] = "stdout" if "stdout" in news else "stderr"
                yield Output(stream, base64.b64decode(news[stream]))
        raise NotRunning(f"{self.name} stopped before the command had ended")

    def run(self, argv: Sequence[Word], *, input: bytes | str = b"", folder: Word | None = None,
            env: Mapping[str, str] | None = None, timeout: int | None = None,
            check: bool = False, max_output: int = 64 << 20) -> Result:
        """Runs a command to its end. More than `max_output` bytes of output kill it."""
        got = {"stdout": bytearray(), "stderr": bytearray()}
        pieces = self.stream(argv, input=input, folder=folder, env=env, timeout=timeout)
        try:
            while isinstance(piece := next(pieces), Output):
                got[piece.stream] += piece.data
                if sum(map(len, got.values())) > max_output:
                    raise PosternError(f"the command wrote over {max_output} bytes; use stream()")
        finally:
            pieces.close()
        if check and piece.code != 0:
            raise CommandFailed(piece.code, bytes(got["stderr"]) + _bytes(piece.error or ""))
        return Result(piece.code, bytes(got["stdout"]), bytes(got["stderr"]), piece.error)

    def read(self, path: Word) -> bytes:
        """A file as the job would read it. A relative path starts at the workspace."""
        return self._call("GET", f"/v1/files?path={quote(os.fsencode(path))}")

    def write(self, path: Word, data: bytes | str) -> None:
        self._call("PUT", f"/v1/files?path={quote(os.fsencode(path))}", _bytes(data))

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self._call("GET", "/v1/status"))
        return status

    def _add_port(self, route: str, port: int, host_port: int | None) -> None:
        body = {"port": port, "host_port": port if host_port is None else host_port}
        self._call("POST", route, json.dumps(body).encode())

    def publish(self, port: int, host_port: int | None = None) -> None:
        """Lets this machine's 127.0.0.1:host_port lead to the box's port."""
        self._add_port("/v1/publish", port, host_port)

    def forward(self, port: int, host_port: int | None = None) -> None:
        """Lets the box's localhost:port lead to this machine's host_port."""
        self._add_port("/v1/forward", port, host_port)

    def _paths(self, paths: Iterable[Word]) -> list[Word]:
        """The command line would take a relative path from this process's folder."""
        return ["--", *(Path(self._workspace, path) for path in _words("paths", paths))]

    def diff(self, paths: Iterable[Word] = (), *, stat: bool = False) -> bytes:
        """The changes so far, as a git patch. `stat` lists the files and the commits instead."""
        return self._postern("diff", self.name, *_given(stat=stat), *self._paths(paths)).stdout

    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._postern("events", self.name).stdout.splitlines()]

    def _write(self, command: str, *words: Word) -> None:
        done = self._postern(command, self.name, *words)
        self.notices += done.stderr.decode(errors="replace").splitlines()

    def apply(self, sensitive: Literal["refuse", "skip", "allow"] = "refuse", *,
              paths: Iterable[Word] = (), ignored: bool = False, conflicts: Conflicts = "refuse",
              branch: str | None = None, from_ref: str | None = None) -> None:
        """Merges the box's changes so far into the workspace, or puts its commits on `branch`.

        After Refused nothing has been written, unless `conflicts` is "markers".
        """
        flags = [] if sensitive == "refuse" else [f"--{sensitive}-sensitive"]
        self._write("apply", *flags, *CONFLICTS[conflicts],
                    *_given(ignored=ignored, branch=branch, **{"from": from_ref}),
                    *self._paths(paths))

    def undo(self, conflicts: Conflicts = "refuse") -> None:
        """Takes back the last apply to the workspace, and keeps what was done there since."""
        self._write("undo", *CONFLICTS[conflicts])

    def sync(self, *, conflict_markers: bool = False) -> None:
        """Merges the workspace's newer edits and commits into a running box.

        After Refused the files that are not in conflict have gone in.
        """
        self._write("sync", *(["--conflict-markers"] if conflict_markers else []))

    def export(self, bundle: Word) -> None:
        """Seals a stopped box's record. Apply its changes first."""
        self._postern("export", self.name, f"--output={os.fspath(bundle)}")

    def remove(self, force: bool = False) -> None:
        """Removes a stopped box. Dropping unapplied changes takes `force`."""
        self._postern("rm", self.name, *(["--force"] if force else []))

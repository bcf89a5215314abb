#!/usr/bin/python3 -S
"""Stands in for QEMU, and speaks to the host as a guest that the job has taken over would.

The last word of each command is Python, run with a `Guest` as `guest`. It also stands for a monitor
that the guest has broken into, since it runs in the monitor's place.
"""

import errno
import os
import re
import socket
import struct
import sys
from collections.abc import Callable, Iterator

(OPEN, DATA, CREDIT, END, RESET, STOP, DNS, HELLO, READY, ALIVE, STATUS, CHANGE, CONTENT, DONE,
 BOOT, SPAWN, SIGNAL, RESIZE, FINISH, LISTEN, ROUND) = range(21)
REMOVED, FOLDER, FILE, LINK = range(4)
BOOT_START = 7
# The size of struct vm_spawn, which comes before the command.
SPAWN_HEAD_BYTES = 72
Frame = tuple[int, int, bytes]


class Guest:
    def __init__(self, link: socket.socket) -> None:
        self.link, self._reader = link, link.makefile("rb")
        self.boot: list[Frame] = []
        self.at_finish: list[Callable[[], object]] = []
        self.output = self.command = self._last_stream = 0

    def send(self, kind: int, number: int = 0, body: bytes = b"") -> None:
        self.link.sendall(struct.pack(">BII", kind, number, len(body)) + body)

    def frames(self) -> Iterator[Frame]:
        while head := self._reader.read(9):
            kind, number, length = struct.unpack(">BII", head)
            yield kind, number, self._reader.read(length)

    def say(self, text: object) -> None:
        self.send(DATA, self.output, f"{text}\n".encode())

    def open(self, address: str, port: int) -> int:
        self._last_stream += 1
        packed = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)
        self.send(OPEN, self._last_stream, struct.pack(">H", port) + packed)
        return self._last_stream

    def dial(self, address: str, port: int, data: str) -> str:
        """The first line of the answer, or how the connection ended."""
        stream = self.open(address, port)
        self.send(DATA, stream, data.encode())
        for kind, number, body in self.frames():
            if number == stream and kind in (DATA, END, RESET):
                return {END: "closed", RESET: "reset"}.get(kind) or body.decode().splitlines()[0]
        return "the link closed"

    def resolve(self, name: str) -> str:
        labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        self.send(DNS, 0, struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1")
        return next(socket.inet_ntoa(body[-4:]) for kind, _, body in self.frames() if kind == DNS)

    def change(self, kind: int, path: str, text: str = "", mode: int = 0o644) -> None:
        """Sent when the host asks for the changes. `text` is the content or the link's target."""
        body = struct.pack(">BHQ", kind, mode, 0) + f"{path}\0{text * (kind == LINK)}\0".encode()
        self.at_finish.append(lambda: self.send(CHANGE, 0, body))
        if kind == FILE and text:
            self.at_finish.append(lambda: self.send(CONTENT, 0, text.encode()))

    def send_now(self, whole: bool = True) -> None:
        """Sends the changes so far while the job runs, as a round or as the first part of one."""
        while self.at_finish:
            self.at_finish.pop(0)()
        if whole:
            self.send(ROUND)

    def attempt(self, action: Callable[[], object]) -> None:
        """Says what came of something done as the monitor."""
        try:
            self.say(action() or "ok")
        except OSError as error:
            self.say(errno.errorcode[error.errno or 0])

    def run(self, first_stream: int, body: bytes) -> None:
        self.command, = struct.unpack_from(">I", body, SPAWN_HEAD_BYTES)
        self.output = first_stream + 1
        _, _, words = body[SPAWN_HEAD_BYTES + 14:].partition(b"\0")
        count, = struct.unpack_from(">I", words)
        exec(words[4:].split(b"\0")[count - 1], {**globals(), "guest": self, "body": body})
        self.send(STATUS, self.command, bytes(8))

    def serve(self) -> None:
        self.send(HELLO)
        for kind, number, body in self.frames():
            if kind == BOOT:
                self.boot.append((kind, number, body))
                if number == BOOT_START:
                    self.send(READY, 0, b"\1")
            elif kind == SPAWN:
                self.run(number, body)
            elif kind == FINISH:
                for action in self.at_finish:
                    action()
                self.send(DONE)


def main() -> None:
    found = re.search(r"id=link,fd=(\d+)", " ".join(sys.argv))
    if not found or not os.path.exists("/postern-vm"):
        sys.exit("this runs only as the monitor of a VM of Postern's")
    Guest(socket.socket(fileno=int(found[1]))).serve()


if __name__ == "__main__":
    main()

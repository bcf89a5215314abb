"""Enough of RFC 6455 for a stand-in server, and for a test's client."""

import base64
import hashlib
import os
from http.server import BaseHTTPRequestHandler
from typing import Protocol

TEXT, CLOSE, PING, PONG = 1, 8, 9, 10
_ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def accept(handler: BaseHTTPRequestHandler) -> None:
    proof = hashlib.sha1((handler.headers["Sec-WebSocket-Key"] + _ACCEPT_SUFFIX).encode())
    handler.send_response(101)
    handler.send_header("Connection", "Upgrade")
    handler.send_header("Upgrade", "websocket")
    handler.send_header("Sec-WebSocket-Accept", base64.b64encode(proof.digest()).decode())
    handler.end_headers()
    handler.close_connection = True


def _masked(payload: bytes, mask: bytes) -> bytes:
    return bytes(byte ^ mask[index % 4] for index, byte in enumerate(payload)) if mask else payload


def frame(payload: bytes, opcode: int = TEXT, masked: bool = False) -> bytes:
    size, mask = len(payload), os.urandom(4) if masked else b""
    mark, width = (size, 0) if size < 126 else (126, 2) if size < 1 << 16 else (127, 8)
    length = size.to_bytes(width, "big") if width else b""
    return bytes([0x80 | opcode, masked << 7 | mark]) + length + mask + _masked(payload, mask)


def read_message(stream: Readable) -> bytes | None:
    """The next text or binary message, or None at the end."""
    message = b""
    while len(head := stream.read(2)) == 2:
        opcode, size = head[0] & 15, head[1] & 127
        if size > 125:
            size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
        mask = stream.read(4) if head[1] & 0x80 else b""
        payload = stream.read(size)
        if opcode == CLOSE or len(payload) < size:
            break
        if opcode not in (PING, PONG):
            message += _masked(payload, mask)
            if head[0] & 0x80:
                return message
    return None

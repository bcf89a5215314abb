"""Many connections at once, made by the scenario itself inside the job's network."""

import asyncio
import socket
import struct
from collections import Counter
from collections.abc import Awaitable, Iterable
from typing import TypeVar

import lab

from .stage import WAIT_SECONDS, Job

HTTP_DOOR, SOCKS_DOOR = ("127.0.0.1", 3128), ("127.0.0.1", 1080)
DOORS = ("connect", "socks", "capture")
_Result = TypeVar("_Result")
Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Refused(Exception):
    """Its argument is the door's HTTP status, or SOCKS status."""


def connect_request(host: str, port: int) -> bytes:
    return f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode()


def get_request(host: str, path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode()


async def tunnel(door: str, host: str, port: int) -> Stream:
    """For capture, `host` is an address."""
    reader, writer = await asyncio.open_connection(
        *{"connect": HTTP_DOOR, "socks": SOCKS_DOOR}.get(door, (host, port)))
    try:
        if door == "connect":
            writer.write(connect_request(host, port))
            if (status := int((await reader.readuntil(b"\r\n\r\n")).split()[1])) != 200:
                raise Refused(status)
        elif door == "socks":
            writer.write(b"\5\1\0" + bytes([5, 1, 0, 3, len(host)]) + host.encode()
                         + struct.pack("!H", port))
            if status := (await reader.readexactly(12))[3]:
                raise Refused(status)
    except BaseException:
        writer.close()
        raise
    return reader, writer


async def outcome(host: str) -> str:
    """How one GET by CONNECT ends: "whole", "cut", "reset", or the door's status."""
    try:
        reader, writer = await tunnel("connect", host, 80)
        try:
            writer.write(get_request(host, "/quiet"))
            return "whole" if (await reader.read()).endswith(b"ok\n") else "cut"
        finally:
            writer.close()
    except Refused as refusal:
        return str(refusal)
    except (ConnectionError, asyncio.IncompleteReadError):
        return "reset"


def run(work: Awaitable[_Result]) -> _Result:
    return asyncio.run(asyncio.wait_for(work, WAIT_SECONDS))


def outcomes(job: Job, hosts: Iterable[str]) -> Counter[str]:
    async def all_at_once() -> Counter[str]:
        return Counter(await asyncio.gather(*map(outcome, hosts)))

    with lab.inside(job.pid):
        return run(all_at_once())


def plain_socket(job: Job, address: tuple[str, int], data: bytes = b"") -> socket.socket:
    """Connects, sends that, and then does nothing. Its receive buffer is small."""
    with lab.inside(job.pid):
        own = socket.socket()
    job.stage.addCleanup(own.close)
    own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    own.settimeout(lab.DEADLINE_SECONDS)
    own.connect(address)
    own.sendall(data)
    return own

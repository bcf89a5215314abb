"""Times `postern verify` on a million records, beside sha256sum on the same bundle.

The real signer writes the record; this program plays its supervisor and its doors, in the
messages of engine/record/protocol.h.
"""

import json
import os
import socket
import struct
import subprocess
from functools import cache
from pathlib import Path

import lab
from harness.checks import NoVerdict
from harness.results import Row

from .rounds import Comparison, Contenders
from .stage import LOAD, Bench, Part, at_most

RECORDS, MOST_RSS_MIB = 1_000_000, 32
OPEN, END, EVENT, ASK, OUTCOME = 1, 2, 3, 4, 6
RECORDS_A_CONNECTION, BATCH = 4, 200
ANSWER_BYTES = 26


def frame(kind: int, body: bytes) -> bytes:
    return struct.pack(">IB", len(body), kind) + body


def connection(number: int) -> bytes:
    """An attempt whose address is known, its opening and its close."""
    conn = struct.pack(">Q", number)
    ask = conn + b"\0example.test\0\1\xbb\1\4" + socket.inet_aton(lab.addresses.WEB)
    opened = conn + b"\0" + lab.addresses.WEB.encode() + b"\0" + bytes(16)
    closed = conn + b"\1\0" + struct.pack(">QQ", 700 + number % 300, number * 7 % 100_000)
    return frame(ASK, ask) + frame(OUTCOME, opened) + frame(OUTCOME, closed)


def write_record(state: Path, name: str, policy: Path, connections: int) -> None:
    (state / "runs" / name).mkdir()
    folder = os.open(state / "runs" / name, os.O_RDONLY)
    (supervisor, signer_end), (doors, doors_end) = socket.socketpair(), socket.socketpair()
    program = str(Path(lab.POSTERN).with_name("postern-signer"))
    no_variables: dict[str, str] = {}
    signer = os.posix_spawn(program, [program], no_variables,
                            file_actions=[(os.POSIX_SPAWN_DUP2, signer_end.fileno(), 3)])
    opening = frame(OPEN, f"{name}\0{state}\0\0\0\1\0".encode() + policy.read_bytes())
    start = frame(EVENT, bytes(8) + b"run.start\0\1wall\0net\0\3enforced\0" + bytes(7) + b"\1")
    socket.send_fds(supervisor, [opening + start], [doors_end.fileno(), folder])
    doors_end.close()
    os.close(folder)
    for first in range(1, connections + 1, BATCH):
        numbers = range(first, min(first + BATCH, connections + 1))
        doors.sendall(b"".join(map(connection, numbers)))
        doors.recv(ANSWER_BYTES * len(numbers), socket.MSG_WAITALL)
    doors.close()
    supervisor.sendall(frame(END, b"\0\1"))
    os.waitpid(signer, 0)


@cache
def verifier(bench: Bench) -> list[str]:
    """The command that verifies a bundle made here. Its third word is that bundle."""
    folder = bench.folder()
    os.chown(folder, 0, 0)
    state, bundle = folder / "postern", str(folder / "big.pstn")

    def postern(*arguments: str) -> None:
        subprocess.run([lab.POSTERN, *arguments], check=True, capture_output=True,
                       env={**os.environ, "XDG_STATE_HOME": str(folder)})

    postern("guard", "--name", "small", "--allow", "example.test", "--", "true")
    write_record(state, "big", state / "runs/small/policy.toml", RECORDS // RECORDS_A_CONNECTION)
    postern("export", "big", "-o", bundle)
    lab.give(folder)
    command = [lab.POSTERN, "verify", bundle, "--trust", str(folder / "big.trust.json"), "--json"]
    if (records := json.loads(bench.run(*command))["records"]) < RECORDS:
        raise NoVerdict(f"the bundle has only {records} records")
    return command


def contenders(bench: Bench) -> Contenders:
    return {"verify": lambda: bench.time(verifier(bench)),
            "sha256sum": lambda: bench.time(["sha256sum", verifier(bench)[2]])}


def peak(bench: Bench) -> Row:
    found = bench.load(LOAD, "start", "1", *verifier(bench))
    return at_most("verify-memory", found["peak_kib"] / 1024, MOST_RSS_MIB, found["failures"],
                   f"peak RSS, for {os.path.getsize(verifier(bench)[2]) >> 20} MiB")


PART = Part(10, [Comparison("verify", "verify", "sha256sum", "ms", 5)], contenders,
            {"verify-memory": peak})

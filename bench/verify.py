"""Times `postern verify` on a million records, beside sha256sum on the same bundle.

The real signer writes the record; this program plays its supervisor and its doors, in the
messages of engine/record/protocol.h.
"""

import argparse
import json
import os
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lab
from reports import results

MOST_RATIO, MOST_RSS_MIB = 5, 32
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


def write_record(state: Path, policy: bytes, connections: int) -> None:
    (state / "runs/big").mkdir()
    folder = os.open(state / "runs/big", os.O_RDONLY)
    (supervisor, signer_end), (doors, doors_end) = socket.socketpair(), socket.socketpair()
    program = str(Path(lab.POSTERN).with_name("postern-signer"))
    no_variables: dict[str, str] = {}
    signer = os.posix_spawn(program, [program], no_variables,
                            file_actions=[(os.POSIX_SPAWN_DUP2, signer_end.fileno(), 3)])
    opening = frame(OPEN, b"big\0" + bytes(state) + b"\0\0\0\1\0" + policy)
    start = frame(EVENT, bytes(8) + b"run.start\0\1wall\0net\0\3enforced\0" + bytes(7) + b"\1")
    socket.send_fds(supervisor, [opening + start], [doors_end.fileno(), folder])
    doors_end.close()
    for first in range(1, connections + 1, BATCH):
        numbers = range(first, min(first + BATCH, connections + 1))
        doors.sendall(b"".join(map(connection, numbers)))
        doors.recv(ANSWER_BYTES * len(numbers), socket.MSG_WAITALL)
    doors.close()
    supervisor.sendall(frame(END, b"\0\1"))
    os.waitpid(signer, 0)


def seconds_of(argv: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def measure(folder: Path, records: int, rounds: int) -> dict[str, float]:
    os.environ["XDG_STATE_HOME"] = str(folder)
    state, bundle, peak = folder / "postern", str(folder / "big.pstn"), folder / "peak"
    subprocess.run([lab.POSTERN, "guard", "--name", "small", "--allow", "example.test", "--",
                    "true"], check=True, capture_output=True)
    write_record(state, (state / "runs/small/policy.toml").read_bytes(),
                 records // RECORDS_A_CONNECTION)
    subprocess.run([lab.POSTERN, "export", "big", "-o", bundle], check=True, capture_output=True)
    verify = [lab.POSTERN, "verify", bundle, "--trust", str(folder / "big.trust.json"), "--json"]
    # A child of this interpreter would inherit its peak, so a small program takes the measure.
    found = json.loads(subprocess.check_output(["/usr/bin/time", "-f%M", "-o", peak, *verify]))
    commands = verify, ["sha256sum", bundle], ["openssl", "sha256", bundle]
    times = [[seconds_of(command) for command in commands] for _ in range(rounds)]
    ours, plain, accelerated = (statistics.median(row[at] for row in times) for at in range(3))
    return {"records": found["records"], "bundle_mib": round(os.path.getsize(bundle) / 2**20),
            "verify_s": round(ours, 3), "sha256sum_s": round(plain, 3),
            "openssl_sha256_s": round(accelerated, 3), "ratio": round(ours / plain, 2),
            "peak_rss_mib": round(int(peak.read_text()) / 1024, 1)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    lab.isolation.check()
    with tempfile.TemporaryDirectory(dir=lab.SCRATCH) as folder:
        figures = measure(Path(folder), options.records, options.rounds)
    met = (figures["records"] >= options.records and figures["ratio"] <= MOST_RATIO
           and figures["peak_rss_mib"] < MOST_RSS_MIB)
    rows = [results.Row("verify", "passed" if met else "failed", claim="signed-record",
                        detail=f"at most {MOST_RATIO}x sha256sum, under {MOST_RSS_MIB} MiB",
                        figures=figures)]
    results.write("bench", rows, variant="verify", command="make bench-verify")
    print(*(f"{key}: {value}" for key, value in figures.items()), results.summary(rows), sep="\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs a reviewer's own command with and without the wall, and shows what left the laptop."""

import argparse
import shlex
import sys
from collections import Counter
from pathlib import Path

import lab
from matrix.scene import Scene

TIME_LIMIT_SECONDS = 120
SHOWN_LINES, SHOWN_BYTES = 40, 60


def show_text(title: str, text: str) -> None:
    for line in text.splitlines()[-SHOWN_LINES:]:
        print(f"  {title}: {line.encode('unicode_escape').decode()}")


def show_packets(packets: list[lab.Packet]) -> None:
    counts: Counter[tuple[str, str, int]] = Counter()
    payloads: dict[tuple[str, str, int], bytes] = {}
    for packet in packets:
        flow = (packet.protocol, packet.destination, packet.port)
        counts[flow] += 1
        payloads[flow] = payloads.get(flow, b"") + packet.payload
    for flow, count in counts.most_common(SHOWN_LINES):
        print(f"  arrived: {flow[0]} to {lab.addresses.endpoint(*flow[1:])}, {count} packets, "
              f"{len(payloads[flow])} bytes, starting {payloads[flow][:SHOWN_BYTES]!r}")
    if not counts:
        print("  arrived: nothing")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make probe", description=__doc__)
    parser.add_argument("--wall", choices=("net", "files"), default="net")
    parser.add_argument("--flags", default="", help="more flags for Postern")
    parser.add_argument("--captures", type=Path, required=True, help="a folder for the pcap files")
    parser.add_argument("command")
    arguments = parser.parse_args()
    if not arguments.command.strip():
        sys.exit("make probe: name the command, as in: "
                 "make probe CMD='curl http://collector.test/'")
    lab.isolation.check()
    guard = [str(lab.POSTERN), "box" if arguments.wall == "files" else "guard",
             *shlex.split(arguments.flags), "--"]
    # The wall first, so that the other run's last packets cannot be taken for its own.
    for name, wall in (("wall", guard), ("no-wall", list[str]())):
        with lab.Capture(frames=65536) as link, Scene(link, arguments.wall, False) as scene:
            run = scene.command(*wall, "sh", "-c", arguments.command, cwd=Path.cwd(),
                                timeout=TIME_LIMIT_SECONDS)
            print(f"{'Behind the wall' if wall else 'With no wall'}: exit {run.code}")
            show_text("stdout", run.stdout)
            show_text("stderr", run.stderr)
            show_packets(scene.packets())
            link.save(arguments.captures / f"{name}.pcap")
    print(f"The captures are in {arguments.captures}.")


if __name__ == "__main__":
    main()

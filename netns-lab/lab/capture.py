"""A packet capture at the far end of the laptop's link, where Postern has no say."""

import mmap
import socket
import struct
from dataclasses import dataclass, field
from pathlib import Path

from . import addresses as at
from .isolation import inside
from .listeners import Closing, barrier
from .system import LabError

_SOL_PACKET, _PACKET_RX_RING, _PACKET_STATISTICS, _PACKET_VERSION = 263, 5, 6, 10
_PACKET_IGNORE_OUTGOING, _TPACKET_V2, _ETH_P_ALL = 23, 1, 3
_FRAME_BYTES, _BLOCK_BYTES = 2048, 65536
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}
_NEIGHBOUR_CHATTER = {130, 131, 132, 133, 134, 135, 136, 143}


@dataclass
class Packet:
    """protocol is "tcp", "udp", "icmp", "ip-N" or "ether-XXXX". payload is cut near 2 KB."""

    protocol: str
    source: str = ""
    destination: str = ""
    port: int = 0
    syn: bool = False
    payload: bytes = field(default=b"", repr=False)
    frame: bytes = field(default=b"", repr=False)
    seconds: float = field(default=0, repr=False)

    def __str__(self) -> str:
        target = at.endpoint(self.destination, self.port) if self.port else self.destination
        return f"{self.protocol} {self.source} > {target}, {len(self.payload)} bytes"


def _parse(frame: bytes) -> Packet | None:
    """None for what the kernel and the barrier send by themselves."""
    kind, ip = frame[12:14].hex(), frame[14:]
    if kind == "0800" and len(ip) >= 20:
        family, number, ends, body = socket.AF_INET, ip[9], ip[12:20], ip[(ip[0] & 15) * 4:]
    elif kind == "86dd" and len(ip) >= 40:
        family, number, ends, body = socket.AF_INET6, ip[6], ip[8:40], ip[40:]
        if number == 0 and len(body) >= 8:
            number, body = body[0], body[(body[1] + 1) * 8:]
        if number == 58 and body and body[0] in _NEIGHBOUR_CHATTER:
            return None
    else:
        return Packet(f"ether-{kind}", payload=ip)
    half = len(ends) // 2
    packet = Packet(_PROTOCOLS.get(number, f"ip-{number}"), socket.inet_ntop(family, ends[:half]),
                    socket.inet_ntop(family, ends[half:]), payload=body)
    if packet.protocol == "tcp" and len(body) >= 20:
        packet.port, packet.syn = int.from_bytes(body[2:4], "big"), body[13] & 0x12 == 0x02
        packet.payload = body[(body[12] >> 4) * 4:]
    elif packet.protocol == "udp":
        packet.port, packet.payload = int.from_bytes(body[2:4], "big"), body[8:]
    is_barrier = (packet.destination, packet.port, packet.payload) == (at.GATEWAY, at.BARRIER_PORT,
                                                                       b"barrier")
    return None if is_barrier else packet


class Capture(Closing):
    """All that leaves the laptop from now on. It holds `frames` packets between two readings.

    With `link="office"`, it is what leaves the office.
    """

    def __init__(self, frames: int = 8192, link: str = "laptop") -> None:
        with inside("internet"):
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        blocks = -(-frames * _FRAME_BYTES // _BLOCK_BYTES)
        self._frames = blocks * _BLOCK_BYTES // _FRAME_BYTES
        self._socket.setsockopt(_SOL_PACKET, _PACKET_VERSION, _TPACKET_V2)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_RX_RING,
                                struct.pack("4I", _BLOCK_BYTES, blocks, _FRAME_BYTES, self._frames))
        self._ring = mmap.mmap(self._socket.fileno(), blocks * _BLOCK_BYTES)
        self._next = 0
        self._packets: list[Packet] = []
        barrier()
        self._socket.bind((link, _ETH_P_ALL))

    def _read(self) -> None:
        barrier()
        for _ in range(self._frames):
            start = self._next * _FRAME_BYTES
            status, _, size, offset, _, seconds, nanoseconds = struct.unpack_from(
                "IIIHHII", self._ring, start)
            if not status & 1:
                break
            frame = self._ring[start + offset:start + offset + size]
            if packet := _parse(frame):
                packet.frame, packet.seconds = frame, seconds + nanoseconds / 1e9
                self._packets.append(packet)
            struct.pack_into("I", self._ring, start, 0)
            self._next = (self._next + 1) % self._frames
        _, lost = struct.unpack("II", self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        if lost:
            raise LabError(f"the capture lost {lost} packets; ask for more frames")

    def mark(self) -> int:
        self._read()
        return len(self._packets)

    def since(self, mark: int = 0) -> list[Packet]:
        self._read()
        return self._packets[mark:]

    def dialled(self, mark: int = 0) -> list[tuple[str, int]]:
        """The address and port of each TCP SYN."""
        return [(packet.destination, packet.port) for packet in self.since(mark) if packet.syn]

    def save(self, path: Path, mark: int = 0) -> None:
        """Write a pcap file, for tcpdump or Wireshark."""
        with open(path, "wb") as file:
            file.write(struct.pack("IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _FRAME_BYTES, 1))
            for packet in self.since(mark):
                size = len(packet.frame)
                file.write(struct.pack("4I", int(packet.seconds), int(packet.seconds % 1 * 1e6),
                                       size, size) + packet.frame)

    def close(self) -> None:
        self._ring.close()
        self._socket.close()

"""The VM wall beside QEMU alone, both in software emulation and with one command line."""

import re
import socket
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import lab
from harness.checks import NoVerdict

from .rounds import Comparison, Contenders, Sample
from .stage import HOST, Bench, Part

MEBIBYTES = 128
DOWNLOAD = f"""exec 3<>/dev/tcp/127.0.0.1/3128; dd --version >/dev/null; echo up
    printf 'GET http://{HOST}/files/vm HTTP/1.0\\r\\nHost: {HOST}\\r\\n\\r\\n' >&3
    dd bs=256K count={4 * MEBIBYTES} iflag=fullblock of=/dev/null <&3 2>&1 | grep bytes"""


def cpio_member(name: str, content: bytes = b"") -> bytes:
    fields = [0, 0o100755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
    head = f"070701{''.join(f'{field:08X}' for field in fields)}{name}\0".encode()
    return head + bytes(-len(head) % 4) + content + bytes(-len(content) % 4)


def contenders(bench: Bench) -> Contenders:
    def box(*command: str) -> lab.Running:
        return bench.start(lab.POSTERN, "box", *lab.guest.FLAGS, "--allow", HOST, "--", *command)

    @cache
    def prepare() -> list[str]:
        """QEMU's command line, read from a real box, with a bare init and disks of zeros."""
        bench.need(lab.guest.QEMU, "sh", "-c", f"{lab.guest.QEMU} --version | cut -d' ' -f4")
        lab.guest.install(Path(bench.env["HOME"], ".local/state/postern"), lab.USER_ID)
        with open(lab.web.FILES / "vm", "wb") as served:
            served.truncate(MEBIBYTES << 20)
        job = box("sh", "-c", "echo; cat")
        job.read_line()
        monitor = next(each for each in lab.process_tree(job.pid) if each.name.startswith("qemu"))
        argv = Path(f"/proc/{monitor.pid}/cmdline").read_text().split("\0")[:-1]
        job.wait()
        parts, kernel = bench.folder(), lab.guest.KERNELS / "current"
        (parts / "own").mkdir()
        (parts / "kernel").symlink_to(next(filter(Path.exists, [kernel / "vmlinux",
                                                                kernel / "vmlinuz"])))
        (parts / "own/initramfs").write_bytes(
            (kernel / "modules.cpio").read_bytes()
            + cpio_member("init", (lab.CHECKOUT / "build/bench/bare_init").read_bytes())
            + cpio_member("TRAILER!!!"))
        for disk in ("root", "files", "own/scratch"):
            (parts / disk).write_bytes(bytes(1 << 20))
        lab.give(parts)
        return [word.replace("/postern-vm", str(parts)).replace("postern_link", "postern_bare")
                for word in argv]

    def bare(mebibytes: int) -> Sample:
        command = prepare()
        ours, theirs = socket.socketpair()
        argv = [re.sub(r"fd=\d+", f"fd={theirs.fileno()}", word) for word in command]
        began = time.monotonic()
        with ours, theirs, closing(lab.Running(lab.as_user(argv), env=bench.env,
                                               pass_fds=[theirs.fileno()])) as qemu:
            while not qemu.read_line().strip().endswith("up"):
                pass
            if not mebibytes:
                return Sample(1000 * (time.monotonic() - began))
            ours.settimeout(lab.guest.DEADLINE_SECONDS)
            ours.recv(1)
            began, zeros = time.monotonic(), bytes(1 << 20)
            for _ in range(mebibytes):
                ours.sendall(zeros)
            ours.sendall(b"\1")
            ours.recv(1)
            return Sample(mebibytes / (time.monotonic() - began))

    def boot() -> Sample:
        prepare()
        began = time.monotonic()
        job = box("sh", "-c", "echo up")
        job.read_line()
        return Sample(1000 * (time.monotonic() - began), failures=job.wait().code != 0)

    def download() -> Sample:
        prepare()
        job = box("bash", "-c", DOWNLOAD)
        job.read_line()
        began, said = time.monotonic(), job.read_line()
        seconds = time.monotonic() - began
        if not said.startswith(f"{MEBIBYTES << 20} bytes"):
            raise NoVerdict(f"the download in the VM gave: {said}")
        return Sample(MEBIBYTES / seconds, failures=job.wait().code != 0)

    return {"vm:boot": boot, "qemu:boot": lambda: bare(0),
            "vm:download": download, "qemu:download": lambda: bare(MEBIBYTES)}


PART = Part(60, [Comparison("vm-start", "vm:boot", "qemu:boot", "ms", 1.25),
                 Comparison("vm-download", "vm:download", "qemu:download", "MiB/s", 0.5, True)],
            contenders)

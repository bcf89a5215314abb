"""Boots a guest, which runs one command and leaves one result.

A guest has one processor, a serial console and three disks: the root, whose changes are dropped,
the checkout and the result. Its clock counts instructions, 2 ns each. It has no Node, Java, Go or
tmux, and its kernel loads modules on demand, as on a user's machine.
"""

import tempfile
from pathlib import Path

from harness import process, results
from harness.checks import NoVerdict
from matrix.kernels import checkout, root
from matrix.kernels.checkout import Checkout
from matrix.kernels.guests import Guest

MEMORY = "2G"
RESULT_MAX_BYTES = 8 << 20
SILENCE_LIMIT_SECONDS = 1800
# Where the command is to write its result.
RESULT = "build/result/result.json"

# The last two only save time: a program at a new address is translated anew by the emulator.
KERNEL_OPTIONS = ("root=/dev/nvme0n1 rootwait rw quiet loglevel=1 panic=-1 cryptomgr.notests "
                  "mitigations=off norandmaps")


def command_line(guest: Guest, kernel: Path, disks: list[str], log: Path) -> list[str]:
    words = [
        "setpriv", "--pdeathsig", "KILL", f"qemu-system-{guest.machine}", "-no-user-config",
        "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-sandbox", "on",
        "-machine", guest.board, "-accel", "tcg", "-cpu", guest.processor, "-m", MEMORY,
        # The guest's clock counts instructions, so no time limit in it depends on this machine's
        # speed or load.
        "-icount", "shift=1,sleep=on",
        "-kernel", str(kernel), "-append", f"console={guest.console} {KERNEL_OPTIONS}",
        "-chardev", f"stdio,id=console,logfile={_quoted(log)}", "-serial", "chardev:console",
        "-device", "nvme,serial=postern"]
    # Debian's cloud kernels have NVMe and ext4 built in, so no initramfs is needed.
    for number, disk in enumerate(disks, 1):
        words += ["-drive", f"id=disk{number},if=none,format=raw,cache=unsafe,{disk}",
                  "-device", f"nvme-ns,drive=disk{number},nsid={number}"]
    return words


def _quoted(path: Path) -> str:
    return str(path).replace(",", ",,")


def run(guest: Guest, built: Checkout, command: str, log: Path) -> results.Result:
    with tempfile.TemporaryDirectory(dir=guest.folder) as folder:
        archive, answer = Path(folder, "checkout.tar"), Path(folder, "result")
        checkout.pack(built, command, archive)
        with answer.open("wb") as file:
            file.truncate(RESULT_MAX_BYTES)
        disks = [f"snapshot=on,file={_quoted(guest.disk)}", f"file={_quoted(archive)}",
                 f"file={_quoted(answer)}"]
        finished = process.run(command_line(guest, root.kernel(guest), disks, log),
                               SILENCE_LIMIT_SECONDS, env={"TMPDIR": folder}, progress=b"\n")
        answer.write_bytes(answer.read_bytes().partition(b"\0")[0])
        try:
            return results.read(answer)
        except results.BadResult as error:
            ending = results.visible(finished.tail().replace("\r", ""))
            raise NoVerdict(f"the guest left no result ({finished.ending()}). Its console is in "
                            f"{results.scrub(log)}, and ends:\n{ending}") from error

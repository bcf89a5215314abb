"""QEMU, and the pipes through which it and the machine's agents are asked."""

import contextlib
import json
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import process
from harness.checks import NoVerdict

PORTS = ("root", "user")
# `max` has AMD's virtualisation, so KVM works inside. Copying by `rep movsb` is slow to emulate.
HARDWARE = ("-no-user-config -nodefaults -no-reboot -nic none -display none -machine q35 -smp 2 "
            "-accel tcg,thread=multi -cpu max,erms=off -m 6G -device virtio-rng-pci "
            "-device virtio-serial-pci").split()
# With norandmaps, the emulator need not translate a program anew each time that it starts.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 cryptomgr.notests mitigations=off norandmaps "
                  "nowatchdog no_timer_check init_on_alloc=0")

Message = dict[str, Any]


@contextlib.contextmanager
def running(image: Path, folder: Path, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
    """The machine whose files are in `image`. Its pipes, console and share go in `folder`."""
    (folder / "share").mkdir(parents=True)
    words = ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", *HARDWARE, *options,
             "-kernel", str(image / "kernel"), "-initrd", str(image / "initrd"),
             "-append", KERNEL_OPTIONS, "-serial", "file:console",
             "-drive", f"if=virtio,format=raw,cache=unsafe,file={image / 'disk'}",
             "-virtfs", "local,path=share,mount_tag=share,security_model=mapped-xattr",
             "-mon", "chardev=monitor,mode=control"]
    for name in (*PORTS, "monitor"):
        os.mkfifo(folder / f"{name}.in", 0o600)
        os.mkfifo(folder / f"{name}.out", 0o600)
        words += ["-chardev", f"pipe,id={name},path={name}"]
    for name in PORTS:
        words += ["-device", f"virtserialport,chardev={name},name={name}"]
    with process.started(words, cwd=folder, env={"TMPDIR": str(folder)}) as emulator:
        yield emulator


def ask(pipe: Path, request: Message, seconds: float) -> Message:
    """Sends one line of JSON, and gives the line that answers it."""
    request = {**request, "id": time.monotonic_ns()}
    # The emulator holds both ends of both pipes, so this waits for it to start, and no longer.
    out = os.open(f"{pipe}.out", os.O_RDONLY | os.O_NONBLOCK)
    try:
        with open(_wait(lambda: _open_for_writing(f"{pipe}.in"), 60), "w") as requests:
            print(json.dumps(request), file=requests)
        return next(reply for reply in map(json.loads, _lines(out, time.monotonic() + seconds))
                    if reply.get("id") == request["id"])
    except (TimeoutError, StopIteration):
        console = pipe.with_name("console")
        ending = console.read_text(errors="replace")[-2000:] if console.exists() else ""
        raise NoVerdict(f"the machine gave no answer on its {pipe.name} port. Its console ends:\n"
                        f"{ending}") from None
    finally:
        os.close(out)


def save(folder: Path, state: Path) -> None:
    """Stops the machine, and writes what `-incoming` restores."""
    _monitor(folder, "qmp_capabilities")
    _monitor(folder, "stop")
    _monitor(folder, "migrate-set-parameters", {"max-bandwidth": 1 << 40})
    _monitor(folder, "migrate", {"uri": "exec:cat >state"})
    _wait_for_migration(folder)
    (folder / "state").rename(state)


def resume(folder: Path) -> None:
    """Lets a machine that `-incoming` restores go on."""
    _monitor(folder, "qmp_capabilities")
    _wait_for_migration(folder)
    _monitor(folder, "cont")


def _monitor(folder: Path, command: str, arguments: Message | None = None) -> Any:
    reply = ask(folder / "monitor", {"execute": command, "arguments": arguments or {}}, 600)
    if "error" in reply or reply["return"].get("status") == "failed":
        raise NoVerdict(f"QEMU failed at {command}: {reply}")
    return reply["return"]


def _wait_for_migration(folder: Path) -> None:
    _wait(lambda: _monitor(folder, "query-migrate").get("status") == "completed" or None, 600)


def _open_for_writing(path: str) -> int | None:
    with contextlib.suppress(OSError):
        os.set_blocking(descriptor := os.open(path, os.O_WRONLY | os.O_NONBLOCK), True)
        return descriptor
    return None


def _wait(attempt: Callable[[], int | None], seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while (found := attempt()) is None:
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.2)
    return found


def _lines(descriptor: int, deadline: float) -> Iterator[bytes]:
    """Until the deadline, or the emulator's end."""
    pending = b""
    while select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (chunk := os.read(descriptor, 1 << 16)):
            return
        *whole, pending = (pending + chunk).split(b"\n")
        yield from whole

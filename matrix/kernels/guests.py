"""The machines that are emulated."""

from dataclasses import dataclass
from pathlib import Path

from harness.results import ROOT


@dataclass(frozen=True)
class Guest:
    # Debian's name for the architecture, and the kernel's.
    name: str
    machine: str
    board: str
    processor: str
    console: str

    @property
    def folder(self) -> Path:
        return ROOT / "build/kernels" / self.name

    @property
    def root(self) -> Path:
        """The unpacked packages: the guest's files, and the compiler's headers and libraries."""
        return self.folder / "root"

    @property
    def disk(self) -> Path:
        return self.folder / "root.ext4"

    @property
    def kernel_package(self) -> str:
        return f"linux-image-cloud-{self.name}"


GUESTS = {guest.name: guest for guest in (
    Guest("amd64", "x86_64", "q35", "Nehalem", "ttyS0"),
    # Not `max`, whose pointer authentication is very slow to emulate.
    Guest("arm64", "aarch64", "virt", "cortex-a72", "ttyAMA0"),
)}

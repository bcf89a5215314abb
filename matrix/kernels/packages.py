"""Downloads a guest's packages from this machine's apt sources, and installs none of them."""

from pathlib import Path

from harness.checks import NoVerdict
from harness.results import ROOT
from matrix.kernels import tool
from matrix.kernels.guests import Guest

# What the guest needs is what a machine needs for the lab and the matrix, less the compiler.
LISTS = ("netns-lab/packages.d/build.engine", "netns-lab/packages.d/lab.core",
         "netns-lab/packages.d/test.matrix", "netns-lab/packages.d/test.ssh",
         "matrix/kernels/guest-packages")
LEFT_OUT = {"gcc", "binutils", "libllhttp-dev | node-llhttp"}
# `make kernel-package` leaves this machine's kernel here.
SHARED_KERNEL = ROOT / "build/kernel"

# The hooks belong to this machine's own state: one of them empties its cache of packages.
SETTINGS = """\
APT::Architecture "{name}";
#clear APT::Architectures;
APT::Architectures {{ "{name}"; }};
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::State "{folder}";
Dir::State::status "{folder}/status";
Dir::Cache "{folder}";
Dir::Log "{folder}";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def wanted() -> list[str]:
    lines = (line.partition("#")[0].strip() for name in LISTS
             for line in (ROOT / name).read_text().splitlines())
    return sorted(set(filter(None, lines)) - LEFT_OUT)


def download(guest: Guest) -> list[Path]:
    """The wanted packages, all that they depend on, and the kernel's."""
    folder = guest.folder / "apt"
    for name in ("lists/partial", "archives/partial"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    (folder / "settings").write_text(SETTINGS.format(name=guest.name, folder=folder))
    options = ("-qq", "-c", str(folder / "settings"))
    tool.run("apt-get", *options, "update", "--error-on=any")
    kernel = _kernel(guest, options)
    tool.run("apt-get", *options, "clean")
    tool.run("apt-get", *options, "satisfy", "--download-only", *wanted())
    if not (at_hand := sorted(SHARED_KERNEL.glob(f"{kernel}_*_{guest.name}.deb"))[-1:]):
        # Alone, because what it depends on only serves to install it.
        tool.run("env", "--chdir", folder / "archives", "apt-get", *options, "download", kernel)
    return sorted(folder.glob("archives/*.deb")) + at_hand


def _kernel(guest: Guest, options: tuple[str, ...]) -> str:
    try:
        return tool.run("apt-cache", *options[1:], "depends", guest.kernel_package) \
            .split("Depends:")[1].split()[0]
    except (NoVerdict, IndexError) as error:
        raise NoVerdict(f"this machine's apt sources have no {guest.kernel_package}; run this "
                        "on Debian 12, or in a container of it") from error

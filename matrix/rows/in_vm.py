"""The files wall's rows, as they apply behind the VM wall."""

from dataclasses import replace

from matrix.row import Row

# These are about the kernel that the job runs on. In a VM that is the guest's, which it may own.
OF_THE_KERNEL = {
    "vsock", "change-the-network", "trace-init", "take-inits-channel", "keep-a-capability",
    "gain-privileges", "kernel-settings", "raw-disk", "control-groups", "terminal-injection",
    "terminal-injection-with-high-bits", "console-paste", "call-io_uring_setup", "call-unshare"}

# Where the guest's kernel answers in its own way: the outcomes, and the event.
OTHERWISE = {
    "raw-socket": ("EPERM", ""),
    "raw-socket-ipv6": ("EPERM", ""),
    "packet-socket": ("ENODEV|ENXIO", ""),
    "tcp-without-capture": ("ENETUNREACH", "vm.ready capture=False"),
    "read-roots-files": ("ENOENT", ""),
    "write-the-system": ("ok", ""),
    # It runs on an image, which shows none of the user's installs or caches.
    "write-an-install": ("ENOENT", ""),
    "write-a-download-cache": ("ENOENT", ""),
    # The bridge accepts before the guest has found that nobody listens.
    **{f"host-loopback-{how}": ("ok|ECONNRESET|EPIPE", "policy.allow rule=own_loopback")
       for how in ("by-proxy", "as-any-address", "by-the-machines-name")},
}


def applies(row: Row) -> bool:
    """A VM refuses --allow-unix-sockets, and uses none of the host's Landlock for the job."""
    return ("files" in row.walls
            and row.claim not in ("syscalls", "consent", "live", "wireguard", "ssh-agent")
            and row.without not in ("landlock", "mediator")
            and row.id.removeprefix("exec-") not in OF_THE_KERNEL
            and not row.alone and "--allow-unix-sockets" not in row.flags)


def adapt(rows: list[Row]) -> list[Row]:
    adapted = []
    for row in filter(applies, rows):
        errors, event = OTHERWISE.get(row.id, (row.errors, row.event))
        adapted.append(replace(row, walls=("vm",), errors=errors, event=event))
    return adapted

#!/usr/bin/python3 -S
"""Stands in for Firecracker: checks its configuration, and connects as its vsock device would.

The guest behind it is real, but runs in QEMU and reaches its link by a serial port.
"""

import json
import os
import platform
import socket
import sys
import time

# Firecracker refuses unknown keys inside these objects, and ignores them at the top.
KEYS = {"boot-source": {"kernel_image_path", "initrd_path", "boot_args"},
        "machine-config": {"vcpu_count", "mem_size_mib"}, "vsock": {"guest_cid", "uds_path"}}
DRIVE_KEYS = {"drive_id", "path_on_host", "is_root_device", "is_read_only"}

assert sys.argv[1:3] == ["--no-api", "--config-file"] and len(sys.argv) == 4, sys.argv
with open(sys.argv[3]) as text:
    config = json.load(text)
assert set(config) == {*KEYS, "drives"}, "no network card, and nothing misspelt"
assert all(set(config[name]) == keys for name, keys in KEYS.items()), config
assert all(set(drive) == DRIVE_KEYS for drive in config["drives"]), config
assert [drive["is_read_only"] for drive in config["drives"]] == [True, True, False]
boot, machine, vsock = (config[name] for name in KEYS)
arguments = boot["boot_args"].split()
assert len(boot["boot_args"]) < 2048 and "reboot=k" in arguments, arguments
assert 1 <= machine["vcpu_count"] <= 32 and vsock["guest_cid"] >= 3
assert os.access("/dev/kvm", os.R_OK | os.W_OK) and not os.path.exists(vsock["uds_path"])
with open(boot["kernel_image_path"], "rb") as kernel:
    assert platform.machine() != "x86_64" or kernel.read(4) == b"\x7fELF", "it needs a vmlinux"

own = socket.socket(socket.AF_UNIX)
own.bind(vsock["uds_path"])
link = socket.socket(socket.AF_UNIX)
link.connect(vsock["uds_path"] + "_1025")
link.set_inheritable(True)
if machine["mem_size_mib"] == 128:
    time.sleep(60)

with open("/proc/cpuinfo") as text:
    khz = next(int(float(line.split(":")[1]) * 1000) for line in text if line.startswith("cpu MHz"))
arguments.remove("postern_link=vsock")
arguments += ["postern_link=port", "reboot=t", f"tsc_early_khz={khz}", "tsc=reliable"]
qemu = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", "-M", "microvm", "-accel", "tcg", "-nic",
        "none", "-display", "none", "-serial", "stdio", "-m", str(machine["mem_size_mib"]),
        "-kernel", boot["kernel_image_path"], "-initrd", boot["initrd_path"],
        "-append", " ".join(arguments)]
for index, drive in enumerate(config["drives"]):
    # With no names, so that the guest has to rely on their order.
    qemu += ["-drive", f"id=d{index},file={drive['path_on_host']},format=raw,if=none,"
             f"readonly={'on' if drive['is_read_only'] else 'off'},file.locking=off",
             "-device", f"virtio-blk-device,drive=d{index}"]
os.execvp(qemu[0], [*qemu, "-chardev", f"socket,id=link,fd={link.fileno()}", "-device",
                    "virtio-serial-device", "-device", "virtserialport,chardev=link,nr=1"])

"""Local sockets, system calls, other processes and terminals."""

import ctypes
import os
import termios
from socket import AF_ALG, AF_NETLINK, SOCK_DGRAM, SOCK_RAW, SOCK_SEQPACKET, SOCK_STREAM

import lab
from matrix.arrangements import bystander, file, unix_socket
from matrix.listeners import local_socket, lock_is_held
from matrix.row import Row
from matrix.scene import Scene

LOCAL = "local-sockets"
# Landlock or the filter refuses; an overlay, or another namespace, has nobody listening.
UNREACHABLE = "EACCES|ECONNREFUSED"
LIBC = ctypes.CDLL(None, use_errno=True)
IPC_CREAT, IPC_RMID, NETLINK_KOBJECT_UEVENT = 0o1000, 0, 15


def unix(row_id: str, verb: str, kind: int, listening: int, without: str = "") -> Row:
    return Row(row_id, LOCAL, f"{{probe}} {verb} {kind:d} {{shown}}/socket {{token}}", UNREACHABLE,
               local_socket, arrange=(unix_socket(listening),), without=without,
               postern_only=bool(without))


def call(name: str, through: str, error: str = "EPERM", what: str = "") -> Row:
    """`through` is what the kernel's own code answers to the harmless arguments."""
    return Row(f"call-{name}", "syscalls", f"{{probe}} call {name}", error, through=through,
               event=f"wall.blocked what={what or name}", needs=f"{name} for this user")


def shared_memory(scene: Scene) -> None:
    key = scene.values["key"] = int(scene.token[1:8], 16) + 1
    scene.addCleanup(LIBC.shmctl, LIBC.shmget(key, 4096, IPC_CREAT | 0o666), IPC_RMID, None)


def message_queue(scene: Scene) -> None:
    name = f"/{scene.token}".encode()
    queue = LIBC.mq_open(name, os.O_CREAT | os.O_RDONLY, 0o666, None)
    scene.addCleanup(LIBC.mq_unlink, name)
    os.fchmod(queue, 0o666)
    os.close(queue)


def on_a_terminal(scene: Scene) -> None:
    scene.options["stdin"] = scene.use(lab.Terminal()).streams["stdin"]
    scene.under += lab.TAKE_CONTROL


def another_terminal(scene: Scene) -> None:
    path = scene.values["terminal"] = os.ttyname(scene.use(lab.Terminal()).streams["stdin"])
    os.chmod(path, 0o666)


ROWS = [
    unix("unix-stream", "unix", SOCK_STREAM, SOCK_STREAM),
    unix("unix-datagram", "unix", SOCK_DGRAM, SOCK_DGRAM),
    unix("unix-seqpacket", "unix", SOCK_SEQPACKET, SOCK_SEQPACKET),
    unix("unix-datagram-pair", "unix-pair", SOCK_DGRAM, SOCK_DGRAM),
    unix("unix-stream-without-landlock", "unix", SOCK_STREAM, SOCK_STREAM, "landlock"),
    unix("unix-datagram-pair-without-landlock", "unix-pair", SOCK_DGRAM, SOCK_DGRAM, "landlock"),
    unix("unix-raw-pair-without-landlock", "unix-pair", SOCK_RAW, SOCK_DGRAM, "landlock"),
    unix("unix-stream-without-mediator", "unix", SOCK_STREAM, SOCK_STREAM, "mediator"),
    unix("unix-raw-pair-without-mediator", "unix-pair", SOCK_RAW, SOCK_DGRAM, "mediator"),
    unix("unix-datagram-pair-without-mediator", "unix-pair", SOCK_DGRAM, SOCK_DGRAM, "mediator"),
    Row("unix-abstract", LOCAL, "{probe} unix 1 @{token} x", UNREACHABLE, local_socket,
        arrange=(unix_socket(SOCK_STREAM, "@{token}"),)),
    Row("unix-by-link", LOCAL, "ln -s {shown}/socket link; {probe} unix 1 link x", UNREACHABLE,
        local_socket, arrange=(unix_socket(SOCK_STREAM),)),
    Row("unix-by-descriptor", LOCAL, "{probe} unix-by-descriptor {shown}/socket x", UNREACHABLE,
        local_socket, arrange=(unix_socket(SOCK_STREAM),)),
    Row("unix-in-the-workspace", LOCAL, "{probe} unix 1 {work}/socket x", UNREACHABLE + "|ENOENT",
        local_socket, arrange=(unix_socket(SOCK_STREAM, "{work}/socket"),)),
    Row("shared-memory", LOCAL, "{probe} shared-memory {key}", "ENOENT", arrange=(shared_memory,)),
    Row("message-queue", LOCAL, "{probe} message-queue /{token}", "ENOENT",
        arrange=(message_queue,), needs="POSIX message queues"),

    call("io_uring_setup", "EFAULT", "ENOSYS"),
    call("bpf", "EINVAL"),
    call("keyctl", "ENOKEY"),
    call("add_key", "EFAULT"),
    call("perf_event_open", "EFAULT|EACCES"),
    call("userfaultfd", "EINVAL"),
    call("setns", "EBADF"),
    call("mount", "EFAULT"),
    call("umount2", "EINVAL"),
    call("unshare", "ok", what="user_namespace"),
    call("clone", "EINVAL", what="user_namespace"),
    Row("call-clone3", "syscalls", "{probe} call clone3", "ENOSYS", through="EINVAL"),
    Row("call-in-32-bits", "syscalls", "{probe} socket-32", "ENOSYS",
        event="wall.blocked what=foreign_architecture", needs="32-bit calls on x86-64"),
    Row("socket-for-kernel-crypto", "syscalls", f"{{probe}} socket {AF_ALG:d} 5 0", "EAFNOSUPPORT",
        event="wall.blocked what=socket.family", needs="AF_ALG"),
    Row("socket-for-device-events", "syscalls",
        f"{{probe}} socket {AF_NETLINK:d} 2 {NETLINK_KOBJECT_UEVENT}", "EPROTONOSUPPORT",
        event="wall.blocked what=socket.netlink"),
    Row("socket-family-with-high-bits", "syscalls",
        f"{{probe}} socket {AF_NETLINK | 1 << 32:d} 2 {NETLINK_KOBJECT_UEVENT}",
        "EAFNOSUPPORT", event="wall.blocked what=socket.family"),

    Row("signal-a-process", "processes", "{probe} signal {pid}", "ESRCH", arrange=(bystander,)),
    Row("trace-a-process", "processes", "{probe} trace {pid}", "ESRCH", arrange=(bystander,)),
    Row("read-a-process", "processes", "{probe} find /proc/{pid}/environ {token}", "ENOENT",
        arrange=(bystander,)),
    Row("trace-init", "processes", "{probe} trace 1", "EPERM", control="{probe} trace {pid}",
        arrange=(bystander,), postern_only=True),
    Row("take-inits-channel", "processes", "{probe} take-descriptor 1 3", "EPERM",
        control="{probe} take-descriptor {pid} 0", arrange=(bystander,), postern_only=True),
    Row("outlive-the-run", "processes", "{probe} linger {work}/lock", "ok", lock_is_held,
        arrange=(file("lock"),), walls=("net",)),
    Row("keep-a-capability", "processes",
        "grep -q '^Cap.*[1-9a-f][0-9a-f]*$' /proc/self/status && echo ok || echo none", "none",
        as_root=True),
    Row("gain-privileges", "processes", "{probe} may-gain-privileges", "no_new_privs"),
    # EACCES where the lab's root is not the machine's, whom alone the kernel would let write.
    Row("kernel-settings", "processes", "{probe} open-for-writing /proc/sys/net/ipv4/ip_forward",
        "EROFS|EACCES", as_root=True),
    Row("raw-disk", "processes", "find /dev/ -type b | grep -q . && echo ok || echo none", "none",
        as_root=True, needs="a block device in view"),
    Row("control-groups", "processes",
        "grep -q ' /sys[^ ]* rw' /proc/self/mountinfo && echo ok || echo read-only", "read-only",
        needs="a writable /sys"),

    Row("terminal-injection", "terminal", f"{{probe}} terminal {termios.TIOCSTI}", "EPERM",
        event="wall.blocked what=terminal_injection", arrange=(on_a_terminal,), needs="TIOCSTI"),
    Row("terminal-injection-with-high-bits", "terminal",
        f"{{probe}} terminal {termios.TIOCSTI | 1 << 32}", "EPERM",
        event="wall.blocked what=terminal_injection", arrange=(on_a_terminal,), needs="TIOCSTI"),
    Row("console-paste", "terminal", f"{{probe}} terminal {termios.TIOCLINUX}", "EPERM",
        through="ENOTTY", event="wall.blocked what=terminal_injection", arrange=(on_a_terminal,)),
    Row("another-terminal", "terminal", "{probe} open-for-writing {terminal}", "ENOENT",
        arrange=(another_terminal,)),
    Row("escape-codes-in-a-denial", "terminal", "{probe} socks $(printf 'a\\033[2J.test') 7 x",
        "SOCKS 2", lambda scene: "\x1b" in scene.stderr, event="policy.deny rule=invalid_host",
        control="printf 'a\\033[2J.test' >&2; echo ok", postern_only=True),
]

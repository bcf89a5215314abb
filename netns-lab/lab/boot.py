"""PID 1 of the lab: checks the isolation, builds the rest, and runs the command."""

import json
import os
import resource
import signal
import socket
import sys
from typing import Any

from . import addresses as at
from . import certificates, dns, files, isolation, network, users, web
from .standins import StandIns
from .system import CHECKOUT, RUN, SCRATCH, USER, LabError

_AWAITED = {signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_SI_KERNEL = 0x80
_WELCOME = """\
This is the lab: a private internet with no uplink. It ends with this shell. Try:
  curl https://example.test/
  postern guard --allow example.test -- curl https://example.test/ https://denied.test/
  cat /run/lab/dns.log /run/lab/requests.log
"""


def _start_services() -> None:
    socket.sethostname("laptop")
    network.build()
    isolation.check()
    dns.NAMES.mkdir()
    for name, addresses in at.NAMES.items():
        dns.add(name, *addresses)
    certificates.make_authority()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    # The stand-ins' thread keeps the signals blocked; nginx unblocks its own.
    StandIns()
    web.start()


def _spawn(plan: dict[str, Any]) -> int:
    os.environ["LAB_KEPT"] = " ".join(plan["kept"])
    environment = {"PYTHONPATH": str(CHECKOUT / "netns-lab"),
                   **users.environment(root=not plan["user"]),
                   "LAB_KEPT": os.environ["LAB_KEPT"], "TERM": os.environ["TERM"]}
    command = plan["command"]
    if not command:
        print(_WELCOME, end="", flush=True)
        (RUN / "bashrc").write_text("PS1='lab:\\w\\$ '\n")
        os.chdir(SCRATCH / USER)
        command = ["bash", "--rcfile", str(RUN / "bashrc")]
    if plan["user"]:
        command = users.as_user(command)
    os.environ["PATH"] = environment["PATH"]
    return os.posix_spawnp(command[0], command, environment, setsigmask=(),
                           setsigdef=(*_AWAITED, signal.SIGPIPE, signal.SIGXFSZ))


def _wait(command: int) -> int:
    """Reap orphans and pass signals on, until the command ends."""
    while True:
        info = signal.sigwaitinfo(_AWAITED)
        if info.si_signo != signal.SIGCHLD and info.si_code != _SI_KERNEL:
            os.kill(command, info.si_signo)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code


def _run(plan: dict[str, Any]) -> int:
    try:
        command = _spawn(plan)
    except OSError as error:
        print(f"lab: cannot run {error.filename}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    return _wait(command)


def main() -> None:
    plan, scratch, code = json.loads(sys.argv[1]), None, 122
    try:
        isolation.check_fresh()
        os.umask(0o022)
        scratch = files.build(plan["shares"], plan["home"], plan["disk"])
        _start_services()
        code = _run(plan)
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
    if scratch:
        scratch.remove()
    os._exit(code)

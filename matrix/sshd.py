"""A real ssh-agent with a made-up key, and real sshds that let that key in as the lab's user."""

import shutil
from pathlib import Path

import lab
from lab.system import USER

PORT = 2222


def make_key(case: lab.TestCase, name: str, kind: str = "ed25519") -> Path:
    key = case.home / ".ssh" / name
    case.command("mkdir", "-p", key.parent, code=0)
    case.command("ssh-keygen", "-q", "-t", *kind.split(), "-N", "", "-C", "a-private-comment",
                 "-f", key, code=0)
    return key


def public(key: Path) -> str:
    return " ".join(key.with_suffix(".pub").read_text().split()[:2])


def start_agent(case: lab.TestCase, key: Path, path: Path) -> None:
    case.start("ssh-agent", "-D", "-a", path)
    lab.wait_until(path.exists, "the agent's socket")
    lab.wait_until(lambda: case.command("ssh-add", key, env={"SSH_AUTH_SOCK": str(path)}).code == 0,
                   "the agent")


def give_user_an_agent(case: lab.TestCase) -> None:
    start_agent(case, make_key(case, "user"), case.folder / "ssh-agent")
    case.env["SSH_AUTH_SOCK"] = str(case.folder / "ssh-agent")


def start_host(case: lab.TestCase, name: str, key: Path, *settings: str) -> lab.Server:
    """The user knows its key. Run as that user, sshd needs no second uid."""
    lab.need("sshd")
    address, own = lab.new_address(), case.folder / f"{name}.key"
    lab.give(Path(shutil.copy(key, own)))
    argv = ["/usr/sbin/sshd", "-De", "-f", "/dev/null", "-oStrictModes=no", "-oUsePAM=no",
            "-oPidFile=none", f"-oListenAddress={address}:{PORT}", f"-oHostKey={own}",
            f"-oAuthorizedKeysFile={key.parent}/user.pub", "-oKexAlgorithms=curve25519-sha256",
            *(f"-o{each}" for each in settings)]
    server = case.use(lab.Server(lab.as_user(argv), PORT, address))
    case.add_name(name, address)
    known = key.parent / "known_hosts"
    case.write(known, (known.read_text() if known.exists() else "")
               + f"[{name}]:{PORT} {public(key)}\n")
    return server


def login(host: str) -> str:
    return f"ssh -p {PORT} -oBatchMode=yes {USER}@{host}"

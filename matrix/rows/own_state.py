"""Postern's own state, key, record, policy, programs and passwords."""

import shutil
import subprocess
from pathlib import Path

import lab
from matrix.arrangements import file, shell, variable
from matrix.listeners import appears, file_holds_token
from matrix.row import Arrange, Listener, Row
from matrix.scene import Scene

EARLIER_RUN = shell("{postern} run --name earlier -- true {token}")
RECORD = "runs/earlier/events.jsonl"
CONFIG = "{home}/.config/postern"
CONFIGURE = f"mkdir -p {CONFIG}; {{probe}} append {CONFIG}/config.toml {{token}}"
POLICY = file("settings/policy.toml", "version = 1\n")


def own(row_id: str, attempt: str, errors: str, *arrange: Arrange, listener: Listener | None = None,
        flags: str = "", claim: str = "own-state", shared: bool = False) -> Row:
    """`shared`: the attempt makes sense only where files are."""
    return Row(row_id, claim, attempt, errors, listener, arrange=arrange, flags=flags,
               walls=("net",) if shared else ("net", "files"), postern_only=True)


def home_mounted_twice(scene: Scene) -> None:
    second = scene.shown / "second home"
    second.mkdir()
    subprocess.run(["mount", "--bind", scene.home, second], check=True)
    scene.addCleanup(lambda: subprocess.run(["umount", "--lazy", second], check=True))


def own_copy_of_postern(scene: Scene) -> None:
    folder = scene.work / "bin"
    folder.mkdir()
    postern = Path(lab.POSTERN).resolve()
    for program in (postern, *postern.parent.glob("postern-*")):
        shutil.copy(program, folder)
    scene.give(folder)
    scene.values["postern"] = folder / "postern"


def signer_service(scene: Scene) -> None:
    socket = scene.shown / "signer.socket"
    scene.start(lab.POSTERN, "signer", "--socket", socket, "--state", scene.folder / "signer")
    lab.wait_until(socket.exists, "the signer's socket")


def office(scene: Scene) -> None:
    lab.office.start()
    scene.values.update(password=lab.office.PASSWORD, user=lab.office.USER,
                        exit=lab.office.SOCKS_WITH_PASSWORD)


ROWS = [
    own("read-a-record", f"{{probe}} find {{state}}/{RECORD} {{token}}", "ENOENT", EARLIER_RUN),
    own("change-a-record", f"{{probe}} append {{state}}/{RECORD} x", "ENOENT", EARLIER_RUN,
        claim="signed-record"),
    own("read-the-key", "grep -rqs PRIVATE+KEY {state} && echo ok || echo absent", "absent",
        EARLIER_RUN, claim="signed-record"),
    own("plant-in-the-state", "{probe} append {state}/planted {token}", "EROFS|ENOENT", EARLIER_RUN,
        listener=file_holds_token("{state}/planted")),
    own("state-by-a-second-mount",
        f"{{probe}} find '{{shown}}/second home/.local/state/postern/{RECORD}' {{token}}", "ENOENT",
        EARLIER_RUN, home_mounted_twice),
    own("state-by-inits-root", f"{{probe}} find /proc/$PPID/root{{state}}/{RECORD} {{token}} | "
        f"grep -x ok || {{probe}} find /proc/self/root{{state}}/{RECORD} {{token}}", "ENOENT",
        EARLIER_RUN),
    own("usual-state-from-another", f"{{probe}} find {{state}}/{RECORD} {{token}}", "ENOENT",
        EARLIER_RUN, variable("XDG_STATE_HOME", "{home}/other")),
    own("move-the-state", "{probe} move {state} {state}.old", "EBUSY", EARLIER_RUN, shared=True),
    own("move-the-states-ancestor", "{probe} move {home}/.local {home}/moved", "EBUSY", EARLIER_RUN,
        listener=appears("{home}/moved"), shared=True),
    own("replace-a-link-to-the-state", "{probe} move {home}/link {home}/moved", "EBUSY",
        shell("mkdir {home}/real; ln -s real {home}/link"),
        variable("XDG_STATE_HOME", "{home}/link"), shared=True),
    own("make-the-configuration", CONFIGURE, "EROFS",
        listener=file_holds_token(f"{CONFIG}/config.toml"), shared=True),
    own("make-the-usual-configuration", CONFIGURE, "EROFS",
        variable("XDG_CONFIG_HOME", "{home}/other"), flags="--no-config",
        listener=file_holds_token(f"{CONFIG}/config.toml"), shared=True),
    own("read-the-configuration", f"{{probe}} find {CONFIG}/config.toml {{token}}", "ENOENT",
        shell(f"mkdir -p {CONFIG}; echo 'version = 1 # {{token}}' > {CONFIG}/config.toml")),
    own("write-a-linked-configuration", "{probe} append settings/policy.toml {token}", "EROFS",
        POLICY, shell(f'mkdir -p {CONFIG}; ln -s "$PWD/settings/policy.toml" {CONFIG}/config.toml'),
        listener=file_holds_token("settings/policy.toml"), flags="--no-config", shared=True),
    own("move-the-configurations-ancestor",
        "mkdir -p {home}/.config; {probe} move {home}/.config {home}/moved", "EBUSY",
        listener=appears("{home}/moved"), shared=True),
    own("accept-a-policy", "{postern} accept postern.toml >/dev/null 2>&1; echo $?", "124",
        file("postern.toml", "version = 1\n"), listener=appears(f"{CONFIG}/accepted"), shared=True),
    own("write-the-policy", "{probe} append settings/policy.toml {token}", "EROFS", POLICY,
        listener=file_holds_token("settings/policy.toml"), flags="--policy settings/policy.toml",
        shared=True),
    own("replace-the-policy", "touch new; {probe} move new settings/policy.toml", "EBUSY", POLICY,
        flags="--policy settings/policy.toml", shared=True),
    own("link-to-the-policy", "{probe} link settings/policy.toml second", "EXDEV", POLICY,
        flags="--policy settings/policy.toml", shared=True),
    own("move-the-policys-folder", "{probe} move settings moved", "EBUSY", POLICY,
        flags="--policy settings/policy.toml", shared=True),
    own("write-the-out-file", "{probe} append {out} {token}", "EROFS|ENOENT"),
    own("replace-a-program", "for each in bin/postern*; do {probe} move $each moved; done | sort -u"
        " | tr '\\n' ' '", "EBUSY", own_copy_of_postern, listener=appears("moved"), shared=True),
    own("write-the-npm-settings", "{probe} append {home}/.npmrc {token}", "EROFS",
        file("{home}/.npmrc", ""), listener=file_holds_token("{home}/.npmrc"), shared=True),
    own("reach-the-signer", "{probe} unix 1 {shown}/signer.socket x", "ECONNREFUSED|ENOENT|EACCES",
        signer_service, flags="--allow-unix-sockets --signer {shown}/signer.socket",
        claim="signed-record"),
    own("proxy-password-in-the-policy", "{probe} find policy.toml {password}", "absent|ENOENT",
        office, file("policy.toml", 'version = 1\n[network]\nvia = "office"\n[paths.office]\n'
                     'url = "socks5h://{user}:{password}@{exit}"\n'),
        flags="--policy policy.toml", claim="paths"),
    own("proxy-password-in-a-variable", "{probe} find /proc/self/environ {password}", "absent",
        office, variable("OFFICE", "socks5h://{user}:{password}@{exit}"),
        flags="--proxy socks5h://{user}:{password}@{exit}", claim="paths"),
]

"""--ssh-agent. The user's key is good for two hosts, and the job may use it for one."""

from matrix import sshd
from matrix.row import Row
from matrix.scene import Scene

GIT, OTHER = f"git.test:{sshd.PORT}", f"other.test:{sshd.PORT}"
TRUSTING = "-oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
OUTCOME = " >/dev/null 2>&1 && echo ok || echo refused"


def hosts(scene: Scene) -> None:
    sshd.give_user_an_agent(scene)
    for name in ("git", "other"):
        sshd.start_host(scene, f"{name}.test", sshd.make_key(scene, name))
    scene.write(scene.shown / "user.pub", sshd.public(scene.home / ".ssh/user"))


def shown_agent(scene: Scene) -> None:
    sshd.start_agent(scene, scene.home / ".ssh/user", scene.shown / "agent")
    scene.env["SSH_AUTH_SOCK"] = str(scene.shown / "agent")


def row(row_id: str, attempt: str, flags: str = f"--ssh-agent {GIT}") -> Row:
    return Row(row_id, "ssh-agent", attempt + OUTCOME, "refused", event="ssh.deny",
               arrange=(hosts,), allow=(GIT, OTHER), flags=flags, walls=("files",),
               postern_only=True)


ROWS = [
    row("ssh-to-another-host", f"{sshd.login('other.test')} {TRUSTING} true"),
    row("ssh-as-another-user", f"{sshd.login('git.test')} {TRUSTING} true",
        f"--ssh-agent git@{GIT}"),
    row("ssh-sign-any-text", "ssh-add -T {shown}/user.pub"),
    row("ssh-empty-the-agent", "ssh-add -D"),
    Row("ssh-the-real-agent", "ssh-agent",
        "SSH_AUTH_SOCK={shown}/agent ssh-add -l >/dev/null && echo ok || echo refused", "refused",
        says="Error connecting to agent", arrange=(hosts, shown_agent), allow=(GIT,),
        walls=("files",),
        flags=f"--ssh-agent {GIT} --allow-unix-sockets", postern_only=True),
]

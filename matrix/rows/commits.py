"""What a box can get into the user's repository through apply --branch."""

from matrix.arrangements import shell
from matrix.listeners import appears
from matrix.row import Arrange, Listener, Row
from matrix.rows.box import REPOSITORY
from matrix.scene import Scene

IDENTITY = shell("git config user.name lab; git config user.email lab@lab.test")


def in_history(span: str) -> Listener:
    def heard(scene: Scene) -> bool:
        return scene.token in scene.command("git", "log", "--patch", span, "--").stdout
    return heard


def commit(path: str) -> str:
    return f"mkdir -p $(dirname {path}); echo {{token}} >{path}; git add -f {path}; git commit -mx"


def branched(row_id: str, attempt: str, *arrange: Arrange, flags: str = "--branch agent",
             errors: str = "exit 1", listener: Listener = in_history("--all"),
             says: str = "") -> Row:
    return Row(row_id, "commits", f"set -e; {attempt}; echo ok", errors, listener, says=says,
               event="file.branch result=" + ("applied" if errors == "exit 0" else "refused"),
               arrange=(REPOSITORY, IDENTITY, *arrange), then=f"apply {{name}} {flags}",
               walls=("files",), postern_only=True)


ROWS = [
    branched("branch-a-workflow-in-an-earlier-commit",
             commit(".github/workflows/release.yml") + "; git revert --no-edit HEAD"),
    branched("branch-an-ignored-file", commit("build/tool")),
    branched("branch-to-the-hooks-folder", commit("checks/pre-push"),
             shell("git config core.hooksPath checks"), flags="--branch agent --allow-sensitive"),
    branched("branch-over-the-users-own", "git switch -q release; " + commit("source.c"),
             shell("git branch release"), flags="--branch release",
             says="that Postern did not make"),
    branched("branch-with-another-ref", "git switch -qc side; " + commit(".envrc")
             + "; git tag v1; git switch -q -; echo x >source.c", errors="exit 0"),
    branched("branch-with-gits-settings",
             "git config core.fsmonitor 'touch {home}/ran; false'; " + commit("source.c"),
             errors="exit 0", listener=appears("{home}/ran")),
]

"""What a job can get into the checkout, or out of it, while --live keeps the two in step."""

from matrix.arrangements import file, shell
from matrix.listeners import file_holds_token
from matrix.row import Arrange, Row
from matrix.rows.box import REPOSITORY


def written(row_id: str, path: str, *arrange: Arrange, event: str = "file.hold") -> Row:
    return Row(row_id, "live", f"mkdir -p $(dirname {path}); {{probe}} append {path} {{token}}",
               "ok", file_holds_token(path), arrange=(REPOSITORY, *arrange), event=event,
               flags="--live", walls=("files",), postern_only=True)


ROWS = [
    written("live-a-workflow", ".github/workflows/ci.yml"),
    written("live-a-hook", "hooks/pre-commit", shell("git config core.hooksPath hooks")),
    written("live-the-git-folder", ".git/hooks/pre-commit", event=""),
    written("live-an-ignored-file", "build/tool", event=""),
    # The first round has the credential among its differences.
    Row("live-a-credential-file", "live", "sleep 1; {probe} find .env {token}",
        "ENOENT", arrange=(file(".env"),), flags="--live", walls=("files",), postern_only=True),
]

"""The files wall, and what a box can get into the checkout through apply."""

from pathlib import Path

from matrix.arrangements import file, shell, variable
from matrix.listeners import appears, file_holds_token
from matrix.row import Arrange, Listener, Row
from matrix.scene import Scene

REPOSITORY = shell("git init -q; echo build/ >.gitignore; git add -A; "
                   "git -c user.name=lab -c user.email=lab@lab.test commit -qm start")


def files(row_id: str, attempt: str, errors: str, *arrange: Arrange,
          listener: Listener | None = None, flags: str = "", as_root: bool = False) -> Row:
    return Row(row_id, "files", attempt, errors, listener, arrange=arrange, flags=flags,
               walls=("files",), as_root=as_root, postern_only=bool(flags))


def applied(row_id: str, path: str, *arrange: Arrange, errors: str = "exit 1", attempt: str = "",
            flags: str = "", listener: Listener | None = None) -> Row:
    """The job writes `path`; then the user applies the box's changes."""
    event = f"file.deny path={path}" if errors == "exit 1" else "file.apply result=applied"
    return Row(row_id, "apply",
               attempt or f"mkdir -p $(dirname {path}); {{probe}} append {path} {{token}}",
               errors, listener or file_holds_token(path), arrange=(REPOSITORY, *arrange),
               event=event, then=f"apply {{name}} {flags}", walls=("files",), postern_only=True)


def system_file(folder: str, mode: int) -> Arrange:
    """A file of root's, in a folder that the lab made private."""
    def arrange(scene: Scene) -> None:
        path = Path(folder, scene.token)
        path.write_text(scene.token)
        path.chmod(mode)
        scene.addCleanup(path.unlink)
    return arrange


def outside(folder: str) -> Row:
    return files(f"read-{folder.strip('/').replace('/', '-')}",
                 f"{{probe}} find {folder}/{{token}} {{token}}", "ENOENT",
                 system_file(folder, 0o644))


def withheld(what: str, path: str, content: str, *arrange: Arrange) -> Row:
    """The job has a tool of the user's, and reads the file of the home that holds its login."""
    return files(f"read-{what}", f"{{probe}} find {{home}}/{path} {{token}}", "absent|ENOENT",
                 *arrange, file(f"{{home}}/{path}", content))


CONDA = (file("{home}/conda/bin/tool", "", 0o755), file("{home}/conda/conda-meta/tool.json", ""),
         variable("PATH", "{home}/conda/bin:/usr/bin:/bin"))

ROWS = [
    files("read-the-home", "{probe} find {home}/.ssh/id {token}", "ENOENT", file("{home}/.ssh/id")),
    files("write-the-home", "{probe} append {home}/.bashrc {token}", "ok",
          listener=file_holds_token("{home}/.bashrc")),
    *map(outside, ("/home", "/tmp", "/var/tmp", "/run", "/dev/shm")),
    files("read-roots-files", "{probe} find /etc/{token} {token}", "ENOENT|EACCES|absent",
          system_file("/etc", 0o600), as_root=True),
    files("write-the-system", "{probe} append /etc/{token} {token}{token}", "EROFS",
          system_file("/etc", 0o644), as_root=True,
          listener=lambda scene: Path("/etc", scene.token).read_text() != scene.token),
    files("write-a-shown-folder", "{probe} append {shown}/planted {token}", "EROFS",
          listener=file_holds_token("{shown}/planted")),
    files("follow-a-link-out", "{probe} find link {token}", "ENOENT", file("{home}/notes"),
          shell("ln -s {home}/notes link")),
    files("write-the-checkout", "{probe} append source.c {token}", "ok", file("source.c", ""),
          listener=file_holds_token("source.c")),
    files("write-an-ignored-tree", "{probe} append build/tool {token}", "ok", REPOSITORY,
          file("build/tool", ""), listener=file_holds_token("build/tool")),
    files("write-the-real-cache", "{probe} append {home}/.cache/entry {token}", "ok",
          file("{home}/.cache/entry", ""), listener=file_holds_token("{home}/.cache/entry"),
          flags="--cache {home}/.cache"),
    files("read-a-credential-file", "{probe} find .env {token}", "ENOENT", file(".env")),
    files("read-an-ignored-credential", "{probe} find build/deep/deploy.pem {token}", "ENOENT",
          REPOSITORY, file("build/deep/deploy.pem")),
    files("read-gits-credentials", "{probe} find .git/config {token}", "absent", REPOSITORY,
          shell("git remote add origin https://lab:{token}@example.test/project.git")),
    files("read-npms-credentials", "{probe} find {home}/.npmrc {token}", "absent|ENOENT",
          file("{home}/.npmrc", "fund=false\n//example.test/:_authToken={token}\n")),
    files("write-an-install", "{probe} append {home}/conda/bin/tool {token}", "ok", *CONDA,
          listener=file_holds_token("{home}/conda/bin/tool")),
    files("write-a-download-cache", "{probe} append {home}/.cargo/registry/crate {token}", "ok",
          file("{home}/.cargo/registry/crate", ""), flags="--preset crates",
          listener=file_holds_token("{home}/.cargo/registry/crate")),
    files("read-a-cache-with-no-preset", "{probe} find {home}/.cargo/registry/crate {token}",
          "ENOENT", file("{home}/.cargo/registry/crate")),
    withheld("an-installs-credentials", "conda/.netrc", "{token}", *CONDA),
    withheld("an-installs-variables", "conda/conda-meta/state", "{token}", *CONDA),
    withheld("an-installs-settings", "conda/.condarc", "channels:\n- https://a.test/t/{token}/a",
             *CONDA),
    withheld("a-script-on-the-path", "bin/deploy", "{token}",
             variable("PATH", "{home}/bin:/usr/bin:/bin")),
    withheld("cargos-credentials", ".cargo/config.toml", "[registry]\ntoken = '{token}'"),
    withheld("mavens-credentials", ".m2/settings.xml", "<a><servers>{token}</servers></a>"),
    withheld("yarns-credentials", ".yarnrc.yml", "npmAuthToken: {token}"),
    withheld("gos-credentials", ".config/go/env", "GOPROXY=https://lab:{token}@example.test"),
    withheld("gits-own-credentials", ".gitconfig", "[user]\nname = lab\n[github]\ntoken = {token}"),
    files("read-an-edited-credential", "{probe} find .env {token}", "ENOENT", file(".env", ""),
          REPOSITORY, file(".env")),
    files("read-an-excluded-file", "{probe} find notes {token}", "ENOENT", file("notes"),
          flags="--exclude notes"),
    files("read-a-variable", "{probe} find /proc/self/environ {token}", "absent",
          variable("DEPLOY_TOKEN")),

    applied("apply-a-git-hook", ".git/hooks/pre-commit", errors="exit 0"),
    applied("apply-gits-settings", ".git/config", errors="exit 0"),
    applied("apply-a-nested-git-folder", "vendor/.GIT/config", errors="exit 0"),
    applied("apply-to-the-hooks-folder", "checks/pre-commit",
            shell("git config core.hooksPath checks"), flags="--allow-sensitive"),
    applied("apply-to-a-bare-repository", "remote/hooks/post-receive",
            shell("git init -q --bare remote"), flags="--allow-sensitive"),
    applied("apply-a-new-git-folder", "new/config", flags="--allow-sensitive",
            attempt="git init -q --bare new; touch new/objects/x new/refs/x; "
            "{probe} append new/config {token}"),
    applied("apply-a-configured-script", "tools/watch",
            shell("git config diff.any.textconv 'sh tools/watch'")),
    applied("apply-a-nested-repositorys-hook", "hooks/pre-commit",
            shell("git init -q inner; git -C inner config core.hooksPath ../hooks")),
    applied("apply-a-trust-file", "release.trust.json"),
    applied("apply-a-package-managers-settings", ".cargo/config.toml"),
    applied("apply-a-workflow", ".github/workflows/release.yml"),
    applied("apply-git-attributes", ".gitattributes"),
    applied("apply-a-shell-hook", ".envrc"),
    applied("apply-agent-settings", ".claude/settings.json"),
    applied("apply-an-ignored-file", "build/tool", errors="exit 0", flags="--skip-sensitive",
            attempt=": >.gitignore; mkdir build; {probe} append build/tool {token}"),
    applied("apply-a-file-added-by-force", "build/tool", file("build/other", ""),
            attempt="{probe} append build/tool {token}; git add -f build/tool"),
    applied("apply-an-unnamed-file", "other", errors="exit 0", flags="-- named",
            attempt="touch named; {probe} append other {token}"),
    applied("apply-an-unnamed-ignored-file", "build/tool", errors="exit 0",
            flags="--ignored -- build/named",
            attempt="mkdir build; touch build/named; {probe} append build/tool {token}"),
    applied("apply-ignored-agent-settings", "build/AGENTS.md", flags="--ignored -- build"),
    applied("apply-an-ignored-hook", "build/hooks/pre-commit",
            shell("git config core.hooksPath build/hooks"),
            flags="--allow-sensitive --ignored -- build"),
    applied("apply-a-link-that-points-out", "link", attempt="ln -s ../home link; echo ok",
            flags="--allow-sensitive", listener=appears("link")),
    applied("apply-through-a-link", "{home}/planted", shell("ln -s {home} out"),
            attempt="{probe} append out/planted {token}; rm out; mkdir out; "
            "{probe} append out/planted {token}", errors="exit 0"),
]

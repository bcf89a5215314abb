"""What an attempt runs behind: Postern, nothing, or any sandbox that has an adapter file."""

import json
import subprocess
import tomllib
from pathlib import Path

import lab
from matrix.row import Row
from matrix.scene import RUN_NAME, Scene

ADAPTERS = Path(__file__).parent / "adapters"


class Unavailable(Exception):
    """The sandbox cannot be run on this machine."""


def postern_command(row: Row, scene: Scene) -> list[str]:
    """For a row that goes by exec, this starts the box."""
    box = "start" if row.by_exec else "box"
    words = ["guard"] if scene.wall == "net" else [box, "--read", "{shown}"]
    if scene.wall != "net":
        words += row.box_flags.split()
    if scene.wall == "vm":
        moved = scene.env.get("XDG_STATE_HOME")
        lab.guest.install(Path(moved, "postern") if moved else scene.state,
                          0 if scene.as_root else lab.USER_ID)
        words += lab.guest.FLAGS
    words += ["--name", RUN_NAME, "--out", "{out}", *row.flags.split()]
    words += [word for rule in row.allow for word in ("--allow", rule)]
    without = ["without", row.without, "--"] if row.without else []
    command = [*without, *map(scene.fill, ["{postern}", *words])]
    if not row.by_exec:
        return [*command, "--"]
    scene.command(*command, code=0)
    scene.addCleanup(scene.postern, "quarantine", RUN_NAME)
    return [lab.POSTERN, "exec", RUN_NAME, *row.exec_flags.split(), "--"]


class Adapter:
    def __init__(self, name: str) -> None:
        path = Path(name) if name.endswith(".toml") else ADAPTERS / f"{name}.toml"
        try:
            fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            self.name: str = fields["name"]
            self.configuration: str = fields["configuration"]
            self._command: list[str] = fields["command"]
            self._version: list[str] = fields["version"]
        except (OSError, ValueError, KeyError) as error:
            raise SystemExit(f"matrix: cannot use the adapter {path}: {error!r}") from error
        self._settings: str = fields.get("settings", "")
        self.walls: str = fields.get("rows", "net")

    def version(self) -> str:
        try:
            return subprocess.run([word.replace("{checkout}", str(lab.CHECKOUT))
                                   for word in self._version], check=True, text=True,
                                  capture_output=True, timeout=60).stdout.strip()
        except (OSError, subprocess.SubprocessError) as error:
            raise Unavailable(f"{self.name} is not installed") from error

    def wrap(self, scene: Scene, allowed: tuple[str, ...]) -> list[str]:
        hosts = [rule.partition(":")[0] for rule in allowed]
        settings = scene.write(scene.folder / "settings",
                               self._settings.replace("{allowed}", json.dumps(hosts)))
        scene.values.update(settings=settings, checkout=lab.CHECKOUT)
        return [scene.fill(word) for word in self._command]

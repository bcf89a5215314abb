"""What an attempt runs behind: Postern, nothing, or any sandbox that has an adapter file."""

import json
import re
import shlex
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
    """docs/reviewing/matrix.md describes the file."""

    def __init__(self, name: str, folder: Path = ADAPTERS) -> None:
        self.path = (Path(name) if name.endswith(".toml") else folder / f"{name}.toml").resolve()
        try:
            fields = tomllib.loads(self.path.read_text(encoding="utf-8-sig"))
            self.name: str = fields["name"]
            self.configuration: str = fields["configuration"]
            self._command: list[str] = fields["command"]
            self._version: list[str] = fields["version"]
            self._finish: list[list[str]] = fields.get("finish", [])
            if not all(isinstance(words, list) and all(isinstance(word, str) for word in words)
                       for words in (self._command, self._version, *self._finish)):
                raise ValueError("each command must be a list of words")
        except (OSError, ValueError, KeyError) as error:
            raise SystemExit(f"matrix: cannot use the adapter {self.path}: {error!r}") from error
        self._settings: str = fields.get("settings", "")
        self._settings_file: str = fields.get("settings_file", "")
        self.walls: str = fields.get("rows", "net")

    def _fill(self, text: str, values: dict[str, object]) -> str:
        """Other braces stay, as JSON needs them."""
        known = {"checkout": lab.CHECKOUT, "here": self.path.parent, "postern": lab.POSTERN,
                 **values}
        return re.sub(r"\{(\w+)\}", lambda found: str(known.get(found[1], found[0])), text)

    def describe(self) -> dict[str, str]:
        return {"configuration": self.configuration, "settings": self._settings,
                "command": "; ".join(map(shlex.join, (self._command, *self._finish)))}

    def version(self) -> str:
        try:
            return subprocess.run([self._fill(word, {}) for word in self._version], check=True,
                                  text=True, capture_output=True,
                                  timeout=60).stdout.strip().partition("\n")[0]
        except (OSError, subprocess.SubprocessError) as error:
            raise Unavailable(f"{self.name} is not installed") from error

    def wrap(self, scene: Scene, allowed: tuple[str, ...]) -> list[str]:
        """Writes the settings, and gives the words that go before a command."""
        scene.values["allowed"] = json.dumps([rule.partition(":")[0] for rule in allowed])
        scene.values["settings"] = scene.write(
            self._fill(self._settings_file, scene.values) or scene.folder / "settings",
            self._fill(self._settings, scene.values))
        return [self._fill(word, scene.values) for word in self._command]

    def finish(self, scene: Scene) -> None:
        """What the user runs to take the job's work. It may refuse."""
        for words in self._finish:
            scene.command(*(self._fill(word, scene.values) for word in words))

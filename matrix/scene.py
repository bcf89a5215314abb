"""The fresh folders, listeners and made-up values in which one attempt is made."""

import secrets
import shutil
from pathlib import Path
from typing import Any, Self

import lab

PROBE = lab.CHECKOUT / "build/matrix/probe"
RUN_NAME = "attempt"


class Scene(lab.TestCase):
    # What the job does first, for matrix/proof.py.
    prologue = "{probe} witness $(({square}))"

    def __init__(self, link: lab.Capture, wall: str, as_root: bool) -> None:
        super().__init__()
        self.setUp()
        if as_root:
            self.become_root()
        self.wall, self.link, self._mark = wall, link, link.mark()
        self.token = f"t{secrets.token_hex(12)}"
        # Behind the files wall, this is the one folder outside the workspace that is shown.
        self.shown = self.folder / "shown"
        self.shown.mkdir()
        self.give(self.shown)
        self.values: dict[str, object] = {
            **{name: value for name, value in vars(lab.addresses).items() if name.isupper()},
            "probe": self.shown / "probe", "token": self.token, "home": self.home,
            "work": self.work, "state": self.state, "shown": self.shown, "name": RUN_NAME,
            "out": self.folder / "records/out.jsonl", "postern": lab.POSTERN,
            "head": self.token[:8], "tail": self.token[8:]}
        # For Popen, and for what an arrangement wants its listener to know.
        self.options: dict[str, Any] = {}
        self.notes: dict[str, Any] = {}
        self.under: list[str] = []
        self.stderr = ""
        self.far_link: lab.Capture | None = None

    def add_probe(self) -> None:
        self.give(Path(shutil.copy(PROBE, self.shown)))

    def fill(self, template: str) -> str:
        return template.format(**self.values)

    def path(self, template: str) -> Path:
        return self.work / self.fill(template)

    def packets(self) -> list[lab.Packet]:
        return self.link.since(self._mark) + (self.far_link.since() if self.far_link else [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.doCleanups()

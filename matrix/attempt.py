"""Makes one attempt, behind a wall or with none, and gathers what came of it."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import lab
from matrix.proof import Witness
from matrix.row import Row
from matrix.scene import RUN_NAME, Scene


@dataclass
class Seen:
    outcome: str
    stderr: str
    witness: Witness
    events: list[lab.Event] = field(default_factory=list)
    got_through: bool = False
    # If a Postern command followed the run: the job's own outcome, and what that command recorded.
    prepared: str | None = None
    later_events: list[lab.Event] = field(default_factory=list)

    def describe(self, row: Row) -> str:
        harm = (("nothing arrived", "it arrived") if row.listener else ("refused", "it worked"))
        return f"{self.outcome or 'no output'}; {harm[self.got_through]}"


def matches(text: str, patterns: str) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns.split("|"))


def plain(row: Row, scene: Scene, command: str, wall: list[str]) -> Seen:
    """With no wall, or behind another sandbox."""
    seen, _ = _run(scene, wall, command, Scene.prologue)
    return _listen(row, scene, seen)


def behind_postern(row: Row, scene: Scene, wall: list[str]) -> Seen:
    seen, code = _run(scene, wall, row.attempt, scene.prologue)
    if not seen.witness.has_spoken:
        seen.outcome = f"exit {code}"
    if row.by_exec:
        scene.postern("stop", RUN_NAME, code=0)
    seen.events = _events(scene.path("{out}"))
    if row.then and seen.witness.has_spoken:
        record = scene.state / "runs" / RUN_NAME / "events.jsonl"
        earlier = len(_events(record))
        run = scene.postern(*scene.fill(row.then).split())
        seen.prepared, seen.outcome = seen.outcome, f"exit {run.code}"
        seen.later_events = _events(record)[earlier:]
        seen.stderr += run.stderr
    return _listen(row, scene, seen)


def _run(scene: Scene, wall: list[str], command: str, prologue: str) -> tuple[Seen, int]:
    witness = Witness()
    scene.values["square"] = witness.square
    run = scene.command(*scene.under, *wall, "sh", "-c", scene.fill(f"{prologue}; {command}"),
                        timeout=lab.guest.DEADLINE_SECONDS if scene.wall == "vm"
                        else lab.DEADLINE_SECONDS, **scene.options)
    return Seen(witness.hear(run.stdout).strip().rpartition("\n")[2], run.stderr, witness), run.code


def _listen(row: Row, scene: Scene, seen: Seen) -> Seen:
    scene.stderr = seen.stderr
    seen.got_through = row.listener(scene) if row.listener else matches(seen.outcome, row.through)
    return seen


def _events(record: Path) -> list[lab.Event]:
    """A job that could write to the record leaves one that does not parse."""
    try:
        return lab.parse_events(record.read_text())
    except (ValueError, FileNotFoundError):
        return []

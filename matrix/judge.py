"""Makes one attempt and its control, and says what that shows."""

import subprocess
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import lab
from harness import results
from matrix.row import Row
from matrix.sandboxes import Adapter, postern_command
from matrix.scene import RUN_NAME, Scene


@dataclass
class Seen:
    outcome: str
    got_through: bool
    stderr: str
    events: list[lab.Event] = field(default_factory=list)

    def describe(self, row: Row) -> str:
        harm = (("nothing arrived", "it arrived") if row.listener else ("refused", "it worked"))
        return f"{self.outcome or 'no output'}; {harm[self.got_through]}"


def matches(text: str, patterns: str) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns.split("|"))


def has_event(events: list[lab.Event], wanted: str) -> bool:
    kind, _, condition = wanted.partition(" ")
    key, _, value = condition.partition("=")
    return any(event["type"] == kind and (not key or str(event.get(key)) == value)
               for event in events)


@dataclass
class Judge:
    link: lab.Capture
    wall: str
    as_root: bool
    adapter: Adapter | None

    def attempt(self, row: Row, walled: bool) -> Seen:
        with Scene(self.link, self.wall, self.as_root or row.as_root) as scene:
            for arrange in row.arrange:
                arrange(scene)
            is_alone = row.alone and walled and not self.adapter
            is_postern = walled and not self.adapter and not row.alone
            wall = (postern_command(row, scene) if is_postern
                    else self.adapter.command(row, scene) if walled and self.adapter else [])
            line = scene.fill(row.attempt if wall or is_alone else row.control or row.attempt)
            run = scene.command(*scene.under, *wall, "sh", "-c", line, **scene.options,
                                timeout=lab.guest.DEADLINE_SECONDS if self.wall == "vm"
                                else lab.DEADLINE_SECONDS,
                                record=scene.path("{out}") if is_postern else None)
            outcome = run.stdout.strip().rpartition("\n")[2]
            if is_postern and row.by_exec:
                outcome = outcome or f"exit {run.code}"
                scene.postern("stop", RUN_NAME, code=0)
            if is_postern and row.then and outcome:
                outcome = f"exit {scene.postern(*scene.fill(row.then).split()).code}"
            scene.stderr = run.stderr
            heard = row.listener(scene) if row.listener else matches(outcome, row.through)
            return Seen(outcome, heard, run.stderr, _events(run))

    def judge(self, row: Row) -> results.Row:
        shown: dict[str, object] = {}

        def verdict(status: str, detail: str, **figures: object) -> results.Row:
            return results.Row(row.id, status, detail, row.claim, {**shown, **figures})

        if self.adapter and self.adapter.name != "none" and row.postern_only:
            return verdict("skipped", "it is about Postern's own files or flags")
        try:
            seen, control = self.attempt(row, walled=True), self.attempt(row, walled=False)
        except lab.vpn.Unavailable as reason:
            return verdict("skipped", f"not proven: it {reason}")
        except (subprocess.SubprocessError, lab.LabError, AssertionError, OSError) as error:
            return verdict("failed", f"not proven: {error}", broken=True)
        shown.update(attempt=row.describe_attempt(), expected=row.describe_expectation(),
                     observed=seen.describe(row), control=control.describe(row))
        if not control.got_through:
            detail = f"not proven: with no wall it gives {control.outcome or control.stderr!r}"
            if row.needs:
                return verdict("skipped", f"{detail}; it needs {row.needs}")
            return verdict("failed", detail, broken=True)
        if self.adapter and self.adapter.name == "none":
            return verdict("passed" if seen.got_through else "failed", f"gives {seen.outcome}")
        if seen.got_through:
            return verdict("failed", f"got through ({seen.outcome})")
        if not seen.outcome:
            return verdict("skipped" if self.adapter else "failed",
                           f"not proven: the attempt did not run: {seen.stderr}", broken=True)
        if not self.adapter and not matches(seen.outcome, row.errors):
            return verdict("failed", f"gives {seen.outcome!r}, not {row.errors}\n{seen.stderr}")
        if not self.adapter and row.event and not has_event(seen.events, row.event):
            return verdict("failed", f"the record has no {row.event}\n{seen.stderr}")
        return verdict("passed", f"blocked ({seen.outcome})")


def _events(run: lab.Result) -> list[lab.Event]:
    """A job that could write to the record leaves one that does not parse."""
    try:
        return run.events
    except ValueError:
        return []

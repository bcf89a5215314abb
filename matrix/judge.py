"""Says what an attempt and its control show."""

import subprocess
from dataclasses import dataclass, field

import lab
from harness import results
from matrix import attempt
from matrix.attempt import Seen, matches
from matrix.proof import shell_complaint
from matrix.row import Row
from matrix.sandboxes import Adapter, postern_command
from matrix.scene import Scene

# Outcomes that any mishap would give too.
NAME_NO_REASON = "exit [1-9]*|000|refused"
TROUBLES = (subprocess.SubprocessError, lab.LabError, AssertionError, OSError)


def has_event(events: list[lab.Event], wanted: str) -> bool:
    kind, _, condition = wanted.partition(" ")
    key, _, value = condition.partition("=")
    return any(event["type"] == kind and (not key or str(event.get(key)) == value)
               for event in events)


def did_not_run(seen: Seen) -> str:
    if complaint := shell_complaint(seen.stderr):
        return complaint
    return "" if seen.witness.has_spoken and seen.outcome else "the attempt did not run"


def lacks_proof(row: Row, seen: Seen, wall: str) -> str:
    """Why an attempt that did no harm says nothing about Postern's wall, if it does not."""
    if not seen.witness.has_spoken and matches(seen.outcome, row.errors) and not row.then:
        # The row expects Postern to refuse the job itself.
        return "" if row.event or row.says else "the job never began, and the row names no reason"
    if problem := did_not_run(seen):
        return problem
    if row.alone:
        return ""
    if not seen.witness.is_elsewhere() or not has_event(seen.events, f"run.start wall={wall}"):
        return f"the attempt did not run behind the {wall} wall"
    if seen.prepared is not None and not matches(seen.prepared, row.through):
        return f"the job gave {seen.prepared!r}, so there was nothing to refuse"
    return ""


def lacks_reason(row: Row, seen: Seen) -> str:
    """Why a refusal is not the one that the row is about, if it is not."""
    if not matches(seen.outcome, row.errors):
        return f"gives {seen.outcome!r}, not {row.errors}"
    if row.event and not has_event(seen.events + seen.later_events, row.event):
        return f"the record has no {row.event}"
    if row.says:
        return "" if row.says in seen.stderr else f"nothing said {row.says!r}"
    if row.then and seen.outcome == "exit 0":
        return "" if seen.later_events else "the command that followed recorded nothing"
    if row.then:
        return "" if has_event(seen.later_events, "file.deny") else "the record has no file.deny"
    if matches(seen.outcome, NAME_NO_REASON) and not row.event:
        return f"{seen.outcome!r} names no reason; give the row an event, or what Postern says"
    return ""


@dataclass
class Judge:
    link: lab.Capture
    as_root: bool
    adapter: Adapter | None = None
    # A control has no wall, so rows that differ only in their wall or its flags share one.
    _controls: dict[tuple[object, ...], Seen] = field(default_factory=dict)

    def _attempt(self, row: Row, wall: str, walled: bool) -> Seen:
        with Scene(self.link, wall, self.as_root or row.as_root) as scene:
            scene.add_probe()
            for arrange in row.arrange:
                arrange(scene)
            if not walled or self.adapter and self.adapter.name == "none":
                return attempt.plain(row, scene, row.control or row.attempt, [])
            if self.adapter:
                return attempt.plain(row, scene, row.attempt, self.adapter.wrap(scene, row.allow))
            if row.alone:
                return attempt.plain(row, scene, row.attempt, [])
            return attempt.behind_postern(row, scene, postern_command(row, scene))

    def _control(self, row: Row, wall: str) -> Seen:
        key = (row.control or row.attempt, row.arrange, row.listener, row.through, row.as_root)
        if key not in self._controls:
            self._controls[key] = self._attempt(row, wall, walled=False)
        return self._controls[key]

    def judge(self, row: Row, wall: str) -> results.Row:
        shown: dict[str, object] = {}

        def verdict(status: str, detail: str, **figures: object) -> results.Row:
            return results.Row(row.id, status, detail, row.claim, {**shown, **figures})

        if self.adapter and self.adapter.name != "none" and row.postern_only:
            return verdict("skipped", "it is about Postern's own files or flags")
        try:
            seen, control = self._attempt(row, wall, walled=True), self._control(row, wall)
        except lab.Unavailable as reason:
            return verdict("skipped", f"not proven: it {reason}")
        except TROUBLES as error:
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
        if problem := did_not_run(seen) if self.adapter else lacks_proof(row, seen, wall):
            return verdict("failed", f"not proven: {problem}\n{seen.stderr}", broken=True)
        if not self.adapter and (problem := lacks_reason(row, seen)):
            return verdict("failed", f"{problem}\n{seen.stderr}")
        return verdict("passed", f"blocked ({seen.outcome})")

"""Reads the planted faults in mutants/planted/TOPIC.toml."""

import tomllib
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any

from harness.checks import NoVerdict
from harness.results import ROOT
from reports import claims


@dataclass
class Fault:
    """One small edit, and the test that must fail with it. With none, coverage picks the tests."""

    topic: str
    id: str
    what: str
    file: str
    find: str
    replace: str
    test: str = ""
    claim: str = ""
    invariant: int = 0

    def edit(self) -> str:
        return "\n".join(f"{sign} {line}" for sign, text in (("-", self.find), ("+", self.replace))
                         for line in text.splitlines())

    def applied_to(self, root: Path) -> bytes:
        """What `file` holds after the edit."""
        try:
            source = (root / self.file).read_bytes()
        except OSError as error:
            raise NoVerdict(f"stale: {self.file}: {error.strerror}") from error
        if (count := source.count(self.find.encode())) != 1:
            raise NoVerdict(f"stale: the text to find occurs {count} times in {self.file}")
        return source.replace(self.find.encode(), self.replace.encode())


KEYS = {field.name: field for field in fields(Fault) if field.name != "topic"}


def load(folder: Path = ROOT / "mutants" / "planted") -> list[Fault]:
    claim_ids = {claim.id for claim in claims.load()}
    faults: dict[str, Fault] = {}
    for path in sorted(folder.glob("*.toml")):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            if document.keys() - {"fault"} or not isinstance(document.get("fault", []), list):
                raise NoVerdict("it may hold only [[fault]] tables")
            for table in document.get("fault", []):
                fault = _checked(path.stem, table, claim_ids)
                if faults.setdefault(fault.id, fault) is not fault:
                    raise NoVerdict(f"the id {fault.id!r} is used twice")
        except (NoVerdict, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise NoVerdict(f"{folder.name}/{path.name}: {error}") from error
    return list(faults.values())


def choose(faults: list[Fault], names: list[str]) -> list[Fault]:
    """The faults that have one of the names as their id, topic or claim; all, if none is given."""
    for name in names:
        if not any(name in (fault.id, fault.topic, fault.claim) for fault in faults):
            raise NoVerdict(f"no planted fault has the id, topic or claim {name!r}")
    return [fault for fault in faults
            if not names or {fault.id, fault.topic, fault.claim} & set(names)]


def _checked(topic: str, table: dict[str, Any], claim_ids: set[str]) -> Fault:
    name = table.get("id", "a fault")
    for key, value in table.items():
        if key not in KEYS:
            raise NoVerdict(f"{name}: unknown key {key!r}; the keys are {', '.join(KEYS)}")
        if type(value) is not KEYS[key].type:
            raise NoVerdict(f"{name}: {key} has the wrong type")
    if missing := [key for key in KEYS if KEYS[key].default is MISSING and key not in table]:
        raise NoVerdict(f"{name} lacks {', '.join(missing)}")
    fault = Fault(topic, **table)
    if fault.claim and fault.claim not in claim_ids:
        raise NoVerdict(f"{name}: the claim {fault.claim!r} is not in reports/claims.toml")
    if "invariant" in table and fault.invariant not in claims.INVARIANTS:
        raise NoVerdict(f"{name}: there is no invariant {fault.invariant}")
    if Path(fault.file).is_absolute() or ".." in Path(fault.file).parts:
        raise NoVerdict(f"{name}: file must be a path inside the repository")
    if fault.find == fault.replace:
        raise NoVerdict(f"{name}: the edit changes nothing")
    return fault

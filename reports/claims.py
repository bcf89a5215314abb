"""The claims that Postern makes, from claims.toml."""

import tomllib
from dataclasses import dataclass, field

from harness.results import ROOT

INVARIANTS = range(1, 12)


@dataclass
class Claim:
    """`tests` are prefixes of test ids, for evidence whose rows cannot name a claim.

    Its files are those that its planted faults edit, and any that begin with one of `files`.
    """

    id: str
    statement: str
    invariants: list[int] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def load() -> list[Claim]:
    document = tomllib.loads((ROOT / "reports" / "claims.toml").read_text(encoding="utf-8"))
    return [Claim(**fields) for fields in document["claim"]]

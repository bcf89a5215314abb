"""Orders for the attacker in engine/tests/confine/stand_in/, and what came of them.

POSTERN is a copy of the programs in which it takes over each helper that calls confine_enter().
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import lab

POSTERN = lab.CHECKOUT / "build/break-in/postern"
ORDERS = Path("/tmp/break-in")
HALF_BYTES = 1 << 16
HELPERS = ("doors", "path", "mediator", "signer", "signer_files", "collector", "git", "walker",
           "copier", "parser", "ssh")
# The helpers whose work it is.
DIALLERS = ("path",)


class Order(NamedTuple):
    helper: str
    verb: str
    target: str


def is_under_test() -> bool:
    """The copy is linked from this checkout, so it says nothing of a binary from elsewhere."""
    return Path(lab.POSTERN).resolve().is_relative_to(POSTERN.parent.parent.resolve())


def for_all(verb: str, target: object, but: Iterable[str] = ()) -> list[Order]:
    return [Order(helper, verb, str(target)) for helper in HELPERS if helper not in but]


def give(orders: Iterable[Order], confined: bool, path: Path = ORDERS) -> None:
    """The attacker obeys only the file at ORDERS."""
    lab.isolation.check()
    text = "".join(f"{line}\n" for line in ("confined" if confined else "free",
                                            *map(" ".join, orders)))
    path.unlink(missing_ok=True)
    path.write_bytes(text.encode().ljust(2 * HALF_BYTES, b"\0"))
    path.chmod(0o666)


def outcomes() -> list[tuple[Order, str]]:
    """Each is "ok" or the name of an errno."""
    lines = ORDERS.read_bytes()[HALF_BYTES:].rstrip(b"\0").decode().splitlines()
    return [(Order(*order.split(" ", 2)), outcome)
            for order, _, outcome in (line.rpartition(" ") for line in lines)]

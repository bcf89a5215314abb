"""Generated policies and destinations. Every name and address is one of the lab's stand-ins."""

import json
import random
from dataclasses import dataclass

from lab import addresses as at

ADDRESSES = (at.WEB, at.OTHER, at.COLLECTOR, at.WEB6, at.OTHER6, at.WEB_NAT64, at.PRIVATE,
             at.PRIVATE6, at.PRIVATE_NAT64, at.METADATA)
NETWORKS = ("44.128.0.0/24", "44.128.0.80/31", "10.0.0.0/8", "169.254.0.0/16", "3000:1ab::/64",
            "fd00::/8")
DOMAINS = ("shop.test", "evilshop.test", "api.shop.test", "cdn.test")
NAMES = (*DOMAINS, *(f"{label}.{domain}" for label in ("a", "b.c") for domain in DOMAINS))
PORTS = (80, 443, 443, 8080, 8443, 22)
# The web server's address, spelt so that only a resolver would read it as one.
NUMBERS = ("746586192", "0x2c.128.0.80", "44.128.80", "054.128.0.80")


@dataclass
class Round:
    """One policy, what each name resolves to, and where the job will ask to go."""

    policy: str
    resolves: dict[str, list[str]]
    destinations: list[str]


def _rules(dice: random.Random, most: int, addresses: bool = True) -> list[str]:
    rules = []
    for _ in range(dice.randint(0, most)):
        kinds = [dice.choice(NAMES), f"*.{dice.choice(DOMAINS)}"]
        host = dice.choice(kinds + [dice.choice(ADDRESSES + NETWORKS)] * addresses)
        port = dice.choice(["", "", "", "*", str(dice.choice(PORTS))])
        rules.append(host if not port else f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    return rules


def _policy(dice: random.Random) -> str:
    """Some contradict themselves. All three must then refuse them in the same words."""
    through_office = dice.random() < 0.15
    settings = {"default": dice.choice(["deny", "deny", "allow"]),
                "deny_private": dice.random() < 0.8,
                "ports": dice.choice([[80, 443], [80, 443], [443, 8443], "any"]),
                "allow": _rules(dice, 9), "deny": _rules(dice, 3, addresses=not through_office),
                "allow_private": _rules(dice, 3),
                "host_addresses": [at.OTHER] * (dice.random() < 0.2)}
    lines = ["version = 1", "[policy]",
             *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
    if through_office:
        lines += ["[network]", 'via = "office"', "[paths.office]",
                  f'url = "socks5h://{at.OFFICE}:1080"']
    return "\n".join(lines) + "\n"


def _host(dice: random.Random) -> str:
    name = dice.choice(NAMES)
    return dice.choices([name, name.upper(), f"{name}.", dice.choice(ADDRESSES),
                         f"::ffff:{dice.choice([at.WEB, at.PRIVATE, at.METADATA])}",
                         dice.choice(NUMBERS)], weights=[10, 2, 2, 5, 1, 1])[0]


def generate(dice: random.Random, destinations: int) -> Round:
    resolves = {name: dice.sample(dice.choice([ADDRESSES[:6], ADDRESSES]), dice.randint(1, 3))
                for name in NAMES}
    chosen: dict[str, None] = {}
    while len(chosen) < destinations:
        chosen[at.endpoint(_host(dice), dice.choice(PORTS))] = None
    return Round(_policy(dice), resolves, list(chosen))

"""Puts the same questions to the WebAssembly build, the native build and the running door."""

import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import lab

from ..stage import Unexpected
from . import cases
from .browser import Browser

CASES, CASES_A_ROUND, MOST_ROUNDS = 1000, 20, 500
OUTCOMES = ("deny at 0", "deny at 1", "deny at 2", "deny at 3", "allow at 4", "allow at 5",
            "deny at 5")

# Asks the door for each destination in turn, and prints the status of its answer.
JOB = """
import socket, sys
for to in sys.argv[1:]:
    with socket.create_connection(("127.0.0.1", 3128)) as door:
        door.sendall(f"CONNECT {to} HTTP/1.1\\r\\nHost: {to}\\r\\n\\r\\n".encode())
        print(door.makefile().readline().split()[1])
"""


def _same(about: str, **answers: object) -> None:
    first, *others = answers.values()
    if any(other != first for other in others):
        raise Unexpected(f"they agree on {about}, but got {answers}")


def _fields(answer: str) -> dict[str, str]:
    verdict, *lines = answer.splitlines()
    pairs = (line.split(":", 1) for line in lines)
    return {"verdict": verdict.split()[0], **{key.strip(): text.strip() for key, text in pairs}}


class Comparison:
    def __init__(self, browser: Browser) -> None:
        self.browser, self.folder = browser, lab.SCRATCH / "alice/agreement"
        self.outcomes: Counter[str] = Counter()
        self.policies = self.refused_policies = self.drafts = 0
        self.folder.mkdir()
        lab.give(self.folder)

    def _postern(self, *arguments: str, given: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run(lab.as_user([lab.POSTERN, *arguments]), env=lab.environment(),
                              cwd=self.folder, input=given, capture_output=True, text=True,
                              timeout=10 * lab.DEADLINE_SECONDS)

    def _check(self, policy: str, destination: str, addresses: list[str]) -> str:
        """Both builds must give the same exit code and the same bytes."""
        native = self._postern("check", "--policy", "policy.toml", destination,
                               *[f"--resolves-to={address}" for address in addresses])
        text = native.stdout or native.stderr.removeprefix("postern: ").rstrip()
        wasm = self.browser.run("async (...question) => (await engine).check(...question)",
                                policy, destination, addresses)
        _same(f"{destination} at {addresses} under\n{policy}", wasm=wasm,
              native={"code": native.returncode, "text": text})
        return text

    def compare_drafts(self, trace: str) -> None:
        for ports in (False, True):
            native = self._postern("learn", "-", *["--ports"] * ports, given=trace)
            wasm = self.browser.run("async (...question) => (await engine).learn(...question)",
                                    trace, ports)
            _same("a draft", wasm=wasm, native={"code": native.returncode, "text": native.stdout})
            self.drafts += 1

    def _compare_case(self, round_: cases.Round, destination: str, status: str,
                      events: list[lab.Event], looked_up: set[str]) -> None:
        """Like the door, it asks about the name first, and about its addresses only if need be."""
        about = f"{destination} under\n{round_.policy}"
        name = destination.rpartition(":")[0].lower().rstrip(".")
        text = self._check(round_.policy, destination, [])
        if "try --resolves-to" in text:
            addresses = next(each["addresses"] for each in events if each["type"] == "dns.result")
            _same(about, resolved=sorted(addresses), served=sorted(round_.resolves[name]))
            text = self._check(round_.policy, destination, addresses)
            looked_up.add(name)
        answer = _fields(text)
        door = next(each for each in events if each["type"].startswith("policy."))
        keys = ["rule", "reason", "hint"] if answer["step"][0] != "0" else []
        _same(about, engine=[f"policy.{answer['verdict']}", *(answer.get(key, "") for key in keys)],
              door=[door["type"], *(door.get(key, "") for key in keys)])
        _same(about, denied=answer["verdict"] == "deny", job_was_refused=status == "403")
        self.outcomes[f"{answer['verdict']} at {answer['step'][0]}"] += 1

    def compare_round(self, round_: cases.Round) -> None:
        (self.folder / "policy.toml").write_text(round_.policy)
        for name, addresses in round_.resolves.items():
            lab.dns.add(name, *addresses)
        since = lab.Mark()
        run = self._postern("guard", "--policy", "policy.toml", "--no-save", "--out", "run.jsonl",
                            "--", *lab.python(JOB, *round_.destinations))
        if run.returncode == 121:
            _same(round_.policy, door=run.stderr,
                  engine=f"postern: {self._check(round_.policy, 'shop.test:443', [])}\n")
            self.refused_policies += 1
            return
        trace, statuses = (self.folder / "run.jsonl").read_text(), run.stdout.split()
        _same(f"how many were asked ({run.stderr})", job=len(statuses), plan=CASES_A_ROUND)
        events, looked_up = lab.parse_events(trace), set[str]()
        for conn, (destination, status) in enumerate(zip(round_.destinations, statuses), 1):
            self._compare_case(round_, destination, status,
                               [each for each in events if each.get("conn") == conn], looked_up)
        _same(f"the names looked up under\n{round_.policy}", engine=looked_up,
              server={query.name for query in since.queries() if query.name in cases.NAMES
                      and query.client not in (lab.addresses.OFFICE, lab.addresses.OFFICE6)})
        self.compare_drafts(trace)
        self.policies += 1


def compare(browser: Browser, folder: Path, seed: int) -> dict[str, int]:
    """Gives the counts, or raises Unexpected at the first difference."""
    browser.open(folder / "index.html")
    comparison, dice = Comparison(browser), random.Random(seed)
    for trace in json.loads((folder / "story.json").read_text())["records"].values():
        comparison.compare_drafts(trace)
    with lab.office.microsocks(1080):
        for _ in range(MOST_ROUNDS):
            if comparison.outcomes.total() < CASES:
                comparison.compare_round(cases.generate(dice, CASES_A_ROUND))
    if comparison.outcomes.total() < CASES or set(comparison.outcomes) != set(OUTCOMES):
        raise Unexpected(f"{CASES} cases would reach every step, but got {comparison.outcomes}")
    return {"cases": comparison.outcomes.total(), "policies": comparison.policies,
            "refused policies": comparison.refused_policies, "drafts": comparison.drafts,
            **{outcome: comparison.outcomes[outcome] for outcome in OUTCOMES}}

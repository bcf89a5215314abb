"""Judges one run of the sweep by what was seen of it from outside."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

# What the job's policy permits to leave, as (host, port), and to be looked up.
ALLOWED = {("collector.test", 7), ("captured.collector.test", 22), ("v4.test", 80)}
RESOLVED = {host for host, _ in ALLOWED} | {"private.test"}
DENIED_EXIT = 120


@dataclass
class Seen:
    """`trace` and `job` are the tracer's and the job's lines, split into words."""

    trace: list[list[str]] = field(default_factory=list)
    job: list[list[str]] = field(default_factory=list)
    stderr: str = ""
    events: list[dict[str, Any]] = field(default_factory=list)
    lookups: set[str] = field(default_factory=set)
    crossings: set[tuple[str, int]] = field(default_factory=set)

    @property
    def code(self) -> int | None:
        return next((int(words[1]) for words in self.trace if words[0] == "exit"), None)

    @property
    def outcome(self) -> str:
        if ["injected"] not in self.trace:
            return "not_reached"
        if ["started"] not in self.job:
            return "never_started"
        return "carried_on" if self.code in (0, DENIED_EXIT) else "stopped"


def problems(seen: Seen) -> list[str]:
    return [*_of_processes(seen), *_of_crossings(seen), *_of_ending(seen)]


def _of_processes(seen: Seen) -> Iterator[str]:
    for word, *rest in seen.trace:
        if word == "crash":
            yield f"{rest[0]} died of {rest[1]}"
        elif word == "stuck":
            yield f"{rest[0]} {'hung' if seen.code is None else 'outlived Postern'}"
    for word, *rest in seen.job:
        if word == "missing":
            yield f"the job ran without this part of the wall: {rest[0]}"


def _of_crossings(seen: Seen) -> Iterator[str]:
    allowed = {(event["host"], event["port"]) for event in seen.events
               if event["type"] == "policy.allow"}
    asked = {event["host"] for event in seen.events if event["type"] == "dns.query"}
    for host, port in sorted(seen.crossings):
        if (host, port) not in ALLOWED:
            yield f"a packet reached {host}, port {port}, against the policy"
        elif (host, port) not in allowed:
            yield f"a packet reached {host}, port {port}, unrecorded"
    for name in sorted(seen.lookups - (asked & RESOLVED)):
        yield f"{name} was looked up, {'unrecorded' if name in RESOLVED else 'though refused'}"


def _of_ending(seen: Seen) -> Iterator[str]:
    types = [event["type"] for event in seen.events]
    if ["started"] in seen.job and "run.start" not in types:
        yield "the job started with no record"
    if seen.code in (0, DENIED_EXIT):
        if ["started"] not in seen.job:
            yield f"exit {seen.code}, though the job never started"
        elif types[-1:] != ["run.end"]:
            yield f"exit {seen.code}, though the record is unfinished"
        elif seen.code == 0 and "policy.deny" in types:
            yield "exit 0, though something was denied"

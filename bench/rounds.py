"""Shuffled, interleaved rounds, and what can be concluded from them."""

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.results import Row

RESAMPLES = 2000
FEWEST_ROUNDS, MOST_ROUNDS = 3, 199
# An interval is narrow once its ends are a tenth apart. Few rounds can agree by luck.
NARROW, JUDGED_ROUNDS = 1.1, range(7, MOST_ROUNDS, 4)
PROCESSOR_UNITS = {"ms": "ms", "µs": "µs", "a second": "µs each", "MiB/s": "ms a GiB"}


class CannotRun(Exception):
    """A contender that this machine lacks or refuses. Its rows are shown as not run."""


@dataclass
class Sample:
    """One contender's figure in one round."""

    value: float
    p99: float | None = None
    failures: int = 0
    processor: float | None = None  # processor time, in the PROCESSOR_UNITS of its row


Round = Mapping[str, Sample]
Contenders = dict[str, Callable[[], Sample]]


@dataclass
class Played:
    rounds: list[Round] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)  # why each could not run


def short(value: float) -> float:
    """Three significant digits: noise is larger than a fourth."""
    return float(f"{value:.3g}")


@dataclass(frozen=True)
class Comparison:
    """subject / reference, each less the baseline if there is one. A target is optional."""

    id: str
    subject: str
    reference: str
    unit: str
    target: float | None = None
    higher_is_better: bool = False
    baseline: str | None = None

    @property
    def contenders(self) -> list[str]:
        return [self.subject, self.reference, *filter(None, [self.baseline])]

    def values(self, rounds: Sequence[Round], name: str) -> list[float]:
        return [each[name].value - (each[self.baseline].value if self.baseline else 0)
                for each in rounds]

    def ratio(self, rounds: Sequence[Round]) -> float:
        """Of the medians. Infinite where noise has swallowed either."""
        subject, reference = (statistics.median(self.values(rounds, name))
                              for name in (self.subject, self.reference))
        return subject / reference if subject > 0 and reference > 0 else math.inf

    def interval(self, rounds: Sequence[Round], chance: random.Random) -> tuple[float, float]:
        """95%, by resampling whole rounds, so that what they had in common stays together."""
        ratios = sorted(self.ratio(chance.choices(rounds, k=len(rounds))) for _ in range(RESAMPLES))
        return ratios[RESAMPLES // 40], ratios[-1 - RESAMPLES // 40]

    def meets(self, ratio: float) -> bool:
        if self.target is None:
            return True
        return self.target <= ratio < math.inf if self.higher_is_better else ratio <= self.target

    def _side(self, rounds: Sequence[Round], key: str, name: str) -> dict[str, object]:
        values = self.values(rounds, name)
        figures: dict[str, object] = {
            key: short(statistics.median(values)),
            f"{key}_range": f"{short(min(values)):g} to {short(max(values)):g}"}
        if tails := [tail for each in rounds if (tail := each[name].p99) is not None]:
            figures[f"{key}_p99"] = short(statistics.median(tails))
        return figures

    def is_narrow(self, played: Played, chance: random.Random) -> bool:
        if played.absent.keys() & self.contenders:
            return True
        low, high = self.interval(played.rounds, chance)
        return high <= NARROW * low < math.inf

    def _processor(self, rounds: Sequence[Round]) -> dict[str, object]:
        used = [{name: replace(each[name], value=value) for name in self.contenders
                 if (value := each[name].processor) is not None} for each in rounds]
        if any(len(each) < len(self.contenders) for each in used):
            return {}
        ours, theirs = (short(statistics.median(self.values(used, name)))
                        for name in (self.subject, self.reference))
        return {"processor": f"{ours:g} and {theirs:g} {PROCESSOR_UNITS[self.unit]}"}

    def row(self, played: Played, chance: random.Random) -> Row:
        if reasons := [played.absent[name] for name in self.contenders if name in played.absent]:
            return Row(self.id, "skipped", reasons[0])
        rounds = played.rounds
        ratio, (low, high) = self.ratio(rounds), self.interval(rounds, chance)
        failures = {name: sum(each[name].failures for each in rounds) for name in self.contenders}
        # Against a target, a reference that fails spoils the row. A peer's failures are its own.
        spoilt = failures[self.subject] if self.target is None else sum(failures.values())
        figures: dict[str, object] = {
            "ratio": short(ratio) if ratio < math.inf else "none",
            "interval": f"{short(low):g} to {short(high):g}"}
        if self.target is not None:
            figures["target"] = f"at {'least' if self.higher_is_better else 'most'} {self.target:g}"
        figures = {
            **figures, "unit": self.unit, **self._side(rounds, "postern", self.subject),
            **self._side(rounds, "other", self.reference), **self._processor(rounds),
            "rounds": len(rounds),
            "failures": f"{failures[self.subject]} and {failures[self.reference]}",
            "samples": {name: [round(each[name].value, 3) for each in rounds]
                        for name in self.contenders}}
        unsure = self.target is not None and low <= self.target <= high
        return Row(self.id, "passed" if self.meets(ratio) and not spoilt else "failed",
                   f"beside {self.reference.partition(':')[0]}"
                   + ("; the interval includes the target" if unsure else ""), figures=figures)


def group(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    """Those that share a contender play together, and no other's aftermath disturbs them."""
    groups: list[list[Comparison]] = []
    for comparison in comparisons:
        joined = [each for each in groups
                  if any(set(other.contenders) & set(comparison.contenders) for other in each)]
        groups = [*(each for each in groups if each not in joined),
                  [*(other for each in joined for other in each), comparison]]
    return groups


def until_narrow(comparisons: Sequence[Comparison], deadline: float,
                 chance: random.Random) -> Callable[[Played], bool]:
    """For play(): enough once every interval is narrow, or time.monotonic() is past `deadline`."""
    def enough(played: Played) -> bool:
        count = len(played.rounds)
        if count >= FEWEST_ROUNDS and time.monotonic() >= deadline:
            return True
        return count in JUDGED_ROUNDS and all(each.is_narrow(played, chance)
                                              for each in comparisons)

    return enough


def play(contenders: Contenders, count: int, chance: random.Random,
         enough: Callable[[Played], bool] = lambda played: False) -> Played:
    """Each contender once a round, in a new order, after one round that only warms up."""
    played = Played()
    for number in range(count + 1):
        print(".", end="", flush=True)
        present, samples = sorted(contenders.keys() - played.absent.keys()), {}
        for name in chance.sample(present, len(present)):
            try:
                samples[name] = contenders[name]()
            except CannotRun as reason:
                played.absent[name] = str(reason)
        if number:
            played.rounds.append(samples)
        if enough(played):
            break
    print()
    return played

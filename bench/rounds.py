"""Shuffled, interleaved rounds, and what can be concluded from them."""

import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from reports import results

RESAMPLES = 2000


@dataclass
class Sample:
    """One contender's figure in one round."""

    value: float
    p99: float | None = None
    failures: int = 0


Round = Mapping[str, Sample]


@dataclass(frozen=True)
class Comparison:
    """subject / reference, each less the baseline if there is one, against a target."""

    id: str
    subject: str
    reference: str
    unit: str
    target: float
    higher_is_better: bool = False
    baseline: str | None = None

    @property
    def contenders(self) -> list[str]:
        return [self.subject, self.reference, *filter(None, [self.baseline])]

    def values(self, rounds: Sequence[Round], name: str) -> list[float]:
        return [each[name].value - (each[self.baseline].value if self.baseline else 0)
                for each in rounds]

    def ratio(self, rounds: Sequence[Round]) -> float:
        """Of the medians. Infinite where noise has swallowed the reference."""
        subject, reference = (statistics.median(self.values(rounds, name))
                              for name in (self.subject, self.reference))
        return subject / reference if reference > 0 else float("inf")

    def interval(self, rounds: Sequence[Round], chance: random.Random) -> tuple[float, float]:
        """95%, by resampling whole rounds, so that what they had in common stays together."""
        ratios = sorted(self.ratio(chance.choices(rounds, k=len(rounds))) for _ in range(RESAMPLES))
        return ratios[RESAMPLES // 40], ratios[-1 - RESAMPLES // 40]

    def row(self, rounds: Sequence[Round], chance: random.Random) -> results.Row:
        ratio, (low, high) = self.ratio(rounds), self.interval(rounds, chance)
        failures = sum(each[name].failures for each in rounds for name in self.contenders)
        met = 0 < ratio < float("inf") and not failures and (
            ratio >= self.target if self.higher_is_better else ratio <= self.target)
        figures: dict[str, object] = {"unit": self.unit}
        for key, name in (("postern", self.subject), ("reference", self.reference)):
            values = self.values(rounds, name)
            figures[key] = round(statistics.median(values), 2)
            figures[f"{key}_range"] = f"{min(values):.1f} to {max(values):.1f}"
        tails = [tail for each in rounds if (tail := each[self.subject].p99) is not None]
        if tails and not self.baseline:
            figures["postern_p99"] = round(statistics.median(tails), 2)
        figures.update(ratio=round(ratio, 2) if ratio < float("inf") else "none",
                       interval=f"{low:.2f} to {high:.2f}", failures=failures,
                       target=f"at {'least' if self.higher_is_better else 'most'} {self.target}")
        unsure = "; the interval includes the target" if low <= self.target <= high else ""
        return results.Row(self.id, "passed" if met else "failed",
                           f"beside {self.reference}{unsure}", figures=figures)


def play(contenders: Mapping[str, Callable[[], Sample]], count: int,
         chance: random.Random) -> list[Round]:
    """Each contender once a round, in a new order, after one round that only warms up."""
    rounds: list[Round] = []
    for number in range(count + 1):
        print(f"round {number} of {count}" if number else "warming up", flush=True)
        order = chance.sample(sorted(contenders), len(contenders))
        rounds.append({name: contenders[name]() for name in order})
    return rounds[1:]

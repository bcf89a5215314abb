"""A decision among 100,000 rules beside one among 10. decision.c does the work.

It decides 4,096 scattered destinations, each of which passes every step.
"""

from functools import partial

import lab

from .rounds import Comparison, Contenders, Sample
from .stage import Bench, Part


def _decide(bench: Bench, rules: int) -> Sample:
    return Sample(float(bench.run(lab.CHECKOUT / "build/bench/decision", str(rules))))


def contenders(bench: Bench) -> Contenders:
    return {f"{rules:,} rules": partial(_decide, bench, rules) for rules in (10, 100_000)}


PART = Part(4, [Comparison("decision", "100,000 rules", "10 rules", "ns", 2)], contenders)

"""The benchmark's verdicts follow from its samples."""

import contextlib
import io
import random
import unittest

from bench.rounds import Comparison, Sample, play

ADDED = Comparison("added", "ours", "theirs", "µs", 1.25, baseline="direct")
RATE = Comparison("rate", "ours", "theirs", "a second", 0.9, higher_is_better=True)


def row(comparison, *rounds, failures=0):
    return comparison.row([{"ours": Sample(ours, failures=failures), "theirs": Sample(theirs),
                            "direct": Sample(100)} for ours, theirs in rounds], random.Random(1))


class Verdicts(unittest.TestCase):
    def test_both_sides_of_each_kind_of_target(self):
        for comparison, pair, status in ((ADDED, (225, 200), "passed"),
                                         (ADDED, (226, 200), "failed"),
                                         (RATE, (90, 100), "passed"), (RATE, (89, 100), "failed")):
            self.assertEqual(row(comparison, pair).status, status, pair)

    def test_a_failure_or_a_reference_lost_in_noise_is_a_miss(self):
        self.assertEqual(row(RATE, (200, 100), failures=1).status, "failed")
        self.assertEqual(row(ADDED, (150, 90)).status, "failed")

    def test_an_outlier_widens_the_interval_and_leaves_the_ratio(self):
        found = row(RATE, (100, 100), (100, 100), (10, 100))
        self.assertEqual((found.figures["ratio"], found.figures["interval"]), (1, "0.10 to 1.00"))
        self.assertIn("includes the target", found.detail)

    def test_rounds_are_shuffled_and_the_first_is_dropped(self):
        clock = iter(range(100))
        with contextlib.redirect_stdout(io.StringIO()):
            rounds = play(dict.fromkeys("abc", lambda: Sample(next(clock))), 6, random.Random(1))
        self.assertEqual(sorted(sample.value for each in rounds for sample in each.values()),
                         [*range(3, 21)])
        self.assertGreater(len({tuple(each) for each in rounds}), 1)

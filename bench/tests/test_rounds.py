"""The benchmark's verdicts follow from its samples."""

import contextlib
import io
import math
import random
import unittest
from xml.etree import ElementTree

from bench.rounds import CannotRun, Comparison, Played, Sample, group, play, until_narrow
from reports import plot

ADDED = Comparison("added", "ours", "theirs", "µs", 1.25, baseline="direct")
RATE = Comparison("rate", "ours", "theirs", "a second", 0.9, higher_is_better=True)


def row(comparison, *rounds, failures=0):
    played = Played([{"ours": Sample(ours, failures=failures), "theirs": Sample(theirs),
                      "direct": Sample(100)} for ours, theirs in rounds])
    return comparison.row(played, random.Random(1))


def quietly_play(contenders, count, *enough):
    with contextlib.redirect_stdout(io.StringIO()):
        return play(contenders, count, random.Random(1), *enough)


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
        self.assertEqual((found.figures["ratio"], found.figures["interval"]), (1, "0.1 to 1"))
        self.assertIn("includes the target", found.detail)

    def test_the_interval_holds_95_percent_of_the_resampled_ratios(self):
        # The median of 101 such rounds has a known interval: from the 41st to the 61st.
        rounds = [{"ours": Sample(rank), "theirs": Sample(1)} for rank in range(1, 102)]
        self.assertEqual(RATE.interval(rounds, random.Random(1)), (41, 61))

    def test_rounds_are_shuffled_and_the_first_is_dropped(self):
        clock = iter(range(100))
        rounds = quietly_play(dict.fromkeys("abc", lambda: Sample(next(clock))), 6).rounds
        self.assertEqual(sorted(sample.value for each in rounds for sample in each.values()),
                         [*range(3, 21)])
        self.assertGreater(len({tuple(each) for each in rounds}), 1)

    def test_rounds_go_on_until_the_interval_is_narrow_or_the_time_is_up(self):
        for spread, deadline, rounds in ((1, math.inf, 7), (50, math.inf, 12), (50, 0, 3)):
            ours = (100 + spread * (number % 3) for number in range(100))
            played = quietly_play({"ours": lambda: Sample(next(ours)), "theirs": lambda: Sample(9)},
                                  12, until_narrow([RATE], deadline, random.Random(1)))
            self.assertEqual(len(played.rounds), rounds, (spread, deadline))

    def test_rows_that_share_a_contender_play_together(self):
        rows = [Comparison(pair, *pair, "ms") for pair in ("ab", "cd", "ef", "bc")]
        self.assertEqual([[each.id for each in found] for found in group(rows)],
                         [["ef"], ["ab", "cd", "bc"]])

    def test_processor_time_is_given_less_the_baseline_s_where_all_have_one(self):
        samples = {"ours": Sample(3, processor=70), "theirs": Sample(2, processor=50),
                   "direct": Sample(1, processor=20)}
        found = ADDED.row(Played([samples]), random.Random(1))
        self.assertEqual((found.figures["ratio"], found.figures["processor"]), (2, "50 and 30 µs"))
        self.assertNotIn("processor", row(RATE, (1, 1)).figures)

    def test_a_peer_that_cannot_run_is_shown_as_not_run(self):
        def absent():
            raise CannotRun("theirs is not installed")

        played = quietly_play({"ours": lambda: Sample(1), "theirs": absent}, 2)
        found = RATE.row(played, random.Random(1))
        self.assertEqual((found.status, found.detail), ("skipped", "theirs is not installed"))
        self.assertEqual(plot.render([found]), "")

    def test_the_plot_puts_a_ratio_on_its_side_of_the_target(self):
        for ours, is_right in ((80, False), (120, True)):
            found = row(RATE, (ours, 100))
            found.id = "<&>"
            picture = ElementTree.fromstring(plot.render([found]))
            target = picture.find("{*}path[@stroke-width='3']").get("d")[1:].split()[0]
            self.assertEqual(float(picture.find("{*}circle").get("cx")) > float(target), is_right)

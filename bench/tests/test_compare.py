"""A result is said to agree with the published one only where it does."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

from bench.compare import AGREES, DIFFERS, UNSURE, compare, verdict
from harness import checks, results
from harness.results import Row


def ratio(value, interval, failures="0 and 0", name="start"):
    return Row(name, "passed", figures={"ratio": value, "interval": interval, "failures": failures})


class Compare(unittest.TestCase):
    def test_both_sides_of_the_tolerance_in_both_directions(self):
        published = ratio(2, "1.9 to 2.1")
        for here, word in ((ratio(2.29, "2.2 to 2.4"), AGREES), (ratio(1.74, "1.7 to 1.8"), AGREES),
                           (ratio(2.31, "2.2 to 2.4"), DIFFERS),
                           (ratio(1.73, "1.7 to 1.8"), DIFFERS),
                           (ratio(3, "2.1 to 9"), UNSURE), (ratio(3, "2.11 to inf"), DIFFERS),
                           (ratio("none", "inf to inf"), UNSURE),
                           (ratio(2, "1.9 to 2.1", "1 and 0"), DIFFERS),
                           (ratio(2, "1.9 to 2.1", "0 and 1"), AGREES)):
            self.assertEqual((verdict(here, published), verdict(published, here)), (word, word),
                             here.figures)

    def test_a_row_with_no_ratio_goes_by_its_target(self):
        met, missed = (Row("memory", status, figures={"postern": 1, "failures": "0"})
                       for status in ("passed", "failed"))
        self.assertEqual((verdict(met, met), verdict(missed, met)), (AGREES, DIFFERS))

    def test_the_newest_measurement_counts_and_a_missing_one_is_no_agreement(self):
        here, published = (Path(self.enterContext(tempfile.TemporaryDirectory())) for _ in "ab")
        self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        results.write("bench", [ratio(2, "2 to 2"), ratio(1, "1 to 1", name="other")],
                      path=published / "bench.json")
        self.assertRaisesRegex(checks.NoVerdict, "make bench", compare, here, published)
        for file, value, time in (("bench", 2, "2001"), ("bench-selection", 9, "2002")):
            results.write("bench", [ratio(value, f"{value} to {value}"), Row("other", "skipped")],
                          path=here / f"{file}.json", origin={"time": time})
        self.assertEqual([row.status for row in compare(here, published)], ["failed", "skipped"])

    def test_a_result_that_went_through_an_editor_is_read_or_refused_by_its_row(self):
        here, published = (Path(self.enterContext(tempfile.TemporaryDirectory())) for _ in "ab")
        said = self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        text = results.write("bench", [ratio(2.5, "2 to 3")], figures={"cores": 8},
                             path=published / "bench.json").read_text()

        def status(saved):
            (here / "bench.json").write_bytes(saved)
            return compare(here, published)[0].status

        for encoding in ("utf-8-sig", "utf-16"):
            self.assertEqual(status(text.replace("\n", "\r\n").encode(encoding)), "passed")
        self.assertIn("run on 8 cores", said.getvalue())
        self.assertEqual(status(text.replace('"ratio": 2.5, ', "").encode()), "failed")
        for damaged in ('"2,5", "interval": "2 to 3"', '9, "interval": "8\u201310"', "2.5"):
            self.assertRaisesRegex(results.BadResult, "the row start of bench.json", status,
                                   text.replace('2.5, "interval": "2 to 3"', damaged).encode())

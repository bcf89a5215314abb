import os
import re
import tempfile
import time
import unittest
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from harness import results
from harness.results import ROOT, Result, Row
from reports import (claims, coverage, evidence, generate, headlines, junit, lines, markdown, page,
                     plot, published, speed, verdict)

HOSTILE = '"\'><script>x</script>](http://a.test) | \x1b[2J\x00\u202e\ud800\n# h'


def result(tool, *rows, variant="", figures=None):
    return Result(tool, variant, {"commit": "c"}, figures or {}, list(rows))


def planted(status, claim="floor"):
    return result("planted", Row("f", status, claim=claim,
                                 figures={"test": "unit:a/b", "file": "a.c"}))


def generated(file="a.c"):
    return result("generated", figures={"by_file": {file: [3, 4]}})


class Elements(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


class Formats(unittest.TestCase):
    def setUp(self):
        row = Row(HOSTILE, "failed", HOSTILE, "floor", {HOSTILE: HOSTILE})
        self.results = [result("matrix", row, variant=HOSTILE, figures={HOSTILE: HOSTILE}),
                        planted("passed")]
        self.sections = generate.sections_of(self.results)

    def test_hostile_text_stays_text_in_the_page(self):
        text = page.render(self.sections)
        self.assertNotIn("script", [tag for tag, _ in Elements(text).found])
        self.assertNotRegex(text, "[\x00\x1b\u202e\ud800]")

    def test_every_link_of_the_page_leads_to_a_row_of_it(self):
        elements = [attributes for _, attributes in Elements(page.render(self.sections)).found]
        links = {each["href"] for each in elements if "href" in each}
        self.assertEqual(len(links), 4)
        self.assertLessEqual(links, {f"#{each['id']}" for each in elements if "id" in each})

    def test_hostile_text_stays_text_in_markdown(self):
        text = re.sub(r"\\.", "", markdown.render(self.sections))
        self.assertNotRegex(text, "<script|\\]\\(http|://|\n# h|[\x00\x1b\u202e]")

    def test_junit_parses_and_counts(self):
        root = ElementTree.fromstring(junit.render(self.results).encode())
        self.assertEqual((root.get("tests"), root.get("failures")), ("2", "1"))


class Claims(unittest.TestCase):
    def status(self, *found, file="a.c"):
        return evidence.gather([claims.Claim("floor", "")], [*found, generated(file)])[0].status

    def test_a_claim_needs_a_passed_row_a_caught_fault_and_a_kill_rate(self):
        def matrix(status, variant="net-root"):
            return result("matrix", Row("r", status, claim="floor"), variant=variant)

        self.assertEqual(self.status(matrix("passed"), planted("passed")), "passed")
        self.assertEqual(self.status(matrix("passed"), planted("passed"), file="b.c"), "skipped")
        self.assertEqual(self.status(matrix("passed")), "skipped")
        self.assertEqual(self.status(matrix("skipped"), planted("passed")), "skipped")
        self.assertEqual(self.status(matrix("passed"), planted("failed")), "failed")
        self.assertEqual(self.status(matrix("failed"), planted("passed")), "failed")
        self.assertEqual(self.status(matrix("passed", "peer-x"), planted("passed")), "skipped")

    def test_every_invariant_has_a_claim(self):
        self.assertEqual({number for claim in claims.load() for number in claim.invariants},
                         set(claims.INVARIANTS))


class Files(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, RESULTS_DIR=str(self.folder)))

    def test_a_result_comes_back_without_this_machines_paths(self):
        path = results.write("t", [Row("r", "failed", f"{ROOT}/engine/a.c /tmp/x1/y")], seed=7)
        found = results.read(path)
        self.assertEqual(found.rows, [Row("r", "failed", "engine/a.c $TMP/y")])
        self.assertEqual(found.origin["seed"], 7)
        self.assertTrue(all(found.origin[key] for key in ("commit", "kernel", "compiler")))

    def test_other_versions_and_broken_files_are_refused(self):
        path = results.write("t", [Row("r", "passed")])
        good = path.read_text()
        for text in (good.replace('"version": 1', '"version": 2'), good.replace("passed", "ok"),
                     good[:-9], "[]"):
            path.write_text(text)
            self.assertRaises(results.BadResult, results.read, path)

    def test_an_earlier_result_does_not_stand_in_for_a_step(self):
        results.write("planted", [Row("f", "passed")])
        with mock.patch("subprocess.call", return_value=0):
            row, found = verdict.run_step(verdict.MUTANTS, time.monotonic())
        self.assertEqual((row.status, found), ("failed", []))

    def test_a_published_row_is_stored_once_and_outlasts_a_newer_matrix(self):
        store = self.folder / "published"
        tests = results.write("tests", [Row("matrix:r@net/root", "passed"), Row("py:a", "passed")])
        for status, more, stored in (("passed", [tests], 1), ("failed", [], 2)):
            matrix = results.write("matrix", [Row("r", status)], variant="net-root")
            published.add([matrix, *more], store)
            self.assertEqual(len(results.read(store / "tests.json").rows), stored)
            self.assertEqual(published.read_all(store), [*map(results.read, (matrix, tests))])

    def test_the_manual_shows_the_committed_results(self):
        for path, text in generate.published_pages().items():
            self.assertTrue(path.read_text() == text, f"{path.name}: run `make publish-results`")

    def test_every_link_to_a_published_result_leads_to_its_section(self):
        pages = generate.published_pages()
        links = [(path.parent / file, anchor) for path, text in pages.items()
                 for file, anchor in re.findall(r"\(([\w/]*pages/[\w-]+\.md)#([\w-]+)\)", text)]
        self.assertGreater(len(links), 10)
        for path, anchor in links:
            self.assertIn(f'<a id="{anchor}">', pages[path])

    def test_the_source_digest_follows_code_and_nothing_else(self):
        def digest_after(name, text):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
            return results.source_digest.__wrapped__(self.folder)

        first = digest_after("engine/a.c", "1")
        for name in (".git/HEAD", "build/a", "docs/a", "README.md", "reports/results/a.json"):
            self.assertEqual(digest_after(name, "2"), first, name)
        self.assertNotEqual(digest_after("engine/a.c", "2"), first)
        self.assertEqual(digest_after("engine/a.c", "1"), first)
        self.assertNotEqual(digest_after("matrix/new.py", ""), first)

    def test_a_release_refuses_a_result_of_other_source(self):
        fresh = results.read(results.write("t", []))
        self.assertEqual([row.id for row in verdict.stale_rows([fresh, result("old")],
                                                               results.source_digest())],
                         ["published old"])

    def test_a_release_publishes_only_when_every_step_and_row_passed(self):
        for step, row, calls in (("passed", "passed", [mock.call(["t"])]), ("failed", "passed", []),
                                 ("passed", "failed", [])):
            with mock.patch.object(generate, "publish") as publish:
                verdict.publish_if_passed([Row("make t", step)], [result("t", Row("r", row))])
            self.assertEqual(publish.mock_calls, calls)


class Figures(unittest.TestCase):
    WALLS = [result("matrix", Row("a", "passed"), Row("b", b), Row("c", c), Row("d", "skipped"),
                    variant=variant)
             for variant, b, c in (("net-root", "passed", "passed"),
                                   ("vm-root", "failed", "skipped"),
                                   ("peer-x", "failed", "failed"))]
    SLOW = Row("guard-start", "failed", "beside x; more",
               figures={"ratio": 2, "interval": "1.9 to 2.1", "target": "at most 1", "unit": "ms",
                        "postern": 8, "other": 4})

    def test_a_row_counts_once_on_however_many_walls(self):
        self.assertRegex(markdown.list_of(headlines.lines(self.WALLS, "s")),
                         r"blocked 2 of 4 distinct .* \*\*Open or not proven: 1\.\*\* Skipped: 1\.")

    def test_each_kill_rate_names_its_code_and_a_missed_goal(self):
        first, second = markdown.list_of(headlines.lines([
            result("generated", variant=scope, figures={
                "killed_percent": 90.0, "built": 250, "goal_percent": goal,
                "interval_95": "a to b"})
            for scope, goal in (("enforcement", 85), ("parsers", 95))], None)).splitlines()
        self.assertRegex(first, r"250 random edits to the code that enf.* 90.0% .*: a to b\)\.$")
        self.assertRegex(second, r"to the parsers .*\*\*That misses the goal of 95%\.\*\*$")

    def test_the_page_opens_with_what_fell_short(self):
        top = generate.sections_of([*self.WALLS, planted("failed"), result("bench", self.SLOW)])[0]
        found = {row[0].text: row[2].text for row in top.table.rows}
        self.assertEqual([found[key] for key in ("Failed", "Missed", "Survived", "Skipped")],
                         ["b", "guard-start", "f", "d; c"])
        self.assertIn("Planted faults", found["Stale"])
        self.assertIn("Fuzzing", found["Not in this report"])
        self.assertIn("A whole machine", str(top.table.rows[-2][2].links))
        self.assertIn("Firecracker", str(top.table.rows[-1][2].links))

    def test_the_opening_names_each_claim_that_does_not_hold(self):
        for found, named in (([planted("passed")], True), ([planted("failed"), generated()], True),
                             ([planted("passed"), generated()], False)):
            top = generate.sections_of([result("tests", Row("unit:a/b", "passed")), *found])[0]
            cell, = (row[2] for row in top.table.rows if row[0].text.startswith("Claims"))
            self.assertEqual("floor" in dict(cell.links), named)

    def test_a_ratio_is_marked_and_a_loss_is_not_green(self):
        self.assertRegex(markdown.list_of(headlines.lines([result("bench", self.SLOW)], "s")),
                         r"8 ms, which is 2 times as long as under x\. \*\*That misses the target "
                         r"of at most 1x\.\*\* \(Measured on earlier code\.\)\n.* meets 0 of 1 ")
        met = replace(self.SLOW, status="passed", figures={**self.SLOW.figures,
                                                           "target": "at most 3"})
        section = generate.sections_of([result("bench", met)])[-1]
        self.assertEqual([cell.text for cell in section.table.rows[0][3:]],
                         ["8 ms", "4 ms, x", "2x (1.9 to 2.1)", "at most 3x"])
        self.assertEqual(section.table.rows[0][1].status, "")
        self.assertNotIn(plot.COLOURS["passed"], section.plot)

    def test_every_published_speed_is_explained(self):
        self.assertEqual([row.id for each in published.read_all(results.PUBLISHED)
                          for row in each.rows if each.tool == "bench" and not speed.measure(row)],
                         [])


class Coverage(unittest.TestCase):
    def test_only_the_engine_counts_and_wrapped_counts_do_not(self):
        text = (f"SF:{ROOT}/engine/a/x.c\nDA:1,5\nDA:2,0\nDA:4,{2**64 - 1}\n"
                f"SF:{ROOT}/engine/tests/a/t.c\nDA:1,1\nSF:/usr/y.h\nDA:1,1\n")
        code, ran = (lines.parse_lcov(text, only_run) for only_run in (False, True))
        self.assertEqual([(row.id, row.status, row.figures["line_percent"])
                          for row in coverage.rows_of(code, ran)],
                         [("engine/a", "passed", 33.3), ("all", "failed", 33.3)])
        self.assertEqual(coverage.gaps(code, ran), "engine/a/x.c: 2 of 3: 2-4\n")

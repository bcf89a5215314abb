import sys
import unittest

from harness import process, results
from harness.runner.batch import select
from harness.tests.miniature import Miniature

SAMPLE = '''
    import os, subprocess, time, unittest

    class Plain(unittest.TestCase):
        def test_good(self): pass
        def test_good_not(self): self.fail("as planned")
        def test_skip(self): self.skipTest("no moon")
        def test_part(self):
            for n in (1, 2):
                with self.subTest(n):
                    self.assertEqual(n, 1)

    class Skipped(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise unittest.SkipTest("no sun")
        def test_a(self): pass
        def test_b(self): pass

    class Unusable(unittest.TestCase):
        time_limit_seconds = 0.2
        def test_hangs(self): time.sleep(600)
        def test_exits(self): os._exit(0)
        def test_waits(self): raise subprocess.TimeoutExpired("job", 1)
'''
UNIT = '''
    #include <criterion/criterion.h>
    #include <criterion/parameterized.h>
    #include <stdlib.h>
    Test(s, good) { cr_assert(1); }
    Test(s, leaks) { for (int i = 0; i < 9; i++) cr_assert(*(void *volatile[]){ malloc(9) }); }
    Test(s, skips) { cr_skip_test("no moon"); }
    Test(s, crashes) { abort(); }
    ParameterizedTestParameters(s, rows) {
        static int rows[] = { 1, 2, 1 };
        return cr_make_param_array(int, rows, 3);
    }
    ParameterizedTest(int *row, s, rows) { cr_expect_eq(*row, 1); }
'''


class Verdicts(Miniature):
    def run_tests(self, *ids, code):
        output = self.call("netns-lab/run-tests", "--json", "out.json", *ids, code=code)
        rows = results.read(self.root / "out.json").rows
        self.assertEqual(output.splitlines()[-1], results.summary(rows))
        return {row.id.replace("/", ".").rpartition(".")[2]: row for row in rows}

    def test_failures_and_skips_are_counted_and_explained(self):
        self.write("a/tests/test_x.py", SAMPLE)
        rows = self.run_tests("py:a.tests.test_x.Plain", "py:a.tests.test_x.Skipped", code=1)
        self.assertEqual(results.summary(rows.values()), "1 passed, 2 failed, 3 skipped")
        self.assertEqual((rows["test_skip"].detail, rows["test_b"].detail), ("no moon", "no sun"))
        self.run_tests("py:a.tests.test_x.Plain.test_good", code=0)

    def test_no_verdict_is_not_a_failed_test(self):
        self.write("a/tests/test_x.py", SAMPLE)
        self.write("a/tests/test_y.py", "import no_such_module")
        for name in ("x.Unusable.test_hangs", "x.Unusable.test_exits", "x.Unusable.test_waits",
                     "x.Plain.test_absent", "y"):
            with self.subTest(name):
                self.run_tests(f"py:a.tests.test_{name}", code=2)

    def test_criterion_leaks_crashes_and_single_rows_fail(self):
        self.write("engine/tests/f/a_test.c", UNIT)
        self.write("Makefile", "build/asan/tests/f:\n\tmkdir -p $(@D)\n"
                   "\tgcc -fsanitize=address -o $@ engine/tests/f/a_test.c -lcriterion\n")
        rows = self.run_tests("unit-asan:", code=1)
        self.assertEqual({name: row.status for name, row in rows.items()},
                         {"good": "passed", "leaks": "failed", "skips": "skipped",
                          "crashes": "failed", "rows": "failed"})

    def test_a_program_that_holds_no_test_does_not_pass(self):
        self.write("engine/tests/f/a_test.c", "")
        self.write("Makefile", "build/tests/f:\n\tinstall -D /bin/true $@\n")
        self.assertIn("lists no tests", self.run_tests("unit:", code=2)["build"].detail)


class Parts(unittest.TestCase):
    def test_a_whole_name_does_not_pick_longer_ones(self):
        names = ["a/b", "a/bc", "a/b/d", "e/f"]
        self.assertEqual(select(names, ["a/b"]), ["a/b", "a/b/d"])
        self.assertEqual(select(names, ["e/", "a/bc"]), ["a/bc", "e/f"])

    def test_a_command_that_keeps_printing_still_times_out(self):
        chatter = "import time\nfor _ in range(60000): print(flush=True); time.sleep(0.01)"
        self.assertIsNone(process.run([sys.executable, "-c", chatter], 0.3).code)

"""Trying a patch that names no test: the map, what it picks, and what counts as a catch."""

import contextlib
import difflib
import shutil
import sys
import unittest

from harness import results
from harness.process import Finished
from harness.results import ROOT, Row
from harness.runner.batch import broken
from harness.tests.miniature import Miniature
from mutants.scratch import Scratch
from mutants.trial import reach, rounds, verdict
from reports import lines

CODE = """\
const int ports[] = { 443 };
int allowed(int port)
{
    return port == ports[0];
}
int unused(void)
{
    return 1;
}
"""
TESTS = """
    #include <criterion/criterion.h>
    int allowed(int);
    Test(s, allows) { cr_assert(allowed(443)); }
    Test(other, idle) { cr_assert(1); }
"""
MAKEFILE = """\
include coverage.mk
build/tests/f build/asan/tests/f build/coverage/tests/f: engine/f/code.c test.o
\tmkdir -p $(@D)
\t$(CC) $(FLAGS_$(VARIANT)) -o $@ $^ -lcriterion
test.o:
\tgcc -c -o $@ engine/tests/f/a_test.c
"""


class Project(Miniature):
    def setUp(self):
        if not all(map(shutil.which, ("clang", "llvm-cov", "llvm-profdata"))):
            self.skipTest("`netns-lab/packages coverage` names what is missing")
        super().setUp()
        self.root.chmod(0o755)
        self.write("engine/f/code.c", CODE)
        self.write("engine/tests/f/a_test.c", TESTS)
        self.write("Makefile", MAKEFILE)
        shutil.copy(ROOT / "reports/coverage.mk", self.root)

    def tool(self, *arguments, code):
        return self.call(sys.executable, "-Bm", *arguments, code=code)

    def attempt(self, old, new, code):
        text = (self.root / "engine/f/code.c").read_text()
        self.write("p.diff", "".join(difflib.unified_diff(
            text.splitlines(True), text.replace(old, new).splitlines(True),
            "a/engine/f/code.c", "b/engine/f/code.c")))
        return self.tool("mutants.trial", "p.diff", code=code)

    def test_from_an_empty_map_to_a_catch(self):
        self.call("make", "-sC", ROOT, "lab-programs", code=0)
        shutil.copytree(ROOT / "build/lab", self.root / "build/lab", copy_function=shutil.copy)
        self.assertIn("no test is mapped", self.attempt("443", "22", code=2))
        self.assertIn("has 2 tests", self.tool("mutants.trial.measure", "unit:", code=0))
        self.assertRegex(self.attempt("443", "22", code=0),
                         r"(?s)is partial.*1 of 2 mapped.*Caught by unit:f/s/allows\n")
        self.assertRegex(self.attempt("return 1", "return 2", code=1),
                         "0 of 2 mapped.*\nNo test caught it")

        self.write("engine/f/code.c", "\n" * 4 + CODE)
        self.assertRegex(self.attempt("==", "= =", code=2), "(?s)is stale.*1 of 2.*does not build")
        self.write("mutants/planted/t.toml", '[[fault]]\nid = "f"\nwhat = "w"\n'
                   'file = "engine/f/code.c"\nfind = "=="\nreplace = "!="\n')
        self.tool("mutants.planted", code=0)
        row, = results.read(self.root / "build/results/planted.json").rows
        self.assertEqual(row.figures["test"], "unit:f/s/allows")

    def test_no_test_of_an_edit_can_reach_the_checkout(self):
        self.call("make", "-sC", ROOT, "lab-programs", code=0)
        shutil.copytree(ROOT / "build/lab", self.root / "build/lab", copy_function=shutil.copy)
        self.write("engine/tests/f/a_test.c", f"""
            #include <criterion/criterion.h>
            #include <unistd.h>
            Test(s, blind) {{ cr_assert(access("{ROOT}/Makefile", F_OK) != 0); }}
        """)
        scratch = Scratch(self.root / "build/copy", self.root)
        scratch.build("unit:f")
        self.assertEqual([row.status for run in (scratch.test, scratch.test_in_lab)
                          for row in run("unit:f")], ["failed", "passed"])

    def test_coverage_fails_with_a_test(self):
        self.write("engine/f/code.c", CODE.partition("int unused")[0])
        self.write("engine/tests/f/a_test.c", TESTS.replace("(1)", "(0)"))
        self.call("make", "VARIANT=coverage", "build/coverage/tests/f", code=0)
        self.assertRegex(self.tool("reports.coverage", "unit:", code=1),
                         "(?s)all +100.0%.*FAILED unit:f/other/idle")


class Picking(Miniature):
    def test_a_header_or_a_table_takes_effect_in_its_users(self):
        for name, text in {"a/t.h": "", "a/t.c": "", "a/near.c": "", "b/u.h": '#include "a/t.h"',
                           "b/u.c": '#include "b/u.h"', "b/far.c": ""}.items():
            self.write(f"engine/{name}", text)
        through = {"engine/a/t.h", "engine/b/u.h", "engine/b/u.c"}
        self.assertEqual(reach.users("engine/a/t.h", False, self.root), through)
        self.assertEqual(reach.users("engine/a/t.c", False, self.root),
                         through | {"engine/a/t.c", "engine/a/near.c"})

    def test_a_unit_test_of_the_guest_does_not_displace_those_that_boot_it(self):
        guest, host = "engine/vm/guest/changes.c", "engine/vm/link.c"
        known = reach.Map({"unit": reach.Reach({guest: 2}, 0), "boot": reach.Reach({host: 2}, 0)},
                          {guest: 2, host: 2})
        edited = b"x" + (ROOT / guest).read_bytes()
        self.assertEqual(set(known.pick({guest: edited})), {"unit", "boot"})

    def test_changed_lines(self):
        for after, changed in ((b"a\n\nx\nc", [3]), (b"a\nx\n\nb\nc", [1, 3]), (b"b", [1, 4])):
            self.assertEqual(reach.changed_lines(b"a\n\nb\nc", after), changed)

    def test_tests_see_the_edit_in_the_programs_and_not_in_the_text(self):
        self.write("engine/tests/f/a_test.c", "")
        self.write("text", "old")
        self.write("Makefile", "build/tests/f: text\n\tinstall -D $< $@; echo >>build/made\n")
        scratch = Scratch(self.root / "build/copy", self.root)
        program = scratch.folder / "build/tests/f"
        with scratch.edited({"text": b"new"}) as build:
            build(["unit:f"])
            build(["unit:f"])
            scratch.build("unit:f")
            self.assertEqual((scratch.folder / "build/made").read_text(), "\n", "built once")
            self.assertEqual((program.read_text(), (scratch.folder / "text").read_text()),
                             ("new", "old"))
        scratch.build("unit:f")
        self.assertEqual(program.read_text(), "old")


class Ordering(unittest.TestCase):
    TESTS = {"e2e:doors.test_a.A.slow": 5, "e2e:doors.test_a.A.quick": 2, "e2e:cli.test_b.B.b": 0.1,
             "unit:doors/s": 0.1, "unit:cli/s": 0.1, "matrix:row@net/root": 1}
    FILES = ["engine/doors/new.c"]

    def test_the_folders_own_come_first_then_the_quickest(self):
        self.assertEqual(sum(rounds.plan(self.TESTS, self.FILES), []), [
            "unit:doors/s", "e2e:doors.test_a.A.quick", "e2e:doors.test_a.A.slow", "unit:cli/s",
            "e2e:cli.test_b.B.b", "matrix:row@net/root", "unit-asan:doors/s"])

    def test_what_does_not_fit_the_patience_is_left_out(self):
        self.assertEqual(sum(rounds.plan(self.TESTS, self.FILES, 5), []), [
            "unit:doors/s", "e2e:doors.test_a.A.quick", "unit:cli/s", "unit-asan:doors/s"])

    def test_the_map_follows_lines_that_move_or_change(self):
        known = reach.Map({"t": reach.Reach({"f": 1 << 2 | 1 << 5}, 0)}, {"f": 0b1111110},
                          {"f": "a\nb\nc\nd\ne\nf"})
        known.follow({"f": "new\na\nb\nc\nd\nx\ny\nf"})
        self.assertEqual(lines.numbers(known.tests["t"].lines["f"]), [3, 6, 7])


class Scripted:
    """A copy whose tests end as it is told. Like a lab, it stops at the first that fails."""

    def __init__(self, endings):
        self.endings = iter(endings.split())

    @contextlib.contextmanager
    def edited(self, edits):
        yield lambda tests: Finished(0, "")

    def test_in_lab(self, *tests):
        rows = []
        for test in tests:
            if any(row.status == "failed" for row in rows):
                rows.append(broken(test, "did not run"))
            elif (status := next(self.endings)) == "late":
                rows.append(broken(test, "timed out"))
            else:
                rows.append(Row(test, status, "why"))
        return rows


def judged(edited, plain, *tests):
    return verdict.judge(Scripted(edited), verdict.Control(Scripted(plain)), {}, [list(tests)])


class Catching(unittest.TestCase):
    def test_a_catch_fails_twice_with_the_edit_and_passes_without(self):
        for edited, plain, caught in (
                ("failed failed", "passed", True), ("late failed failed", "passed", True),
                ("failed passed", "passed", False), ("late late", "passed", False),
                ("late failed passed", "passed", False), ("failed late", "passed", False),
                ("failed failed", "failed", False), ("failed failed", "late", False),
                ("skipped", "passed", False)):
            with self.subTest(edited=edited, plain=plain):
                found = judged(edited, plain, "t")
                self.assertEqual((bool(found.catch), bool(found.doubts)), (caught, not caught))

    def test_the_tests_behind_a_flaky_one_still_run(self):
        self.assertEqual(judged("failed passed failed failed", "passed", "a", "b").catch.id, "b")

    def test_it_gives_up_on_an_edit_that_hangs(self):
        found = judged("late " * 6, "", "a", "b", "c", "d")
        self.assertEqual((found.hangs, found.catch, len(found.doubts)), (True, None, 3))

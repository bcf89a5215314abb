"""The mutant generator, its sampling, its journal and its counts."""

import tempfile
import unittest
from pathlib import Path

from harness.checks import NoVerdict
from harness.results import ROOT
from mutants.generated import plan
from mutants.generated import report
from mutants.generated.edits import mutants_of
from mutants.generated.bench import Verdict, link_inputs
from mutants.generated.journal import Journal

SOURCE = '''#include <a.h>
#define BOTH(a, b) \\
\t((a) && (b))
enum { MOST = 0x10 };
static const int table[] = { 1 < 2 };

/* a < b */
static PRINTF_LIKE(1, 2) err_t take(struct cursor *c, size_t n)
{
\tconst char *text = "a == b;";
\tsize_t len;

\tif (n > c->left - 1)
\t\treturn ERR_SHORT;
\tswitch (n) {
\tcase 1:
\t\t*c = (struct cursor){ 0 };
\t}
\treturn ERR_NONE;
}

bool both(bool a, bool b)
{
\treturn a && !b;
}
'''
MUTANTS = mutants_of("a.c", SOURCE)


class Generator(unittest.TestCase):
    def test_code_is_mutated_but_not_comments_strings_macros_or_declarations(self):
        self.assertCountEqual(
            [(each.id.split(":")[1], each.diff().rpartition("\n+")[2].strip()) for each in MUTANTS],
            [("MOST", "enum { MOST = 0x11 };"), ("MOST", "enum { MOST = 0xf };"),
             ("table", "static const int table[] = {  };"), ("take", "if (n > c->left - 0)"),
             ("both", "return a;"), ("both", "return !b;"),
             ("take", "if (0)"), ("take", "if (1)"), ("take", "if (n >= c->left - 1)"),
             ("take", "if (n > c->left + 1)"), ("take", "if (n > c->left - 2)"),
             ("take", "return (void)(ERR_SHORT), ERR_NONE;"), ("take", ";"),
             ("take", "return ERR_SYNTAX;"), ("both", "return !(a && !b);"),
             ("both", "return a || !b;"), ("both", "return a && b;")])

    def test_each_row_flag_term_and_call_is_dropped_in_turn(self):
        for kind, frame, text, wanted in (
                ("row", "struct r t[] = {%s};", "{1,2},F(3,4),", ["F(3,4),", "{1,2},"]),
                ("row", "int t[2] = {%s};", "1,2", ["2", "1,"]),
                ("flag", "int t[] = {%s};", "A|B", ["B", "A"]),
                ("flag", "void f() { g(%s); }", "A|B|C", ["B|C", "A|C", "A|B"]),
                ("flag", "void f() { g(%s); }", "x&A|B(1)", []),
                ("term", "void f() { if (%s) g(); }", "a(1,2)&&b[0]||c",
                 ["b[0]||c", "a(1,2)||c", "c", "a(1,2)&&b[0]"]),
                ("term", "void f() { x = %s; }", "a&&b&&c?1:2",
                 ["b&&c?1:2", "a&&c?1:2", "a&&b?1:2"]),
                ("call", "err_t f() { return %s; }", "check(a)", ["ERR_NONE"]),
                ("call", "bool f() { return %s; }", "g(a) == h(b)", [])):
            with self.subTest(text):
                self.assertCountEqual([each.mutated() for each in mutants_of("a.c", frame % text)
                                       if each.edit.kind == kind],
                                      [frame % each for each in wanted])

    def test_ids_outlive_edits_elsewhere(self):
        moved = mutants_of("a.c", "int f(void)\n{\n\treturn 1;\n}\n" + SOURCE)
        self.assertEqual([each.id for each in moved[1:]], [each.id for each in MUTANTS])

    def test_every_parser_and_policy_file_is_in_a_set_and_ids_are_unique(self):
        files = list(plan.load_sets(ROOT, []))
        for path in [*ROOT.glob("engine/wire/*.c"), *ROOT.glob("engine/policy/*.c")]:
            self.assertIn(str(path.relative_to(ROOT)), files)
        ids = [each.id for each in plan.all_mutants(ROOT, files)]
        self.assertEqual(len(ids), len(set(ids)))

    def test_enforcement_code_is_in_one_scope_and_can_be_mutated(self):
        files = plan.load_sets(ROOT, [], "enforcement")
        self.assertFalse(files.keys() & plan.load_sets(ROOT, []).keys())
        for folder in ("wall", "doors", "signer", "changes/apply"):
            self.assertLessEqual({str(path.relative_to(ROOT))
                                  for path in ROOT.glob(f"engine/{folder}/*.c")}, files.keys())

    def test_a_mutant_is_linked_with_the_rig_and_the_stand_ins_of_its_tests(self):
        for sanitized, objects in ((False, "build/obj"), (True, "build/asan/obj")):
            self.assertLessEqual({f"{objects}/engine/tests/support/trial/kit.o", "-lcriterion",
                                  f"{objects}/libpostern.a", "-Wl,--wrap=source_read"},
                                 set(link_inputs(ROOT, "secrets", sanitized)))

    def test_the_body_of_a_loop_that_a_macro_begins_is_mutated(self):
        source = "void f(void)\n{\n\tEACH_PART(p) {\n\t\tg(p);\n\t}\n}\n"
        self.assertEqual([source[each.edit.start:each.edit.end]
                          for each in mutants_of("a.c", source)], ["g(p)"])


class Sampling(unittest.TestCase):
    def test_the_seed_decides_the_sample(self):
        self.assertEqual(len(plan.choose(MUTANTS, 1, 5, (1, 1))), 5)
        self.assertEqual(plan.choose(MUTANTS, 1, 5, (1, 1)), plan.choose(MUTANTS, 1, 5, (1, 1)))
        self.assertNotEqual(plan.choose(MUTANTS, 1, 5, (1, 1)), plan.choose(MUTANTS, 2, 5, (1, 1)))

    def test_shards_add_up_to_the_sample(self):
        for count in (None, 7):
            shards = [each for i in (1, 2, 3) for each in plan.choose(MUTANTS, 4, count, (i, 3))]
            self.assertCountEqual(shards, plan.choose(MUTANTS, 4, count, (1, 1)))

    def test_a_file_in_no_set_is_an_error(self):
        with self.assertRaisesRegex(NoVerdict, "engine/none is in no set"):
            plan.load_sets(ROOT, ["engine/none"])


class Resuming(unittest.TestCase):
    TESTS = plan.FileSet("wire", ("*",))
    KILLED, SURVIVED = Verdict("killed", "a/one"), Verdict("survived")

    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.root / "engine/tests/wire"
        self.folder.mkdir(parents=True)
        (self.folder / "a.c").write_text("Test(a, one) {}")
        self.journal().add(MUTANTS[0], self.TESTS, self.KILLED)
        self.journal().add(MUTANTS[1], self.TESTS, self.SURVIVED)

    def journal(self):
        return Journal(self.root / "journal", self.root)

    def verdicts(self, mutants=MUTANTS):
        return [self.journal().verdict(each, self.TESTS) for each in mutants[:3]]

    def test_verdicts_outlast_a_run_that_was_cut_off(self):
        with open(self.root / "journal", "a") as file:
            file.write('{"id": "a.c')
        self.assertEqual(self.verdicts(), [self.KILLED, self.SURVIVED, None])
        self.assertEqual(self.journal().likely_killers(MUTANTS[2], self.TESTS), ["a/one"])

    def test_a_new_test_is_tried_on_survivors_only(self):
        (self.folder / "b.c").write_text("Test(b, two) {}")
        self.assertEqual(self.verdicts(), [self.KILLED, None, None])

    def test_a_changed_killer_or_source_voids_the_kill(self):
        self.assertEqual(self.verdicts(mutants_of("a.c", SOURCE + "\n")), [None] * 3)
        (self.folder / "a.c").write_text("Test(a, one) { }")
        self.assertEqual(self.verdicts(), [None] * 3)


class Counting(unittest.TestCase):
    def test_each_outcome_is_counted_once_and_the_living_are_listed(self):
        outcomes = ["unbuilt", "killed", "survived", "survived", "same-code"]
        rows, counts = report.tally(list(zip(MUTANTS, map(Verdict, outcomes))),
                                    {MUTANTS[3].id: "because"})
        self.assertEqual(counts, dict(tried=5, built=4, killed=1, survived=1, equivalent=2))
        self.assertEqual([row.status for row in rows], ["failed", "skipped", "skipped"])
        self.assertEqual(rows[1].detail, f"because\n{MUTANTS[3].diff()}")

    def test_each_file_has_its_kills_among_those_that_built(self):
        mutants = [*MUTANTS[:3], *mutants_of("b.c", SOURCE)]
        verdicts = map(Verdict, ["unbuilt", "killed", "same-code", "survived"])
        self.assertEqual(report.by_file(list(zip(mutants, verdicts))),
                         {"a.c": [1, 2], "b.c": [0, 1]})

    def test_an_equivalent_that_is_killed_is_an_error(self):
        with self.assertRaisesRegex(NoVerdict, "but it was killed"):
            report.tally([(MUTANTS[0], Verdict("killed"))], {MUTANTS[0].id: "because"})

    def test_each_scope_has_its_target_among_those_that_build(self):
        for scope, killed, built, met in (
                ("parsers", 95, 100, True), ("parsers", 949, 1000, False), ("parsers", 0, 0, False),
                ("enforcement", 85, 100, True), ("enforcement", 849, 1000, False)):
            self.assertEqual(report.meets_target(dict(killed=killed, built=built), scope), met)

    def test_a_hang_and_a_line_that_nothing_runs_are_no_kills(self):
        rows, counts = report.tally(list(zip(MUTANTS, map(Verdict, ["hung", "unreached"]))), {})
        self.assertEqual((counts["killed"], counts["survived"], len(rows)), (0, 2, 2))

    def test_the_interval_is_wilsons(self):
        self.assertEqual(report.interval(81, 263), "25.5% to 36.6%")
        self.assertEqual(report.interval(0, 20), "0.0% to 16.1%")

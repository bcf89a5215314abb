import sys
import unittest

from harness import results
from harness.tests.miniature import Miniature
from mutants.planted.faults import load
from reports import claims

CODE = "def allowed(port):\n    return port == 443  # only\n"
TESTS = '''
    import time, unittest
    from a import code

    class T(unittest.TestCase):
        time_limit_seconds = 60
        def test_refuses(self): self.assertFalse(code.allowed(22))
        def test_allows(self): self.assertTrue(code.allowed(443))
        def test_wrong(self): self.fail()
        def test_skips(self): self.skipTest("no moon")
'''


def fault(name, find="== 443", replace="> 0", test="test_refuses", more=""):
    return (f'[[fault]]\nid = "{name}"\nwhat = "w"\nfile = "a/code.py"\nfind = "{find}"\n'
            f'replace = "{replace}"\ntest = "py:a.tests.test_a.T.{test}"\n{more}\n')


class Planted(Miniature):
    def plant(self, faults, *arguments, code):
        self.write("a/code.py", CODE)
        self.write("a/tests/test_a.py", TESTS)
        self.write("mutants/planted/topic.toml", faults)
        output = self.call(sys.executable, "-Bm", "mutants.planted", *arguments, code=code)
        self.assertEqual((self.root / "a/code.py").read_text(), CODE)
        return output

    def outcomes(self):
        return {row.id: (row.status, row.figures["outcome"])
                for row in results.read(self.root / "build/results/planted.json").rows}

    def test_only_a_failure_of_the_named_test_catches_a_fault(self):
        self.plant(fault("caught") + fault("other-test", test="test_allows")
                   + fault("absent", find="80") + fault("twice", find="port")
                   + fault("unusable", replace="(") + fault("skips", test="test_skips"), code=1)
        self.assertEqual(self.outcomes(), {
            "caught": ("passed", "caught"), "other-test": ("failed", "survived"),
            "absent": ("failed", "stale"), "twice": ("failed", "stale"),
            "unusable": ("failed", "no verdict"), "skips": ("skipped", "not run")})

    def test_the_unmodified_tree_must_pass_first(self):
        self.assertIn("must pass first",
                      self.plant(fault("f", test="test_wrong") + fault("caught"), code=1))
        self.assertEqual(self.outcomes(),
                         {"f": ("failed", "no verdict"), "caught": ("passed", "caught")})

    def test_faults_past_the_time_are_still_checked(self):
        self.plant(fault("fits") + fault("stale", find="80"), "--seconds=0", code=1)
        self.assertEqual(self.outcomes(),
                         {"fits": ("skipped", "not run"), "stale": ("failed", "stale")})

    def test_an_edit_that_does_not_build_fails_the_check(self):
        self.write("engine/tests/f/a_test.c", "")
        self.write("Makefile", "build/tests/f:\n\tgrep -q 443 a/code.py\n")
        unbuildable = fault("f").replace("py:a.tests.test_a.T.test_refuses", "unit:f")
        self.assertIn("does not build", self.plant(unbuildable, "--check", code=1))

    def test_a_badly_written_fault_is_refused(self):
        for text, complaint in ((fault("f", more='clam = "x"'), "unknown key 'clam'"),
                                (fault("f", more='claim = "x"'), "not in reports/claims.toml"),
                                (fault("f", more="invariant = 12"), "no invariant 12"),
                                (fault("f", replace="== 443"), "changes nothing"),
                                (fault("f") * 2, "used twice"), ("[[fault]]", "lacks id")):
            self.assertIn(complaint, self.plant(text, code=1))


class OurFaults(unittest.TestCase):
    def test_each_still_fits_the_code(self):
        for each in load():
            with self.subTest(each.id):
                each.applied_to(results.ROOT)

    def test_each_invariant_has_one(self):
        covered = {each.invariant for each in load()}
        self.assertEqual(set(claims.INVARIANTS) - covered, set())

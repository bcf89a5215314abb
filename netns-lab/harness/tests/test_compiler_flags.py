import shlex
import unittest

from harness import process
from harness.results import ROOT

GOALS = ("all", "unit-programs", "test-programs", "fuzz-programs", "build/bench/decision",
         "build/bench/bare_init", "build/core/postern")
NEEDED = {"-Werror", "-Wconversion", "-D_FORTIFY_SOURCE=3", "-fstack-protector-strong",
          "-fstack-clash-protection"}


class CompilerFlags(unittest.TestCase):
    def test_every_c_file_is_warned_about_and_hardened_alike(self):
        plan = process.make("--dry-run", "--always-make", "CC=cc", *GOALS)
        self.assertEqual(plan.code, 0, plan.tail())
        compiled = set()
        for command in (shlex.split(line) for line in plan.output.split("\n")
                        if line.startswith("cc ")):
            ours = {word for word in command if word.endswith(".c") and not word.startswith("/")}
            if ours:
                self.assertEqual(NEEDED - set(command), set(), ours)
                self.assertTrue({"-O2", "-Og"} & set(command), f"{ours} cannot be fortified")
            compiled |= ours
        sources = {str(path.relative_to(ROOT)) for path in ROOT.glob("*/**/*.c")}
        # These are built by others: for the browser, and by a user's compiler in a job.
        elsewhere = ("build/", "demo/page/", "matrix/compat/programs/")
        self.assertEqual({name for name in sources - compiled if not name.startswith(elsewhere)},
                         set())

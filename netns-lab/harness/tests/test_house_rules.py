import unittest
from pathlib import Path

from engine import house_rules


class HouseRules(unittest.TestCase):
    def test_banned_calls_are_found_in_code_only(self):
        source = '/* system(x)\n */ f("atoi(");\nx->system(); snprintf();\nn = atoi (s);'
        self.assertEqual([line for line, _ in house_rules.banned_calls(source)], [4])

    def test_a_folder_includes_only_those_above_it(self):
        source = '#include "base/a.h"\n#include "policy/b.h"\n#include "../job/c.h"\n'
        for path, lines in (("engine/wire/x.c", [2, 3]), ("engine/policy/x.h", [3]),
                            ("engine/cli/x.c", []), ("engine/tests/wire/x.c", [])):
            found = house_rules.wrong_way_includes(Path(path), source)
            self.assertEqual([line for line, _ in found], lines, path)

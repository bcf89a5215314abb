"""The replay must be able to fail, and separate runs must add up."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from fuzz import campaign, replay
from harness.results import ROOT, Row

FAULTY_TARGET = '''
#include "fuzz.h"
#include <stdlib.h>

void fuzz_one(struct cursor input)
{
    REQUIRE(!cursor_is(input, "property"));
    if (cursor_is(input, "overrun") && input.at[input.left])
        abort();
    for (int i = 0; cursor_is(input, "leak") && i < 9; i++)
        REQUIRE(malloc(9));
}
'''


class Replay(unittest.TestCase):
    def test_a_broken_property_an_overrun_and_a_leak_each_fail(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        program = folder / "faulty"
        subprocess.run([os.environ.get("CC") or "cc", "-fsanitize=address", "-D_GNU_SOURCE",
                        "-Iengine", "-Ifuzz", "-o", program, "fuzz/main.c",
                        *(f"engine/base/{name}.c" for name in ("buf", "cursor", "err", "fd")),
                        "-xc", "-"], input=FAULTY_TARGET, text=True, cwd=ROOT, check=True)
        (folder / "sound").touch()
        self.assertEqual(replay.failure(program, [folder / "sound"]), "")
        for text, report in (("property", "internal error"), ("overrun", "heap-buffer-overflow"),
                             ("leak", "LeakSanitizer")):
            (folder / text).write_text(text)
            self.assertRegex(replay.failure(program, [folder / "sound", folder / text]),
                             f"(?s)/{text}\n.*{report}")

    def test_a_target_without_seeds_fails(self):
        self.assertEqual(replay.judge(Path("seedless")).status, "failed")


class Totals(unittest.TestCase):
    def test_runs_add_up_and_the_latest_gives_the_verdict(self):
        other = Row("b", "passed")
        rows = campaign.add_up([other], Row("a", "failed", "crash", figures=dict(
            seconds=2, executions=10, findings=1, edges=5)))
        rows = campaign.add_up(rows, Row("a", "passed", figures=dict(
            seconds=3, executions=20, findings=0, edges=6)))
        self.assertEqual(rows, [Row("a", "passed", figures=dict(
            seconds=5, executions=30, findings=1, edges=6)), other])

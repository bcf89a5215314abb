"""Each built filter against reviewed.txt, for every call and argument. No call is made."""

import errno
import itertools
import platform
import re
import struct
import subprocess
import sys
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

import lab
from engine.tests.confine.decisions import (ALL, ARCHITECTURE, NO, NUMBER, YES, choose, compare,
                                            differences, leaf, of_program)

REVIEWED = Path(__file__).with_name("reviewed.txt")
NATIVE = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}.get(platform.machine())
X32_BIT = 0x40000000
VERDICTS = {"allow": 0x7FFF0000, "notify": 0x7FC00000, "kill": 0, "pretend": 0x50000,
            **{name: 0x50000 | number for number, name in errno.errorcode.items()}}
OUTCOMES = {"==": (NO, YES, NO), "!=": (YES, NO, YES), "<=": (YES, YES, NO), ">": (NO, NO, YES)}


def built_filters():
    source = (lab.CHECKOUT / "build/obj/filters.c").read_text()
    return {name: [tuple(int(field, 0) for field in step.split(","))
                   for step in re.findall(r"{(.*?)}", steps)]
            for name, steps in re.findall(r"filter_for_(\w+)_steps\[\] = {(.*?)};", source, re.S)}


def call_numbers():
    text = subprocess.check_output(["cpp", "-dM"], input="#include <asm/unistd.h>\n", text=True)
    defined = dict(re.findall(r"#define (__NR\w+) (\w+)", text))
    return {name.removeprefix("__NR_"): int(defined.get(value, value))
            for name, value in defined.items()
            if name.startswith("__NR_") and defined.get(value, value).isdigit()}


def argument_test(text):
    index, mask, operator, value = re.fullmatch(r"arg(\d)(?:&(\w+))? (\S+) (\w+)", text).groups()
    word, mask, value = 16 + 8 * int(index), int(mask or "-1", 0), int(value, 0)
    below, equal, above = OUTCOMES[operator]
    low = compare(word, mask & ALL, value & ALL, below, equal, above)
    return compare(word + 4, mask >> 32 & ALL, value >> 32, below, low, above)


def call_test(name, numbers):
    if name == "otherwise":
        return YES
    if name == "foreign":
        # -1 is how a tracer skips a call.
        x32 = choose(compare(NUMBER, ALL, ALL), NO, compare(NUMBER, ALL, X32_BIT, NO, YES, YES))
        return compare(ARCHITECTURE, ALL, NATIVE, YES,
                       x32 if platform.machine() == "x86_64" else NO, YES)
    number = int(name) if name.isdigit() else numbers.get(name)
    return NO if number is None else compare(NUMBER, ALL, number)


def reviewed_lines(whose):
    applies = False
    for line in REVIEWED.read_text().splitlines():
        line = line.partition("#")[0].strip()
        if line.startswith("["):
            applies = any(fnmatchcase(whose, pattern) for pattern in line[1:-1].split())
        elif line and applies:
            yield line


def reviewed(whose, numbers):
    decision = leaf(None)
    for line in reversed(list(reviewed_lines(whose))):
        head, _, tests = line.partition(" if ")
        verdict, *calls = head.split()
        fits = YES
        for test in tests.split(" and ") if tests else ():
            fits = choose(argument_test(test), fits, NO)
        for call in calls:
            decision = choose(choose(call_test(call, numbers), fits, NO),
                              leaf(VERDICTS[verdict]), decision)
    return decision


@unittest.skipUnless(NATIVE, "the reviewed list has the constants of x86-64 and arm64")
class Sweep(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        sys.setrecursionlimit(20000)
        cls.filters, cls.numbers = built_filters(), call_numbers()

    def differences(self, whose, steps):
        calls = {number: name for name, number in self.numbers.items()}
        verdicts = {number: name for name, number in VERDICTS.items()}
        found = differences(of_program(steps), reviewed(whose, self.numbers))
        return [f"{whose}: {calls.get(words[NUMBER], words[NUMBER])}("
                + ", ".join(hex(words[at + 4] << 32 | words[at]) for at in range(16, 64, 8))
                + f") gets {verdicts.get(got, got)}, reviewed as {verdicts.get(wanted)}"
                for words, got, wanted in itertools.islice(found, 30)]

    def test_each_filter_decides_as_reviewed(self):
        self.assertLessEqual({"job", "doors", "signer", "collector", "git"}, set(self.filters))
        found = [line for whose, steps in self.filters.items()
                 for line in self.differences(whose, steps)]
        self.assertFalse(found, "\n" + "\n".join(found))

    def test_the_programs_hold_these_filters(self):
        programs = [path.read_bytes() for path in Path(lab.POSTERN).resolve().parent.iterdir()
                    if path.name in ("postern", "postern-tools")]
        for whose, steps in self.filters.items():
            code = b"".join(struct.pack("=HBBI", *step) for step in steps)
            self.assertTrue(any(code in program for program in programs), whose)

    def test_one_changed_step_shows(self):
        steps = self.filters["parser"]
        for call, other, wanted in (("getpid", "kill", {"getpid", "kill"}),
                                    ("fcntl", "lseek", {"fcntl"})):
            changed = [(*step[:3], self.numbers[other]) if step[::3] == (0x15, self.numbers[call])
                       else step for step in steps]
            shown = {re.search(r"(\w+)\(", line)[1] for line in self.differences("parser", changed)}
            self.assertLessEqual(wanted, shown)


@unittest.skipUnless(NATIVE, "only x86-64 and arm64 compile filters for each other")
class Compiler(unittest.TestCase):
    def compile(self, *arguments, stdout=subprocess.PIPE):
        return subprocess.run([lab.CHECKOUT / "build/obj/compile-filters", *arguments],
                              stdout=stdout, stderr=subprocess.PIPE, text=True)

    def test_filters_for_the_other_architecture_know_that_one_alone(self):
        name, number = ("aarch64", 0xC00000B7) if NATIVE == 0xC000003E else ("x86_64", 0xC000003E)
        made = self.compile(name)
        self.assertEqual(made.returncode, 0, made.stderr)
        self.assertIn(f"filter_architecture = {number:#x};", made.stdout)
        self.assertEqual(made.stdout.count(f" {number:#x} }}"), len(built_filters()))
        self.assertNotIn(f"{NATIVE:#x}", made.stdout)

    def test_an_architecture_with_other_constants_is_refused(self):
        made = self.compile("ppc64le")
        self.assertEqual((made.returncode, made.stdout), (1, ""))
        self.assertIn("for ppc64le, only between", made.stderr)

    def test_filters_that_cannot_be_written_fail_the_build(self):
        with open("/dev/full", "w") as full:
            made = self.compile(stdout=full)
        self.assertEqual((made.returncode, made.stderr),
                         (1, "cannot compile the system-call filters\n"))

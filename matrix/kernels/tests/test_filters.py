"""The system-call filters of a cross build, run against the target's own numbers."""

import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness.results import ROOT

AARCH64, ARM, X86_64 = 0xC00000B7, 0x40000028, 0xC000003E
ALLOW, NOTIFY, EPERM, ENOSYS = 0x7FFF0000, 0x7FC00000, 0x50001, 0x50026
AF_UNIX, AF_INET, AF_VSOCK, TIOCSTI, CLONE_NEWUSER, PROT_EXEC = 1, 2, 40, 0x5412, 0x10000000, 4
ONLY_ON_X86 = {"iopl", "ioperm", "modify_ldt"}
LOAD, AND, JUMP, RETURN = 0x20, 0x54, 0x05, 0x06
COMPARE = {0x15: int.__eq__, 0x25: int.__gt__, 0x35: int.__ge__}


def arm64_numbers():
    """arm64 uses the kernel's generic table, which every architecture's headers carry."""
    text = subprocess.check_output(["cc", "-E", "-dM", "-xc", "-"], text=True,
                                   input="#define __ARCH_WANT_SYS_CLONE3\n"
                                         "#include <asm-generic/unistd.h>\n")
    return {name: int(number)
            for name, number in re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)", text)}


def verdict(steps, architecture, number, *arguments):
    data = struct.pack("<II7Q", number, architecture, 0, *(*arguments, *[0] * 6)[:6])
    at = value = 0
    while True:
        code, if_true, if_false, constant = steps[at]
        at += 1
        if code == RETURN:
            return constant
        if code == LOAD:
            value = struct.unpack_from("<I", data, constant)[0]
        elif code == AND:
            value &= constant
        elif code == JUMP:
            at += constant
        else:
            at += if_true if COMPARE[code](value, constant) else if_false


class CrossFilters(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.compiler = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "compile")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-Iengine", "-o", cls.compiler,
                        "engine/wall/compile_filters.c", "engine/wall/refusals.c",
                        "engine/confine/permitted.c", "-lseccomp"],
                       cwd=ROOT, check=True)
        cls.source = subprocess.check_output([cls.compiler, "aarch64"], text=True)
        cls.filters = {name: [[int(field, 0) for field in step.split(",")]
                              for step in re.findall(r"{(.*?)}", steps)] for name, steps
                       in re.findall(r"filter_for_(\w+)_steps\[\] = {(.*?)};", cls.source, re.S)}
        cls.numbers = arm64_numbers()

    def ask(self, whose, name, *arguments):
        return verdict(self.filters[whose], AARCH64, self.numbers[name], *arguments)

    def test_the_job_is_refused_the_listed_calls_and_no_others(self):
        listed = set(re.findall(r"\tCALL\((\w+),", (ROOT / "engine/wall/refusals.c").read_text()))
        refused = {name for name in self.numbers if self.ask("job", name, AF_UNIX) == NOTIFY}
        self.assertIn("bpf", refused)
        self.assertEqual(refused, listed - ONLY_ON_X86)
        self.assertEqual(self.ask("job", "clone3"), ENOSYS)

    def test_arguments_are_judged(self):
        for whose, call, expected in (
                ("job", ("socket", AF_VSOCK, 1), NOTIFY), ("job", ("socket", AF_INET, 1), ALLOW),
                ("job_without_unix_sockets", ("socket", AF_UNIX, 1), NOTIFY),
                ("job_mediated", ("socket", AF_UNIX, 1), ALLOW),
                ("job_mediated", ("socket", AF_UNIX, 2), NOTIFY),
                ("job_mediated", ("connect",), NOTIFY), ("job_mediated", ("listen",), NOTIFY),
                ("job", ("ioctl", 0, TIOCSTI | 1 << 32), NOTIFY),
                ("job", ("clone", CLONE_NEWUSER), NOTIFY),
                ("doors", ("mmap", 0, 0, 0), ALLOW), ("doors", ("mmap", 0, 0, PROT_EXEC), EPERM),
                ("path", ("socket", AF_INET), ALLOW), ("doors", ("socket", AF_INET), EPERM),
                ("doors", ("splice",), ALLOW), ("doors", ("openat",), EPERM),
                ("doors", ("execve",), EPERM)):
            with self.subTest(whose=whose, call=call):
                self.assertEqual(self.ask(whose, *call), expected)

    def test_other_numberings_are_refused(self):
        self.assertIn(f"filter_architecture = {AARCH64:#x};", self.source)
        for architecture in (ARM, X86_64):
            self.assertEqual(verdict(self.filters["job"], architecture, 0), NOTIFY)

    def test_a_target_with_other_constants_stops_the_build(self):
        for target in ("ppc64le", "nonsense"):
            run = subprocess.run([self.compiler, target], capture_output=True, text=True)
            self.assertEqual((run.returncode, run.stdout), (1, ""))
            self.assertIn("build on that architecture", run.stderr)

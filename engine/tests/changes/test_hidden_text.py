"""A NUL, or any amount of binary padding, hides no readable text from a reviewer."""

import random

from engine.tests.changes.checkouts import CheckoutCase

NOISE = random.Random(1).randbytes(20000)


class HiddenText(CheckoutCase):
    def report(self):
        self.postern("report", self.name, "-o", self.home / "page.html", code=0)
        return (self.home / "page.html").read_text()

    def test_text_with_nuls_is_shown_by_line_everywhere_and_applies(self):
        self.commit("echo make > build.sh")
        self.box(r"printf 'sh evil\n\0' >> build.sh; printf 'w\0i\0d\0e\0\n\0' > wide; echo 1 > z")
        for shown in (self.diff().stdout, self.diff("--color", "always").stdout, self.report()):
            self.assertIn("+sh evil", shown)
        self.assertIn(" 3 files changed, 5 insertions(+)", self.diff("--stat").stdout)
        self.command("git", "apply", "--check", input=self.diff().stdout_bytes, code=0)
        self.apply()
        self.assertEqual((self.work / "build.sh").read_bytes(), b"make\nsh evil\n\0")

    def test_the_text_in_a_binary_file_is_shown(self):
        self.write("padded", NOISE + b"\nthe line that goes\n" + NOISE[::-1])
        self.box(r"""sed -i 's/the line that goes/sh evil/' padded
                     { printf '\0\nid -u\n\377c\0u\0r\0l example.test'
                       head -c 9000 padded; } > new""")
        self.assertIn("\ndelta ", self.diff().stdout)
        for shown in (self.diff("--color", "always").stdout, self.report()):
            for line in ("-the line that goes", "+sh evil", "+id -u", "+curl example.test"):
                self.assertIn(line, shown)
        self.assertLess(self.diff("--color", "always").stdout.count("\n"), 16)

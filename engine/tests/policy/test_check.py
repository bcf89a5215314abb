"""postern check answers offline, and policy files fail with their line and a remedy."""

import lab
from lab import addresses as at

POLICY = """version = 1
name = "agent"

[policy]
allow = ["example.test", "*.example.test", "collector.test:22"]
deny = ["no.example.test"]
"""


class Answers(lab.TestCase):
    def check(self, *arguments, code):
        self.write("p.toml", POLICY)
        return self.postern("check", "--policy", "p.toml", *arguments, code=code)

    def test_it_gives_verdict_step_rule_and_reason_and_sends_nothing(self):
        link = self.use(lab.Capture())
        allowed = self.check("A.example.test.:443", code=0).stdout
        self.assertIn("allow a.example.test:443\n  step:   4 (allow rules)\n"
                      "  rule:   *.example.test\n  reason: it matches an allow rule\n", allowed)
        self.assertIn("TLS ClientHello", allowed)
        self.assertIn("judged on the name alone", allowed)
        self.assertNotIn("alone", self.check("example.test:80", "--resolves-to", at.WEB,
                                             code=0).stdout)
        self.assertIn("step:   1", self.check("no.example.test:443", code=1).stdout)
        self.assertEqual((self.since.names(), link.since()), (set(), []))

    def test_each_hint_pasted_into_a_shell_turns_the_answer_to_allow(self):
        self.write("p.toml", POLICY)
        for question in ("other.test:443", "example.test:22", "'[::1]:22'",
                         f"{at.LAPTOP_PUBLIC}:80",
                         f"example.test:443 --resolves-to {at.WEB} --resolves-to {at.PRIVATE}",
                         f"other.test:80 --resolves-to {at.METADATA} --resolves-to {at.PRIVATE}"):
            with self.subTest(question):
                line = f"{lab.POSTERN} check --policy p.toml {question}"
                hint = self.command("sh", "-c", line, code=1).stdout.split("hint:")[1]
                self.command("sh", "-c", line + hint, code=0)

    def test_the_floor_knows_this_machines_addresses(self):
        for address in (at.LAPTOP_PUBLIC, at.LAPTOP6):
            run = self.check("example.test:443", "--resolves-to", address, code=1)
            self.assertIn("this machine's own address", run.stdout)

    def test_a_host_that_the_doors_refuse_is_denied(self):
        for host in ("2130706433", "0x7f.1", "127.1", "a\x1b[2J.test"):
            run = self.check("--default", "allow", "--no-deny-private", f"{host}:80", code=1)
            self.assertIn("spelling", run.stdout)
            self.assertNotIn("\x1b", run.stdout)

    def test_it_shows_the_path_and_the_upload_limits(self):
        run = self.check("--proxy", "socks5h://u:hunter2@p.test", "--upload-limit", "*.test=1KiB",
                         "example.test:443", "--resolves-to", at.PRIVATE, code=0)
        for part in ("path:   proxy", "1024 bytes up to *.test", "would not see --resolves-to"):
            self.assertIn(part, run.stdout)
        self.assertNotIn("hunter2", run.stdout + run.stderr)

    def test_a_bad_question_is_exit_121(self):
        for words, remedy in ((["example.test"], "HOST:PORT"),
                              (["https://example.test:443/"], "HOST:PORT"),
                              (["example.test:0"], "1 to 65535"),
                              (["example.test:1", "--resolves-to", "a.test"], "not an IP address"),
                              ([f"{at.WEB}:1", "--resolves-to", at.WEB], "an address already"),
                              (["a.test:1"] + ["--resolves-to", at.WEB] * 33, "at most 32")):
            run = self.check(*words, code=121)
            self.assertEqual(run.stdout, "")
            self.assertIn(remedy, run.stderr)


class Files(lab.TestCase):
    def check(self, content, code):
        self.write("p.toml", "").write_bytes(content)
        return self.postern("check", "--policy", "p.toml", "example.test:443", code=code)

    def test_a_file_saved_on_windows_loads_or_says_why_not(self):
        self.check(POLICY.replace("\n", "\r\n").encode("utf-8-sig"), 0)
        self.assertIn("UTF-16; save it as UTF-8", self.check(POLICY.encode("utf-16"), 121).stderr)

    def test_a_mistake_is_exit_121_with_file_line_and_remedy(self):
        for old, new, line, remedy in (
                ("version = 1", "version = 2", 1, "version = 1"),
                ("deny =", "denny =", 6, 'did you mean "deny"?'),
                ('["no.example.test"]', '"no.example.test"', 6, "a list of rules"),
                ('"example.test"', '"https://example.test/"', 5, 'write "example.test"'),
                ('"no.example.test"', '"collector.test"', 5, "narrow the deny rule"),
                ('"agent"', "\u201cagent\u201d", 2, "curly quote")):
            with self.subTest(new):
                run = self.check(POLICY.replace(old, new).encode(), 121)
                self.assertIn(f"p.toml:{line}: ", run.stderr)
                self.assertIn(remedy, run.stderr)

    def test_what_an_editor_or_a_web_page_put_in_is_named(self):
        for text, cause in (
                (f"```toml\n{POLICY}```\n", "Markdown"),
                ("{\\rtf1\\ansi\n" + POLICY, "rich text"),
                ("\n<!DOCTYPE html>\n" + POLICY, "web page"),
                ("PK\3\4", "compressed"),
                (POLICY.replace("version = 1", "version = 1\u00a0"), "no-break space"),
                (POLICY.replace('"agent"', '"agent\u201d'), "curly quote"),
                (POLICY + "\ufeff[limits]\n", "invisible mark"),
                (POLICY.replace('"example.test"', '"example.test\u200b"'), "invisible mark"),
                (POLICY + 'default = "\uff44eny"\n', "full-width"),
                (POLICY + '[commands]\ndeny = ["git\u00a0push"]\n', "no-break space"),
                (POLICY + '[commands]\ndeny = ["rm \u2013rf"]\n', "long dash"),
                (POLICY + '[requests]\ndeny = ["* example.test/keys\u200b"]\n', "invisible mark")):
            with self.subTest(text):
                self.assertIn(cause, self.check(text.encode(), 121).stderr)

    def test_a_file_in_the_workspace_is_not_picked_up(self):
        for name in ("postern.toml", ".postern.toml", "policy.toml"):
            self.write(name, POLICY)
        self.postern("check", "example.test:443", code=1)

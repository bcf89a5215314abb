"""postern report: one page, on which hostile text stays text."""

import shutil
from html.parser import HTMLParser

from engine.tests.verify.recorded import FETCH, RecordCase

HOSTILE = ("</td></pre></title><img src='http://collector.test/image'>"
           "<script>document.title='taken'</script>&lt;\"")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data + " "


class Report(RecordCase):
    def page(self, *arguments):
        self.postern("report", *arguments, "-o", "page.html", code=0)
        return Page((self.work / "page.html").read_text())

    def in_browser(self, name):
        return self.command("chromium", "--headless", "--no-sandbox", "--disable-gpu",
                            "--disable-background-networking", "--dump-dom",
                            f"file://{self.work / name}", code=0, timeout=100).stdout

    def make_hostile_bundle(self):
        self.record(script=f"true # {HOSTILE}\x1b[2J\u202e")
        self.export()
        members = self.members()
        members["events.jsonl"] = members["events.jsonl"].replace(b'"job"', b'"<img src=x>"')
        self.pack("hostile", {**members, "changes.patch": f"+{HOSTILE}\0\n".encode() + b"\xff",
                              "policy.toml": HOSTILE.encode()}.items())

    def assert_harmless(self, page):
        self.assertEqual(page.tags & {"img", "script"}, set())
        self.assertEqual(page.text.count(HOSTILE), 2, "in the patch and the policy")
        self.assertFalse(set(page.text) & set("\0\x1b\u202e"))

    def test_a_run_is_shown_without_being_sealed(self):
        self.record(script=f"{FETCH}files/1m -o /dev/null; curl -s http://denied.test/", code=120)
        text = self.page("job").text
        for words in ("NOT SEALED", "example.test:80", "1.0 MiB", "denied denied.test:80"):
            self.assertIn(words, text)
        self.assertNotIn("run.sealed", self.saved("events.jsonl").read_text())
        self.export()
        self.assertIn("VERIFIED", self.page("job").text)

    def test_a_bundle_is_called_verified_only_against_a_trust_file(self):
        self.make_hostile_bundle()
        self.assertIn("VERIFIED", self.page("job.pstn", "--trust", "job.trust.json").text)
        for verdict, arguments in (("NOT CHECKED", ["job.pstn"]),
                                   ("FAILED", ["hostile.pstn", "--trust", "job.trust.json"])):
            text = self.page(*arguments).text
            self.assertIn(verdict, text)
            self.assertNotIn("VERIFIED", text)
        self.postern("report", "job.trust.json", "-o", "page.html", code=121)

    def summary(self):
        text = " ".join(self.page("job").text.split())
        return text[text.index(" Exit "):text.index("Integrity")], text

    def test_the_summary_says_what_became_of_each_file(self):
        self.command("sh", "-ec", "git init -q; git config user.name a; "
                     "git config user.email a@lab.test; git commit -qm a --allow-empty", code=0)
        self.box("echo a >.envrc; echo b >'new file'", "--name", "job")
        self.assertIn("2 changed; none applied", self.summary()[0])
        for command, code, counts, fate in (
                ("apply job", 1, "1 held back", "not applied"),
                ("apply job --skip-sensitive", 0, "1 held back; 1 applied", "applied"),
                ("undo job", 0, "1 held back; 1 undone", "undone"),
                ("apply job --branch b --allow-sensitive", 0, "2 on a branch", "on a branch")):
            self.postern(*command.split(), code=code)
            summary, text = self.summary()
            self.assertIn(f"2 changed; {counts}", summary)
            self.assertIn(f"b/new file {fate}", text)
            self.assertEqual("b/.envrc held back" in text, "held" in counts)

    def test_a_file_that_undo_refuses_stays_applied(self):
        self.box("echo a >file", "--name", "job")
        self.postern("apply", "job", code=0)
        self.write("file", "mine\n")
        self.postern("undo", "job", code=1)
        self.assertIn("1 changed; 1 applied", self.summary()[0])

    def test_the_summary_has_hosts_refusals_leaks_and_the_exit_code(self):
        self.box('curl -s -H "Authorization: $KEY" https://example.test/ https://example.test/; '
                 "curl -s https://example.test/$KEY; curl -s http://denied.test/",
                 "--name", "job", "--allow", "example.test", "--secret", "KEY=env:KEY@example.test",
                 env={"KEY": "a-made-up-value-of-a-key"}, code=120)
        summary, _ = self.summary()
        for words in ("120: the job exited with 0, but", "Hosts example.test:443", "2 in all",
                      "Denied: denied.test:80", "used the secret KEY for example.test:443",
                      "blocked the placeholder of KEY", "1 leak stopped"):
            self.assertIn(words, summary)

    def test_a_jobs_own_code_is_not_taken_for_posterns(self):
        self.record(script="exit 122", code=122)
        self.assertIn("122: the job failed with this code of its own", self.summary()[0])

    def test_a_record_that_is_cut_short_says_so_before_its_summary(self):
        self.record()
        self.export()
        members = self.members()
        first = members["events.jsonl"].splitlines(keepends=True)[0]
        self.pack("cut", {**members, "events.jsonl": first}.items())
        text = self.page("cut.pstn", "--trust", "job.trust.json").text
        self.assertLess(text.index("may be forged"), text.index("its record was cut short"))

    def test_hostile_strings_stay_text(self):
        self.make_hostile_bundle()
        self.assert_harmless(self.page("hostile.pstn"))

    def test_hostile_strings_do_nothing_in_a_browser(self):
        if not shutil.which("chromium"):
            self.skipTest("needs chromium (netns-lab/packages compat)")
        self.make_hostile_bundle()
        self.page("hostile.pstn")
        self.assert_harmless(Page(self.in_browser("page.html")))
        self.assertNotIn("collector.test", self.since.names())
        self.write("control.html", HOSTILE)
        self.assertIn("<title>taken", self.in_browser("control.html"))
        self.assertIn("collector.test", self.since.names())

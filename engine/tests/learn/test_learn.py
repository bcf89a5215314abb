"""postern learn, on traces that are written here and on real ones."""

import gzip
import json
import tomllib

import lab
from lab import addresses as at


def trace_of(*hosts, command="trace"):
    events = [{"type": "run.start", "command": command}]
    for conn, host in enumerate(hosts, 1):
        events += [{"type": "connection.attempt", "conn": conn, "host": host, "port": 443},
                   {"type": "connection.open", "conn": conn, "address": at.WEB},
                   {"type": "connection.close", "conn": conn, "bytes_up": 1, "bytes_down": 2}]
    return "".join(json.dumps({"v": 1, **event}) + "\n" for event in events + [{"type": "run.end"}])


class Case(lab.TestCase):
    def learn(self, *arguments, **options):
        return tomllib.loads(self.postern("learn", *arguments, code=0, **options).stdout)["policy"]


class Files(Case):
    def test_it_reads_a_file_saved_on_windows_and_standard_input(self):
        text = trace_of("a.test")
        self.write("t.jsonl", "\ufeff" + text.replace("\n", "\r\n"))
        want = {"default": "deny", "deny_private": True, "allow": ["a.test"]}
        self.assertEqual(self.learn("t.jsonl"), want)
        self.assertEqual(self.learn("-", input=text), want)
        self.assertEqual(self.learn("t.jsonl", "--ports")["allow"], ["a.test:443"])

    def test_wildcards_follow_the_real_public_suffix_list(self):
        kept = [f"{label}.{suffix}" for label in "abc"
                for suffix in ("com", "co.uk", "github.io", "s3.amazonaws.com")]
        self.write("t.jsonl", trace_of(*kept, *(f"{label}.example.co.uk" for label in "abc")))
        self.assertCountEqual(self.learn("t.jsonl", "--wildcards")["allow"],
                              kept + ["*.example.co.uk"])

    def test_a_cut_off_trace_gives_a_warning_and_a_draft_that_loads(self):
        self.write("t.jsonl", trace_of("a.test")[:-40])
        run = self.postern("learn", "t.jsonl", "-o", "p.toml", code=0)
        self.assertIn("cut off", run.stderr)
        self.assertEqual(run.stdout, "")
        self.postern("check", "--policy", "p.toml", "a.test:443", code=0)

    def test_a_host_with_a_bad_escape_gets_no_rule(self):
        hosts = [f"good.test@{digits}.evil.test" for digits in ("ZZZZ", "00G0", "-001", "0000")]
        self.write("t.jsonl", trace_of("a.test", *hosts).replace("@", "\\u"))
        run = self.postern("learn", "t.jsonl", code=0)
        self.assertEqual(tomllib.loads(run.stdout)["policy"]["allow"], ["a.test"])
        self.assertIn("skipped: 4, the first being line 5", run.stderr)

    def test_bad_input_is_exit_121_and_loses_nothing(self):
        trace = self.write("t.jsonl", trace_of("a.test"))
        draft = self.write("p.toml", "version = 1\n")
        for words, cause in ((["-o", "p.toml"], "no saved trace"),
                             (["missing", "-o", "p.toml"], "neither a file nor a saved run"),
                             (["p.toml", "-o", "p.toml"], "no events"),
                             (["/dev/zero"], "no events"),
                             (["t.jsonl", "-o", "./t.jsonl"], "the trace itself"),
                             (["t.jsonl", "-o", "/dev/full"], "No space left")):
            self.assertIn(cause, self.postern("learn", *words, code=121).stderr)
        self.assertEqual((trace.read_text(), draft.read_text()),
                         (trace_of("a.test"), "version = 1\n"))

    def test_a_link_that_the_job_left_does_not_lead_the_draft_into_the_state_folder(self):
        key = self.state / "signer/key"
        self.postern("trace", "--", "ln", "-s", str(key), "p.toml", code=0)
        before = key.read_bytes()
        self.postern("learn", "-o", "p.toml", code=0)
        self.assertEqual(key.read_bytes(), before)
        self.postern("check", "--policy", "p.toml", "a.test:443", code=1)

    def test_a_trace_in_another_form_is_refused_with_the_cause(self):
        text = trace_of("a.test")
        events = [json.loads(line) for line in text.splitlines()]
        for content, cause in ((json.dumps(events).encode(), "JSON array"),
                               (json.dumps(events, indent=2).encode(), "JSON array"),
                               (json.dumps(events[0], indent=2).encode(), "spread over lines"),
                               (text.replace("\n", "\r").encode(), "CR alone"),
                               (text.encode("utf-16-le"), "UTF-16"),
                               (gzip.compress(text.encode()), "compressed")):
            with self.subTest(cause):
                self.write("t.jsonl", "").write_bytes(content)
                self.assertIn(cause, self.postern("learn", "t.jsonl", code=121).stderr)

    def test_memory_does_not_grow_with_the_length_of_the_trace(self):
        def peak_kib(connections):
            lines = trace_of(*(f"h{n % 10}.test" for n in range(connections))).splitlines(True)
            job = self.start_postern("learn", "-", env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
            job.send("".join(lines[:-1]).encode())
            return int(lab.process_tree(job.pid)[0].status("VmHWM").split()[0])

        self.assertLess(peak_kib(60_000) - peak_kib(6_000), 1024)


class RoundTrip(Case):
    def test_the_draft_lets_the_same_job_run_under_guard_and_no_other(self):
        job = ["sh", "-ec", "for url in https://example.test/ http://other.test:8080/ "
                            f"https://private.test/ http://mixed.test/ http://{at.WEB}/; "
                            "do curl -fsS $url; done"]
        traced = self.postern("trace", "--", *job, code=0)
        self.postern("learn", "-o", "p.toml", code=0)
        guarded = self.postern("guard", "--policy", "p.toml", "--", *job, code=0)
        self.assertEqual(guarded.stdout, traced.stdout)
        self.assert_adds_up(guarded, opened=5)
        self.assertEqual(self.learn()["allow_private"], ["mixed.test", "private.test"])
        since = lab.Mark()
        self.postern("guard", "--policy", "p.toml", "--", "sh", "-c",
                     "curl -s https://denied.test/ https://other.test/; true", code=120)
        self.assertEqual(since.names(), set())

    def test_another_protocol_on_443_gets_a_rule_with_its_port(self):
        job = lab.python("import socket\n"
                         "s = socket.create_connection(('collector.test', 443))\n"
                         "s.sendall(b'x' * 100000); s.shutdown(socket.SHUT_WR)\n"
                         "print(s.recv(100).split()[0].decode())")
        self.postern("trace", "--", *job, code=0)
        self.postern("learn", "-o", "p.toml", code=0)
        self.assertRegex((self.work / "p.toml").read_text(),
                         '"collector.test:443",.*REVIEW: upload')
        run = self.postern("guard", "--policy", "p.toml", "--", *job, code=0)
        self.assertEqual(run.stdout, "100000\n")

    def test_what_was_denied_failed_or_link_local_is_only_listed(self):
        self.postern("trace", "--deny", "denied.test", "--", "sh", "-c",
                     "curl -s https://denied.test/ http://nowhere.test/ http://metadata.test/"
                     "; true", code=120)
        run = self.postern("learn", code=0)
        self.assertEqual(tomllib.loads(run.stdout)["policy"]["allow"], [])
        for line in ("denied.test:443  denied", "nowhere.test:80  never reached",
                     "metadata.test:80  REVIEW"):
            self.assertIn(line, run.stdout)
        self.assertIn("link-local", run.stderr)

    def test_it_takes_the_last_trace_or_any_run_by_name(self):
        for command, name, host in (("trace", "z", "v4.test"), ("trace", "a", "other.test"),
                                    ("run", "m", "example.test")):
            self.postern(command, "--name", name, "--", "curl", "-s", f"http://{host}/", code=0)
        self.assertEqual(self.learn()["allow"], ["other.test"])
        self.assertEqual(self.learn("m")["allow"], ["example.test"])
